"""A program's callbacks run where they do on its own line, and their errors arrive as they do there."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[1] / "support" / "line_programs"


def answer_of(relay, line, program, *words):
    return relay.warm_python("-m", "relay_compat", "run", "--written-for", line, PROGRAMS / program, *words).answer


def test_each_of_many_concurrent_calls_gets_its_own_exception(relay):
    assert answer_of(relay, "0.11", "failing_calls.py", "concurrent_failures") == {
        "tool": {"own": 50},
        "intercept": {"own": 100},
        "stream": {"own": 50},
        "request intercept": {"own": 50},
        "guardrail": {"own": 50},
    }


def test_so_does_each_of_an_intercepts_concurrent_attempts(relay):
    assert answer_of(relay, "0.11", "failing_calls.py", "concurrent_attempts") == {"own": 100}


@pytest.mark.parametrize(
    ("line", "tenants", "model", "stream"),
    [("0.6", [*"abcd"], "caller++", "caller+"), ("0.7", ["caller"] * 4, "caller", "caller")],
)
def test_an_intercepts_context_variables_reach_what_it_calls_only_before_0_7(relay, line, tenants, model, stream):
    assert answer_of(relay, line, "intercept_context.py") == {
        "tool": tenants,
        "model": model,
        "stream intercept": [stream],
        "caller": "caller",
    }


@pytest.mark.on_every_line_alike
def test_failed_calls_are_freed(relay):
    assert answer_of(relay, "0.11", "failing_calls.py", "errors_left_alive") <= 2  # Relay may still hold the last


@pytest.mark.on_every_line_alike
def test_an_exception_that_is_hard_to_carry_arrives_as_itself_from_0_10(relay):
    seen = answer_of(relay, "0.11", "failing_calls.py", "odd_errors")
    assert seen.pop("StopIteration") == "RuntimeError"
    assert seen == {name: name for name in seen}


@pytest.mark.on_every_line_alike
def test_and_as_a_runtime_error_before(relay):
    assert set(answer_of(relay, "0.9", "failing_calls.py", "odd_errors").values()) == {"RuntimeError"}


def test_a_0_6_programs_plain_callbacks_run_on_threads(relay):
    places = answer_of(relay, "0.6", "plain_callbacks.py", "where_they_run")
    assert places == dict.fromkeys(("guardrail", "request intercept", "tool", "model"), "a thread")
    seen = answer_of(relay, "0.6", "plain_callbacks.py", "on_threads")
    assert seen.pop("stays in scope") or not relay.since("0.7")  # on 0.6 itself, that depends on the thread
    assert seen == {
        "parallel": [0, 1],
        "own loop": "done",
        "nested call": "done",
        "exit is an error": True,
    }


@pytest.mark.on_every_line_alike
def test_a_later_programs_plain_tools_run_on_their_loops_and_starve_no_other(relay):
    places = answer_of(relay, "0.7", "plain_callbacks.py", "where_they_run")
    assert (places["tool"], places["model"]) == ("the loop", "the loop")
    assert answer_of(relay, "0.7", "plain_callbacks.py", "beside_blocked_tools") == "ran"


@pytest.mark.on_every_line_alike
def test_a_stream_may_be_opened_by_a_coroutine_from_0_7(relay):
    assert answer_of(relay, "0.7", "plain_callbacks.py", "stream_with_an_async_opening") == [1]


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(("line", "is_closed"), [("0.10", False), ("0.11", True)])
def test_a_typed_stream_closes_its_source_from_0_11(relay, line, is_closed):
    assert answer_of(relay, line, "typed_streams.py") == {"read to its end": is_closed, "closed early": is_closed}


def test_a_0_6_programs_blocking_flush_waits_for_the_sanitizers_of_a_managed_call(relay):
    done = relay.run(
        """
        relay_compat.written_for("0.6")
        from nemo_relay import LLMRequest, guardrails, llm, subscribers, tools

        async def main():
            seen = []
            subscribers.register("seen", lambda event: (time.sleep(0.05), seen.append(event.data)))  # a backlog
            guardrails.register_tool_sanitize_response("tool", 1, lambda name, result: "clean")
            guardrails.register_llm_sanitize_response("llm", 1, lambda reply: {"a": "clean"})
            await tools.execute("tool", 1, lambda _: "secret")
            await llm.execute("llm", LLMRequest({}, {}), lambda _: {"a": "secret"})
            subscribers.flush()
            answer(seen[1::2])
        asyncio.run(main())
        """
    )
    assert done.answer == ["clean", {"a": "clean"}]
    assert "flush gave up" not in done.err
