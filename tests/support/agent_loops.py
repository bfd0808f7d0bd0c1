"""Agents as people write them: a model asks for tools and gets their results, calls overlap, and some are given up."""

import asyncio
from contextlib import suppress

import wide_payloads as payloads
from gen_ai_workload import call
from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope, subscribers

from relay_compat import tools

CHAT = codecs.OpenAIChatCodec()
QUESTION = {"role": "user", "content": "Rain?"}
CITIES = {"call_1": {"city": "Oslo"}, "call_2": {"city": "Bergen"}}


def chat_loop():
    calls = [
        {"id": key, "type": "function", "function": {"name": "forecast", "arguments": f'{{"city": "{each["city"]}"}}'}}
        for key, each in CITIES.items()
    ]
    asking = {"role": "assistant", "content": None, "tool_calls": calls}
    reply = {**payloads.CHAT_REPLY, "choices": [{"message": asking, "finish_reason": "tool_calls"}]}
    results = [{"role": "tool", "tool_call_id": key, "content": "wet"} for key in CITIES]
    return "openai", CHAT, "messages", reply, [asking, *results], payloads.CHAT_REPLY


def responses_loop():
    calls = [
        {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": "forecast", "status": "completed"}
        | {"arguments": f'{{"city": "{each["city"]}"}}'}
        for key, each in CITIES.items()
    ]
    results = [{"type": "function_call_output", "call_id": key, "output": "wet"} for key in CITIES]
    reply = {**payloads.RESPONSES_REPLY, "output": calls}
    return "openai", codecs.OpenAIResponsesCodec(), "input", reply, [*calls, *results], payloads.RESPONSES_REPLY


def anthropic_loop():
    uses = [{"type": "tool_use", "id": key, "name": "forecast", "input": each} for key, each in CITIES.items()]
    results = [{"type": "tool_result", "tool_use_id": key, "content": "wet"} for key in CITIES]
    reply = {**payloads.ANTHROPIC_REPLY, "content": uses, "stop_reason": "tool_use"}
    history = [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    return "anthropic", codecs.AnthropicMessagesCodec(), "messages", reply, history, payloads.ANTHROPIC_REPLY


async def tool_loop(form, *, has_codec, has_ids):
    name, codec, key, asking, history, answer = form()
    options = {"codec": codec, "response_codec": codec} if has_codec else {}
    await call({"model": "asked", "max_tokens": 9, key: [QUESTION]}, asking, name, **options)
    for call_id, arguments in CITIES.items():
        await tools.execute("forecast", arguments, lambda _: "wet", tool_call_id=call_id if has_ids else None)
    await call({"model": "asked", "max_tokens": 9, key: [QUESTION, *history]}, answer, name, **options)


async def overlapping_calls():
    """The second call starts before the first ends, and ends after it."""
    requests = [{"messages": [QUESTION], "reasoning_effort": effort} for effort in ("low", "high")]
    for handle in [llm.call("openai", LLMRequest({}, request)) for request in requests]:
        await end(handle, chat_loop()[3])
    await tools.execute("forecast", CITIES["call_1"], lambda _: "wet")


async def subagents():
    await call({"messages": [QUESTION]}, chat_loop()[3])
    with scope.scope("researcher", ScopeType.Agent):
        await tool_loop(anthropic_loop, has_codec=True, has_ids=True)
    await call({"messages": [QUESTION]}, payloads.CHAT_REPLY)


async def calls_that_only_their_ids_tell_apart():
    """The tools run in another order, with arguments that the program has changed, and one starts a subagent."""

    async def delegate(_):
        with scope.scope("researcher", ScopeType.Agent):
            return await call({"messages": [QUESTION]}, payloads.CHAT_REPLY)

    await call({"input": [QUESTION]}, responses_loop()[3])
    await tools.execute("forecast", {"unit": "C"}, lambda _: "wet", tool_call_id="call_2")
    await tools.execute("forecast", {"unit": "C"}, delegate, tool_call_id="call_1")
    await tools.execute("forecast", {}, lambda _: "answers no call")


async def content_parts():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    for parts in ([{"type": "text", "text": "Look."}, picture], [{"type": "text", "text": "A"}] * 2):
        for options in ({}, {"codec": CHAT}):
            await call({"messages": [{"role": "user", "content": parts}]}, payloads.CHAT_REPLY, **options)
        await tools.execute("screenshot", {}, lambda _, parts=parts: parts)


async def requests_of_no_known_api():
    """The first has its messages as LangChain serializes them. No reply names a model."""
    for request in ({"messages": [{"type": "human", "data": {"content": "Rain?"}}]}, {"prompt": "Rain?"}):
        await call({"model": "asked", **request}, {"type": "ai", "content": "Yes."})
    await call({"model": "asked", "messages": [QUESTION]}, {"content": "Yes."})


async def streams_left_at_the_last_chunk():
    async def chunks(_):
        yield {"chunk": 1}
        await asyncio.Event().wait()

    for options in ({"response_codec": CHAT}, {}):
        request = LLMRequest({}, {"messages": [QUESTION]})
        stream = await llm.stream_execute("openai", request, chunks, bool, lambda: payloads.CHAT_REPLY, **options)
        await anext(stream)
        await stream.aclose()


async def cancellations():
    async def cancel_once_begun(start):
        has_begun = asyncio.Event()

        async def hang(_):
            has_begun.set()
            await asyncio.Event().wait()

        task = asyncio.ensure_future(start(hang))
        await has_begun.wait()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await settle()

    async def in_a_scope(hang):
        with scope.scope("cancelled", ScopeType.Function):
            await hang(None)

    await cancel_once_begun(lambda hang: llm.execute("openai", LLMRequest({}, {"messages": [QUESTION]}), hang))
    await cancel_once_begun(lambda hang: tools.execute("forecast", {}, hang, data={"kept": 1}))
    await cancel_once_begun(in_a_scope)


async def prices():
    for reply in payloads.BILLED_REPLIES:
        await call({"messages": [QUESTION]}, reply, "openai" if "choices" in reply else "anthropic")
    await call({"messages": [QUESTION]}, payloads.CHAT_REPLY, "openai", response_codec=CHAT)
    uncached = payloads.BILLED_REPLIES[0]
    await end(llm.call("openai", LLMRequest({}, {"messages": [QUESTION]})), uncached, response_codec=CHAT)


async def end(handle, reply, **options):
    llm.call_end(handle, reply, **options)
    await settle()


async def settle():
    """Later releases stamp a manual call's end, and emit a cancelled one's, in their own time."""
    await asyncio.to_thread(subscribers.flush)


def cases():
    loops = {
        f"{form.__name__} {has_codec=} {has_ids=}": tool_loop(form, has_codec=has_codec, has_ids=has_ids)
        for form in (chat_loop, responses_loop, anthropic_loop)
        for has_codec in (True, False)
        for has_ids in (True, False)
    }
    others = (overlapping_calls, subagents, content_parts, streams_left_at_the_last_chunk, cancellations, prices)
    others += (calls_that_only_their_ids_tell_apart, requests_of_no_known_api)
    return loops | {case.__name__: case() for case in others}
