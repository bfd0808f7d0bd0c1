"""A call or a scope that is cancelled fails, and the program goes on as it would without us."""

import pytest

from support.documents import document, endpoint, traces

CANCELLING = """
    from nemo_relay import LLMRequest, ScopeType, llm, scope
    from relay_compat import tools

    async def cancel_once_begun(start):
        has_begun, may_end, fate = asyncio.Event(), asyncio.Event(), asyncio.Future()

        async def callback(_):
            has_begun.set()
            try:
                await may_end.wait()
                fate.set_result("ran on")
            except asyncio.CancelledError:
                fate.set_result("was cancelled")
                raise

        task = asyncio.ensure_future(start(callback))
        await has_begun.wait()
        task.cancel()
        await asyncio.wait([task])
        await asyncio.wait([fate], timeout=0 if nemo_relay_is_0_6 else 30)
        may_end.set()
        return {"task_is_cancelled": task.cancelled(), "callback": await fate}

    async def turn(callback):
        with scope.scope("turn", ScopeType.Agent):
            await llm.execute("chat", LLMRequest({}, {}), callback)

    async def main():
        async with relay_compat.activate(given["document"]) as activation:
            answer(await cancel_once_begun(turn))
            answer(await cancel_once_begun(lambda callback: tools.execute("search", {}, callback)))
        answer(activation.report.delivery)

    nemo_relay_is_0_6 = given["is_0_6"]
    asyncio.run(main())
"""


def statuses(collector):
    return {span.name: span.proto.status.message for span in collector.spans if span.proto.status.code == 2}


@pytest.mark.on_every_line_alike
def test_cancelled_calls_and_scopes_fail_and_the_callback_fares_as_without_us(relay, receiver):
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url)))
    done = relay.run(CANCELLING, document=whole, is_0_6=not relay.since("0.7"))

    outcome = {"task_is_cancelled": True, "callback": "was cancelled" if relay.since("0.7") else "ran on"}
    assert done.answers == [outcome, outcome, "ok"]
    assert done.err == ""
    expected = {"turn": "cancelled", "chat": "LLM execution cancelled", "search": "tool execution cancelled"}
    assert statuses(collector) == expected


@pytest.mark.on_every_line_alike
def test_a_call_that_the_end_of_its_loop_cancels_leaves_no_noise(relay, receiver):
    collector = receiver()
    done = relay.run(
        """
        async def main():
            has_begun = asyncio.Event()

            async def hang(_):
                has_begun.set()
                await asyncio.Event().wait()

            async def call():
                await nemo_relay.llm.execute("chat", nemo_relay.LLMRequest({}, {}), hang)

            task = asyncio.ensure_future(call())
            await has_begun.wait()

        with relay_compat.activate(given["document"]):
            asyncio.run(main())
        """,
        document=document(4, opentelemetry=traces(endpoint(collector.url))),
    )

    assert [*statuses(collector)] == ["chat"]
    assert relay.since("0.7") or done.err == ""
