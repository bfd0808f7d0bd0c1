"""The cases of gen_ai_workload, and one for each thing that a later line changed.

Run as a script, with a document and the keywords of `activate` as its arguments.
"""

import asyncio
import json
import sys
from contextlib import suppress

import agent_loops
import gen_ai_workload as narrow
import nemo_relay
import wide_payloads as payloads
from gen_ai_workload import call
from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

import relay_compat
from relay_compat import guardrails, tools

ROUNDS = {
    "openai": (codecs.OpenAIChatCodec(), payloads.CHAT_ROUND, payloads.CHAT_REPLY),
    "openai.responses": (codecs.OpenAIResponsesCodec(), payloads.RESPONSES_ROUND, payloads.RESPONSES_REPLY),
    "anthropic": (codecs.AnthropicMessagesCodec(), payloads.ANTHROPIC_ROUND, payloads.ANTHROPIC_REPLY),
}
SESSION = {"session_id": "s-1", "user_id": "ola", "agent_kind": "helper", "team.name": "north", "team.size": [1, 2]}


async def tool_rounds():
    for name, (codec, request, reply) in ROUNDS.items():
        await call(request, reply, name, codec=codec, response_codec=codec, model_name="asked")
        await call(request, reply, name, metadata=SESSION)
        await call(request, reply, name, streamed=True, codec=codec, response_codec=codec)
    for result in ({"rain": 0.00001, "city": "Tromsø"}, '{"b": 1, "a": 2}', "plain", [1], None):
        await tools.execute("forecast", {"description": "mine"}, lambda _, result=result: result, metadata=SESSION)
    await tools.execute("forecast", {}, dict, tool_call_id="call_1")
    handle = nemo_relay.tools.call("forecast", "Oslo", tool_call_id="call_2", metadata={"agent_name": "planner"})
    tools.call_end(handle, {"rain": True}, metadata={"tool_type": "function", "agent_name": "late"})


async def rare_replies():
    chat = codecs.OpenAIChatCodec()
    await call(payloads.CHAT_ROUND, payloads.PRICED_REPLY, "openrouter")
    await call(payloads.CHAT_ROUND, payloads.PRICED_REPLY, "openrouter", codec=chat, response_codec=chat)
    await call(payloads.CHAT_ROUND, payloads.CHAT_REPLY, "claude behind a gateway")
    await call({"messages": [{"role": "developer", "content": "Sing."}], "modalities": ["audio"]}, payloads.CHAT_REPLY)
    await call(payloads.ANTHROPIC_ROUND, payloads.REFUSAL)
    await call(payloads.GEMINI_ROUND, payloads.GEMINI_REPLY, "gemini.generate_content")
    await call({"contents": [{"parts": [{"text": "Hi"}]}]}, {"promptFeedback": {"blockReason": "SAFETY"}}, "vertex")
    own_form = {"model": "own", "text": "Hi", "usage": {"input_tokens": 3, "output_tokens": 1, "cacheRead": 9}}
    await call({"prompt": "Hello"}, own_form, "anthropic.own", model_name="asked")


async def other_scopes():
    turn = {"nemo_relay_scope_role": "turn", "gen_ai.agent.name": "writer", "session_id": "s-1"}
    for kind in ("Custom", "Evaluator", "Unknown"):
        with scope.scope("turn", getattr(ScopeType, kind), metadata=turn):
            scope.event("note", data={"n": 1, "list": [1]}, metadata=SESSION)
    with scope.scope("embed", ScopeType.Embedder, input={"dimensions": 256, "encoding_format": "float"}):
        scope.event("session.start", metadata=SESSION)
    scope.event("skill.load", data="plain")


async def refusals():
    nemo_relay.guardrails.register_tool_conditional_execution("no", 1, lambda name, _: "no" if name == "rm" else None)
    with suppress(Exception), scope.scope("guarded", ScopeType.Function):
        await tools.execute("rm", {}, dict)
    nemo_relay.guardrails.deregister_tool_conditional_execution("no")
    with suppress(Exception):
        await tools.execute("forecast", {"city": "Oslo"}, narrow.fail, data={"kept": 1}, metadata=SESSION)


async def beyond_rewriting():
    """A finished gen_ai span doesn't hold enough to mend these."""
    await call(payloads.CHAT_ROUND, payloads.CHAT_REPLY, "azure")
    await call(payloads.RESPONSES_ROUND, payloads.CUSTOM_TOOL_REPLY)
    await call(payloads.ANTHROPIC_ROUND, payloads.COMPACTED_REPLY)


async def what_remains():
    """Neither spans nor events hold enough to mend these."""
    history = [{"role": role, "content": "Hi"} for role in ("developer", "user", "assistant", "user")]
    for _ in range(2):  # the first call of an agent keeps its whole history
        await call({"messages": history}, payloads.CHAT_REPLY, codec=codecs.OpenAIChatCodec())


async def sanitized():
    def redact(request):
        return LLMRequest(request.headers, {**request.content, "messages": [{"role": "user", "content": "[gone]"}]})

    guardrails.register_llm_sanitize_request("redact", 1, lambda request, *_: redact(request))
    guardrails.register_tool_sanitize_request("redact", 1, lambda *_: {"city": "[gone]"})
    await call(payloads.CHAT_ROUND, payloads.CHAT_REPLY, codec=codecs.OpenAIChatCodec())
    await call(payloads.ANTHROPIC_ROUND, payloads.ANTHROPIC_REPLY)
    await tools.execute("forecast", {"city": "Oslo"}, len)


def roots_of_other_kinds():
    scope.event("alone", data={"n": 1})
    with scope.scope("a function at the top", ScopeType.Function, metadata=SESSION), scope.scope("in", ScopeType.Agent):
        pass
    llm.call_end(llm.call("a call at the top", LLMRequest({}, payloads.CHAT_ROUND)), payloads.CHAT_REPLY)


async def main(document, keywords):
    cases = {case.__name__: case() for case in (narrow.scopes, narrow.guesses, narrow.failures)}
    cases |= narrow.conversations() | agent_loops.cases()
    cases |= {case.__name__: case() for case in (tool_rounds, rare_replies, other_scopes, refusals)}
    cases |= {case.__name__: case() for case in (beyond_rewriting, what_remains)}
    async with relay_compat.activate(document, **keywords) as activation:
        roots_of_other_kinds()
        for name, case in (cases | {"sanitized": sanitized()}).items():
            with scope.scope(name, ScopeType.Agent, metadata=SESSION):
                await case
    assert activation.report.ok, activation.report


if __name__ == "__main__":
    asyncio.run(main(*map(json.loads, sys.argv[1:])))
