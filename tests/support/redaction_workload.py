"""A program that puts a canary wherever an event can carry one, and the policies to try on it.

It reads {"policies": {name: config}, "raw": bool} from the file that it is given, and prints each policy's events.
"""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path


def profiles(*builtins, **more):
    return {"version": 1, "profiles": [{"mode": "builtin", "builtin": each} for each in builtins], **more}


EMAIL = {"action": "redact", "detector": "email"}
PRESET = {"preset": "trajectory_context"}
LLM_PATHS = ["/messages/0/content", "/messages/2/content", "/instructions", "/message", "/tool_calls/0/arguments/to"]
GLOBS = ["/rows/*/id", "/messages/*/content", "/messages/*/content/*/text", "/tool_calls/*/arguments/*", "/message"]
POLICIES = {
    "detector": profiles(EMAIL),
    "detector, codec": profiles(EMAIL, codec="openai_chat"),
    "paths": profiles(EMAIL | {"target_paths": ["/card", "/headers/x-tenant", *LLM_PATHS]}),
    "paths, codec": profiles(EMAIL | {"target_paths": ["/card", *LLM_PATHS]}, codec="openai_chat"),
    "globs": profiles(EMAIL | {"target_paths": ["/card"], "target_path_globs": GLOBS}, codec="anthropic_messages"),
    "globs, hash": profiles({"action": "hash", "target_path_globs": [*GLOBS, "/headers/*", "/a~1b/*"]}),
    "globs, remove": profiles({"target_path_globs": ["/rows/*", "/message", "/user", "/tools", "/tool_calls"]}),
    "globs, anything": profiles({"action": "mask", "unmasked_suffix": 2, "target_path_globs": ["/*", "/*/*/*"]}),
    "remove prompts": profiles({"target_paths": ["/messages/0/content", "/usage", "/rows/0"]}, codec="openai_chat"),
    "remove all": profiles({"target_paths": [""]}, codec="openai_chat"),
    "not written back": profiles(
        {"action": "hash", "target_path_globs": ["/api_specific/*/*/text"]}, codec="openai_chat"
    ),
    "mask all": profiles({"action": "mask"}),
    "url": profiles({"action": "mask", "detector": "url"}),
    "dollar": profiles(EMAIL | {"replacement": "<$0>"}),
    "groups": profiles(
        {"action": "regex_replace", "pattern": r"CANARY(?<at>\p{L}*)\.(\S+)", "replacement": "${at}$$$9"},
    ),
    "two, in order": {
        "profiles": [
            {"priority": 200, "builtin": {"action": "hash", "pattern": "CANARY"}},
            {"priority": 10, "builtin": EMAIL | {"target_path_globs": ["/rows/*/id"]}},
            {"enabled": False, "builtin": {"action": "mask"}},
        ]
    },
    "tools only": {"input": False, "output": False, "mark": False, "builtin": EMAIL},
    "replies only": {"input": False, "tool_input": False, "tool_output": False, "builtin": EMAIL},
    "gemini": profiles(EMAIL | {"target_paths": LLM_PATHS}, codec="gemini_generate_content"),
    "preset": profiles(PRESET),
    "preset, codec": profiles(PRESET | {"metric_string_attribute_allowlist": {"tier": ["gold"]}}, codec="openai_chat"),
    "preset, then detector": profiles(PRESET | {"custom_mark_payload_policy": "preserve"}, EMAIL),
    "preset for tools": {"input": False, "output": False, "builtin": PRESET},
}


def canary(place):
    return f"to CANARY.{place}@example.com at https://CANARY{place}@h.invalid?CANARY{place}"


def data(place):
    rows = [{"id": canary(f"{place}.row{index}"), "note": canary(f"{place}.note{index}")} for index in range(2)]
    named = {key: canary(f"{place}.{key}") for key in ("card", "user_id", "type", "message")}
    return {**named, "rows": rows, "a/b": [canary(f"{place}.slash")], f"CANARY{place}key": 1}


def chat(place, choices=1):
    messages = [
        {"role": "user", "content": canary(f"{place}.first")},
        {"role": "assistant", "content": canary(f"{place}.second")},
        {"role": "user", "content": canary(f"{place}.third")},
        {"role": "user", "content": [{"type": "text", "text": canary(f"{place}.part")}]},
        {"role": "user", "content": canary(f"{place}.last"), "mine": canary(f"{place}.unknown")},
    ]
    tools = [{"type": "function", "function": {"name": "mail", "description": canary(f"{place}.tool")}}]
    arguments = json.dumps({"to": canary(f"{place}.argument")})
    calls = [{"id": "c1", "type": "function", "function": {"name": "mail", "arguments": arguments}}]
    said = ({"role": "assistant", "content": canary(f"{place}.reply{n}"), "tool_calls": calls} for n in range(choices))
    reply = {
        "id": canary(f"{place}.id"),
        "model": "m",
        "choices": [{"index": n, "message": each, "finish_reason": "tool_calls"} for n, each in enumerate(said)],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
    }
    return {"model": "m", "messages": messages, "tools": tools, "user": canary(f"{place}.user")}, reply


def anthropic(place):
    turns = {"first": "user", "second": "assistant", "third": "user"}
    messages = [{"role": role, "content": canary(f"{place}.{turn}")} for turn, role in turns.items()]
    blocks = [{"type": "text", "text": canary(f"{place}.reply{index}")} for index in range(2)]
    blocks.append({"type": "tool_use", "id": "c1", "name": "mail", "input": {"to": canary(f"{place}.argument")}})
    reply = {"type": "message", "role": "assistant", "model": "m", "content": blocks, "stop_reason": "tool_use"}
    request = {"model": "m", "max_tokens": 9, "system": canary(f"{place}.system"), "messages": messages}
    return request, reply | {"usage": {"input_tokens": 7, "output_tokens": 3}}


def responses(place):
    texts = [{"type": "output_text", "text": canary(f"{place}.reply")}]
    reply = {
        "model": "m",
        "status": "completed",
        "output": [{"type": "message", "role": "assistant", "content": texts}],
    }
    return {"model": "m", "instructions": canary(f"{place}.system"), "input": canary(f"{place}.first")}, reply


def gemini(place):
    content = {"role": "model", "parts": [{"text": canary(f"{place}.reply")}]}
    request = {"contents": [{"role": "user", "parts": [{"text": canary(f"{place}.first")}]}]}
    return request, {"candidates": [{"content": content, "finishReason": "STOP"}]}


def fail(*_):
    raise ValueError(canary("exception"))


async def llm_calls(relay):
    codecs = relay.codecs

    class OwnCodec:
        def decode(self, request):
            return relay.AnnotatedLLMRequest([{"role": "user", "content": request.content["ask"]}])

        def encode(self, annotated, original):
            return relay.LLMRequest(original.headers, {"ask": annotated.messages[0]["content"]})

        def decode_response(self, reply):
            return relay.AnnotatedLLMResponse(message=reply["said"])

    def request_of(name, content):
        return relay.LLMRequest({"x-tenant": canary(f"{name}.header")}, content)

    cases = {
        "chat": (chat, codecs.OpenAIChatCodec()),
        "later": (chat, codecs.OpenAIChatCodec()),  # a later call of an agent is cut down to its last turn
        "choices": (lambda name: chat(name, 2), codecs.OpenAIChatCodec()),
        "anthropic": (anthropic, codecs.AnthropicMessagesCodec()),
        "responses": (responses, codecs.OpenAIResponsesCodec()),
        "own": (lambda name: ({"ask": canary("own.ask")}, {"said": canary("own.reply")}), OwnCodec()),
        "bare": (chat, None),
        "bareanthropic": (anthropic, None),
        "baregemini": (gemini, None),
    }
    if hasattr(codecs, "GeminiGenerateContentCodec"):
        cases["gemini"] = (gemini, codecs.GeminiGenerateContentCodec())
    for name, (payloads, codec) in cases.items():
        content, reply = payloads(name)
        more = {"codec": codec, "response_codec": codec, "metadata": data(f"{name}.metadata"), "model_name": "m"}
        await relay.llm.execute(name, request_of(name, content), lambda _, reply=reply: reply, **more)
    codec = codecs.OpenAIChatCodec()
    for name, call in {"failed": fail, "silent": lambda _: None}.items():
        with suppress(RuntimeError, ValueError):
            await relay.llm.execute(name, request_of(name, chat(name)[0]), call, data=data(name), codec=codec)

    content, reply = chat("manual")
    handle = relay.llm.call("manual", request_of("manual", content))
    relay.llm.call_end(handle, reply, annotated_response=codec.decode_response(reply))

    async def chunks(_):
        yield {"choices": [{"index": 0, "delta": {"content": canary("chunk")}}]}

    content, reply = chat("stream")
    more = {"codec": codec, "response_codec": codec}
    request = request_of("stream", content)
    async for _ in await relay.llm.stream_execute("stream", request, chunks, lambda _: None, lambda: reply, **more):
        pass


async def other_events(relay):
    def result(value):
        if hasattr(relay, "ToolExecutionResult"):
            return relay.ToolExecutionResult(value, annotation=data("annotation"))
        return value

    await relay.tools.execute("tool", data("args"), lambda _: result(data("result")), metadata=data("tool.metadata"))
    for name, call in {"failedtool": fail, "silenttool": lambda _: result(None)}.items():
        with suppress(RuntimeError, ValueError):
            await relay.tools.execute(name, {}, call, data=data(name))
    for name in ("Function", "Tool", "Llm", "Custom"):
        handle = relay.scope.push(name, getattr(relay.ScopeType, name), input=data(name), metadata=data(f"{name}.meta"))
        relay.scope.pop(handle, output=data(f"{name}.output"))
    relay.scope.event("mark", data=data("mark"), metadata=data("mark.metadata"))
    if hasattr(relay.scope, "metric"):
        kind, number = relay.MetricKind.Counter, relay.MetricValueType.U64
        more = {"description": canary("metric"), "attributes": {"tier": "gold", "who": canary("attribute")}}
        relay.scope.metric("metric", [relay.MetricMeasurement("calls", kind, number, 1, **more)])


async def events_under(relay, policy, is_raw):
    import relay_compat

    sinks = [{"type": "file", "output_directory": "out", "filename": "events.jsonl", "mode": "overwrite"}]
    outputs = {"kind": "observability", "config": {"atof": {"enabled": True, "sinks": sinks}}}
    document = {"version": 1, "components": [outputs, {"kind": "pii_redaction", "config": policy}]}
    alone = getattr(relay.plugin, "activate", None) or relay.plugin.plugin
    async with alone(document) if is_raw else relay_compat.activate(document):
        with relay.scope.scope("agent", relay.ScopeType.Agent):
            await llm_calls(relay)
            await other_events(relay)
    events = map(json.loads, Path("out/events.jsonl").read_text().splitlines())
    fields = ("data", "metadata", "category_profile")
    return {f"{each['name']} {each.get('scope_category', '')}": {key: each[key] for key in fields} for each in events}


async def main(policies, raw=False):
    import nemo_relay

    found = {name: await events_under(nemo_relay, policy, raw) for name, policy in policies.items()}
    print("ANSWER", json.dumps(found), flush=True)


if __name__ == "__main__":
    asyncio.run(main(**json.loads(Path(sys.argv[1]).read_text())))
