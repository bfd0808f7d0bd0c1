"""An agent that does everything that `gen_ai` has a rule for. Each case is one trace, whose root has its name.

Run as a script, with a document as its argument.
"""

import asyncio
import json
import sys
from contextlib import suppress

import llm_payloads as payloads
import nemo_relay
from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

import relay_compat
from relay_compat import tools

FORMS = {
    "chat": (codecs.OpenAIChatCodec(), payloads.CHAT_REQUEST, payloads.CHAT_RESPONSE),
    "responses": (codecs.OpenAIResponsesCodec(), payloads.RESPONSES_REQUEST, payloads.RESPONSES_RESPONSE),
    "anthropic": (codecs.AnthropicMessagesCodec(), payloads.ANTHROPIC_REQUEST, payloads.ANTHROPIC_RESPONSE),
}
HINTS = {
    "session_id": 17,
    "thread_id": "t",
    "agent_description": "plans",
    "description": "",
    "tool_type": True,
    "model": None,
    "index_name": "docs",
    "top_k": 3,
    "server.address": "db.example.invalid",
    "server_port": "no",
    "request": {"model": "hidden", "model_name": "inner", "server.port": 443},
}
NAMES = ("azure openai", "Bedrock-Claude", "gemini.generateContent", "groq.completions", "mistral_gpt", "anthropic")


class Refused(Exception):
    pass


async def fail(_):
    raise Refused("no: not today")


async def broken_stream(_):
    yield {"chunk": 1}
    raise TimeoutError


async def call(request, response, name="model", streamed=False, **options):
    async def reply(_):
        return response

    async def chunks(_):
        yield {"chunk": 1}

    request = LLMRequest({"Authorization": "Bearer made-up"}, {**request, "stream": streamed})
    if not streamed:
        return await llm.execute(name, request, reply, **options)
    return [chunk async for chunk in await llm.stream_execute(name, request, chunks, bool, lambda: response, **options)]


async def conversation(request, response, **options):
    """The history is whole, then trimmed, then whole again."""
    await call(request, response, **options)
    await call(request, response, **options)
    scope.event("compaction")
    await call(request, response, **options)


async def scopes():
    for kind in ("Agent", "Tool", "Llm", "Retriever", "Embedder", "Function", "Reranker", "Guardrail"):
        for given in ({}, {"metadata": HINTS, "input": {"data_source_id": "later", "provider": "own"}}):
            handle = scope.push("cohere", getattr(ScopeType, kind), **given)
            scope.pop(handle, output={"model": "answered", "usage": {"prompt_tokens": 3}})
    with scope.scope("late", ScopeType.Function, handle=handle):  # its parent has ended
        tools.call_end(tools.call("forecast", {"tool_call_id": "argument"}, tool_call_id="call_1"), {"rain": 1})


async def guesses():
    for name in NAMES:
        await call(
            {"messages": [{"role": "user", "content": "Hi"}]}, payloads.CHAT_RESPONSE, name, metadata={"model": "hint"}
        )
    await call({"prompt": "Once", "model": "unread"}, {"text": "upon"}, model_name="given")
    await call({"messages": "malformed"}, {"choices": [], "output": []})
    handle = llm.call("manual", LLMRequest({}, {"messages": [], "max_tokens": 2**63}))
    llm.call_end(handle, {}, annotated_response={"message": "Hi", "usage": {"completion_tokens": 0}})


async def failures():
    with suppress(Exception), scope.scope("passes it on", ScopeType.Agent), scope.scope("step", ScopeType.Function):
        await tools.execute("forecast", {}, fail)
    with suppress(Exception):
        await llm.execute("model", LLMRequest({}, payloads.CHAT_REQUEST), fail)
    for collector in (bool, int):
        with suppress(Exception):
            async for _ in await llm.stream_execute("model", LLMRequest({}, {}), broken_stream, collector, dict):
                pass
    with suppress(KeyError), scope.scope("fails by itself", ScopeType.Agent):
        raise KeyError("city")
    own = {"otel.status_code": "ERROR", "error.type": "rate_limit", "exception.type": "Busy"}
    scope.pop(scope.push("names its error", ScopeType.Retriever), metadata=own)


async def sanitized():
    def redact(request, context=None):
        return LLMRequest(request.headers, {**request.content, "messages": [{"role": "user", "content": "[gone]"}]})

    nemo_relay.guardrails.register_llm_sanitize_request("redact", 1, redact)
    await call(payloads.CHAT_REQUEST, payloads.CHAT_RESPONSE, codec=codecs.OpenAIChatCodec())
    await call(payloads.CHAT_REQUEST, payloads.CHAT_RESPONSE)


def conversations():
    cases = {}
    for form, (codec, request, response) in FORMS.items():
        for way, streamed in (("buffered", False), ("streamed", True)):
            cases[f"{form} {way}"] = conversation(request, response, streamed=streamed)
            coded = {"codec": codec, "response_codec": codec}
            cases[f"{form} {way} with a codec"] = conversation(request, response, streamed=streamed, **coded)
    return cases


async def main(document):
    cases = {"scopes": scopes(), "guesses": guesses(), "failures": failures(), **conversations()}
    async with relay_compat.activate(document, spans_as="installed") as activation:
        for name, case in (cases | {"sanitized": sanitized()}).items():
            with scope.scope(name, ScopeType.Agent):
                await case
    assert activation.report.ok, activation.report


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
