"""An agent with a canary in every place that content can be. Run as wide_workload is."""

import asyncio
import json
import sys
from contextlib import suppress

from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

import relay_compat
from relay_compat import tools


def payload(place):
    """Its keys become attribute names. `usage` is the one key that passes, and only for an LLM call."""
    return {f"CANARY_{place}_key": f"CANARY_{place}", "description": f"CANARY_{place}", "usage": {"cost": 424242}}


METADATA = {
    "note": "CANARY_metadata",
    "team.name": "CANARY_promoted",
    "user_id": "CANARY_user",
    "session_id": "CANARY_session",
    "agent_description": "CANARY_description",
}
TOOL = {"name": "CANARY_tool_name", "description": "CANARY_definition"}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": "CANARY_call"}'}}
USAGE = {"note": "CANARY_usage", "CANARY_usage_key": 1}
FORMS = {
    "openai": (
        codecs.OpenAIChatCodec(),
        {
            "user": "CANARY_user",
            "stop": ["CANARY_stop"],
            "tools": [{"type": "function", "function": TOOL}],
            "messages": [
                {"role": "system", "content": "CANARY_system"},
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,CANARY_image"}}]},
                {"role": "user", "content": "CANARY_prompt"},
                {"role": "assistant", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "c", "content": "CANARY_history"},
            ],
        },
        {
            "choices": [{"message": {"content": "CANARY_reply", "tool_calls": [CALL]}}],
            "usage": {"prompt_tokens": 7001, "completion_tokens": 2, "cost_usd": 0.25, **USAGE},
        },
    ),
    "responses": (
        codecs.OpenAIResponsesCodec(),
        {"instructions": "CANARY_system", "input": "CANARY_prompt"},
        {
            "output": [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "CANARY_reasoning"}]}],
            # This API repeats parts of the request.
            "instructions": "CANARY_system",
            "tools": [{"type": "function", **TOOL}],
        },
    ),
    "anthropic": (
        codecs.AnthropicMessagesCodec(),
        {"system": "CANARY_system", "messages": [{"role": "user", "content": "CANARY_prompt"}]},
        {"type": "message", "content": [{"type": "thinking", "thinking": "CANARY_reasoning"}]},
    ),
}


def fail(_):
    raise ValueError("CANARY_exception")


async def chunks(_):
    yield {"delta": "CANARY_chunk"}


async def calls(name, codec, content, reply):
    request = LLMRequest({"x-note": "CANARY_header"}, {"model": "asked", **content})
    await llm.execute(name, request, lambda _: reply, metadata=METADATA)
    await llm.execute(name, request, lambda _: reply, codec=codec, response_codec=codec)
    async for _ in await llm.stream_execute(name, request, chunks, bool, lambda: reply):
        pass
    with suppress(Exception):
        await llm.execute(name, request, fail, data={"why": "CANARY_failed"})


async def completion_and_embedding():
    request = LLMRequest({}, {"model": "asked", "prompt": "CANARY_completion"})
    await llm.execute("text_completion", request, lambda _: {"choices": [{"text": "CANARY_choice"}]})
    handle = scope.push("vectors", ScopeType.Embedder, input="CANARY_embedded")
    scope.pop(handle, output=["CANARY_vector"])


async def main(document, keywords):
    async with relay_compat.activate(document, **keywords) as activation:
        scope.event("alone", data=payload("mark"), metadata=METADATA)
        with suppress(Exception), scope.scope("agent", ScopeType.Agent, input=payload("input"), metadata=METADATA):
            for name, form in FORMS.items():
                await calls(name, *form)
            await completion_and_embedding()
            for kind in ("Tool", "Function", "Retriever", "Embedder", "Custom"):
                handle = scope.push(kind, getattr(ScopeType, kind), input="CANARY_input", metadata=METADATA)
                scope.event("session.start", data=payload("mark"), metadata=METADATA)
                scope.pop(handle, output=payload("output"))
            await tools.execute("forecast", payload("arguments"), lambda _: payload("result"), metadata=METADATA)
            await tools.execute("broken", {}, fail)
    print("ANSWER", json.dumps([finding.code for finding in activation.report.findings]))
    assert activation.report.ok, activation.report


if __name__ == "__main__":
    asyncio.run(main(*map(json.loads, sys.argv[1:])))
