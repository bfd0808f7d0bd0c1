"""Whatever form a sanitizer has, and however it fails, the canary reaches no output."""

import json
import textwrap

from support.documents import atif, atof, document, endpoint, events, traces, trajectories

CANARY = "CANARY-7731"
PROJECTIONS = ("full", "openinference", "gen_ai")

# Each call carries `text` in both directions.
CALLS = """
import functools
from relay_compat import guardrails, scope_local, subscribers, tools
from nemo_relay import LLMRequest, ScopeType, llm, scope
from nemo_relay.codecs import OpenAIChatCodec
CANARY, CODEC = given["canary"], OpenAIChatCodec()
LLM, TOOL = [[f"{kind}_sanitize_{side}" for side in ("request", "response")] for kind in ("llm", "tool")]
EVENT = ["mark_sanitize", "scope_sanitize_start", "scope_sanitize_end"]

def request(text):
    return LLMRequest({}, {"model": "m", "messages": [{"role": "user", "content": text}]})

def reply(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"id": "r", "model": "m", "choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}

def scrub(payload):
    if isinstance(payload, LLMRequest):
        return LLMRequest({}, scrub(payload.content))
    return json.loads(json.dumps(payload).replace(CANARY, "scrubbed"))

async def call_llms(text):
    async def chunks(request):
        yield {"choices": [{"index": 0, "delta": {"content": text}}]}
    codecs = {"codec": CODEC, "response_codec": CODEC}
    assert await llm.execute("plain", request(text), lambda sent: reply(text)) == reply(text)
    assert await llm.execute("coded", request(text), lambda sent: sent.content, **codecs) == request(text).content
    await llm.execute("answered", request(text), lambda sent: reply(text), **codecs)
    stream = await llm.stream_execute("streamed", request(text), chunks, lambda _: None, lambda: reply(text), **codecs)
    assert text in str([chunk async for chunk in stream])
    llm.call_end(llm.call("manual", request(text)), reply(text), data=reply(text), response_codec=CODEC)
    annotation = CODEC.decode_response(reply(text))
    llm.call_end(llm.call("annotated", request(text)), reply(text), annotated_response=annotation)

async def call_tools(text):
    assert await tools.execute("managed", {"text": text}, lambda args: args) == {"text": text}
    tools.call_end(tools.call("manual", {"text": text}), {"text": text})

async def call_scopes(text):
    step = scope.push("step", ScopeType.Function, input={"text": text}, metadata={"text": text})
    scope.event("note", data={"text": text})
    scope.pop(step, output={"text": text})

async def run(label, kinds, sanitizer, call, local=False):
    with scope.scope(label, ScopeType.Agent) as agent:
        module, within = (scope_local, [agent]) if local else (guardrails, [])
        for kind in kinds:
            getattr(module, f"register_{kind}")(*within, label, 5, sanitizer)
        await call(CANARY)
        for kind in kinds:
            assert getattr(module, f"deregister_{kind}")(*within, label)
    assert await subscribers.flush_async()
"""

EVERY_FORM = """
def throw(error):
    raise error

async def later(value):
    await asyncio.sleep(0)
    return value

async def throw_later(payload):
    raise ValueError(str(payload))

def circular(payload):
    holder = [payload]
    holder.append(holder)
    return holder

BEHAVIOURS = {
    "scrubs": scrub,
    "raises": lambda payload: throw(ValueError(str(getattr(payload, "content", payload)))),
    "exits": lambda payload: throw(SystemExit(CANARY)),
    "cancels": lambda payload: throw(asyncio.CancelledError()),
    "none": lambda payload: None,
    "not-json": lambda payload: {"kept": payload, "odd": object()},
    "huge-number": lambda payload: {"kept": payload, "odd": 10**40},
    "circular": circular,
    "generator": lambda payload: (payload for _ in "1"),
    "coroutine": lambda payload: later(scrub(payload)),
    "failing-coroutine": lambda payload: throw_later(payload),
}

class Scrubber:
    def __call__(self, payload, context):
        return scrub(payload)

async def scrub_async(payload, context):
    return await later(scrub(payload))

class AsyncScrubber:
    async def __call__(self, payload):
        return scrub(payload)

def through_codec(payload, context):
    return scrub(payload) if context.resolve_codec() else payload

async def call_coded(text):
    await llm.execute("coded", request(text), lambda sent: reply(text), codec=CODEC, response_codec=CODEC)

SHAPES = {
    "two": lambda payload, context: context.codec.kind and scrub(payload),
    "optional-context": lambda payload, context=None: context and scrub(payload),
    "optional-other": lambda payload, keep=False: payload if keep else scrub(payload),
    "star": lambda *arguments: scrub(arguments[0]),
    "object": Scrubber(),
    "partial": functools.partial(lambda how, payload: how(payload), scrub),
    "async": scrub_async,
    "async-object": AsyncScrubber(),
    "async-partial": functools.partial(scrub_async),
    "no-parameter": lambda: None,
    "three-parameters": lambda payload, context, more: payload,
    "not-callable": None,
}

async def main():
    refused = []
    async with relay_compat.activate(given["document"]):
        with scope.scope("control", ScopeType.Agent):
            await call_llms("CONTROL")
        for local in (False, True):
            for label, act in BEHAVIOURS.items():
                await run(f"llm {label}", LLM, act, call_llms, local)
                await run(f"tool {label}", TOOL, lambda name, payload: act(payload), call_tools, local)
                await run(f"event {label}", EVENT, lambda event, fields: act(fields), call_scopes, local)
        await run("llm wrong-type", LLM[:1], lambda request: request.content, call_request)
        await run("llm through-codec", LLM, through_codec, call_coded)
        for label, sanitizer in SHAPES.items():
            try:
                await run(f"llm {label}", LLM, sanitizer, call_llms)
            except relay_compat.RelayCompatError:
                refused.append(label)
    answer(refused)

async def call_request(text):
    await llm.execute("coded", request(text), lambda sent: reply("fine"), codec=CODEC)

asyncio.run(main())
"""


def payloads_by_case(stream):
    """The data of the events directly inside each top-level scope."""
    labels = {event["uuid"]: event["name"] for event in stream if event.get("category") == "agent"}
    found = {}
    for event in stream:
        if event["parent_uuid"] in labels:
            found.setdefault(labels[event["parent_uuid"]], []).append(event["data"])
    return found


def test_no_form_leaks_the_canary(relay, receiver):
    collectors = {kind: receiver() for kind in PROJECTIONS}
    endpoints = [endpoint(collector.url, kind) for kind, collector in collectors.items()]
    whole = document(4, opentelemetry=traces(*endpoints), atof=atof(), atif=atif())
    done = relay.run(CALLS + EVERY_FORM, canary=CANARY, document=whole)

    outputs = {kind: collector.bytes.decode("latin-1") for kind, collector in collectors.items()}
    outputs |= {"atof": json.dumps(events()), "atif": json.dumps(trajectories())}
    assert [name for name, text in {**outputs, "stderr": done.err}.items() if CANARY in text] == []
    without_prompts = ["gen_ai"] if relay.since("0.7") and not relay.since("0.7.1") else []
    assert [name for name, text in outputs.items() if "CONTROL" not in text] == without_prompts
    assert [name for name, text in outputs.items() if "scrubbed" not in text] == without_prompts

    awaited = ["async", "async-object", "async-partial"]
    malformed = ["no-parameter", "three-parameters", "not-callable"]
    assert done.answer == (malformed if relay.since("0.7") else awaited + malformed)

    working = {"scrubs", "two", "optional-context", "optional-other", "star", "object", "partial"}
    working |= {"coroutine", "through-codec", *awaited} if relay.since("0.7") else set()
    payloads = payloads_by_case(events())
    assert len(payloads) >= 42
    assert payloads.pop("llm wrong-type")[0] is None
    del payloads["control"]
    for case, data in payloads.items():
        if case.partition(" ")[2] in working:
            assert all("scrubbed" in json.dumps(item) for item in data), case
        else:
            assert data == [None] * len(data), case
    assert done.err.count("'llm raises' raised ValueError at ") >= 1
    assert "never awaited" not in done.err


def test_a_failure_touches_only_its_own_payload(relay):
    script = """
        ends = []
        subscribers.register("ends", lambda event: event.scope_category == "end" and ends.append(event.to_dict()))
        guardrails.register_tool_sanitize_response("picky", 1, lambda name, result: {"half": 1 / result["n"]})
        guardrails.register_tool_sanitize_response("next", 2, lambda name, result: {"then": result})
        guardrails.register_llm_sanitize_response("scrub", 1, scrub)

        async def forbid(name, args):
            return "forbidden"

        async def main():
            calls = (tools.execute(f"tool-{n % 2}", {"n": n % 2}, lambda a: a, data=CANARY) for n in range(40))
            await asyncio.gather(*calls)
            await llm.execute("coded", request(""), lambda sent: reply(CANARY), response_codec=CODEC)
            annotation = CODEC.decode_response(reply("clean"))
            llm.call_end(llm.call("unchanged", request("")), reply("clean"), annotated_response=annotation)
            await subscribers.flush_async()
            answer(ends)
            try:
                guardrails.register_tool_conditional_execution("forbid", 1, forbid)
                await tools.execute("tool", {}, lambda args: args)
            except Exception as error:
                answer(str(error))
        asyncio.run(main())
    """
    ends, refusal = relay.run(CALLS + textwrap.dedent(script), canary=CANARY).answers
    *tool_ends, coded, unchanged = ends
    results = sorted((event["name"], json.dumps(event["data"])) for event in tool_ends)
    assert results == [("tool-0", "null")] * 20 + [("tool-1", '{"then": {"half": 1.0}}')] * 20
    for event, text in ((coded, "scrubbed"), (unchanged, "clean")):
        annotation = event["category_profile"]["annotated_response"]
        assert (annotation["message"], annotation["usage"]["prompt_tokens"]) == (text, 3)
    assert ("forbidden" if relay.since("0.7") else "is async, and Relay 0.6") in refusal


def test_an_annotation_of_the_raw_reply_stays_out_whoever_wraps_call_end(relay):
    script = """
        held = llm.call_end
        llm.call_end = lambda *arguments, **keywords: held(*arguments, **keywords)
        guardrails.register_llm_sanitize_response("clean", 1, lambda response: reply("clean"))
        ends = []
        subscribers.register("ends", lambda event: ends.append(event.to_dict()))
        for call_end in (llm.call_end, held):
            annotation = CODEC.decode_response(reply(CANARY))
            call_end(llm.call("chat", request("")), reply(CANARY), annotated_response=annotation)
        subscribers.flush()
        answer(ends)
    """
    exported = json.dumps(relay.run(CALLS + textwrap.dedent(script), canary=CANARY).answer)
    assert exported.count('"clean"') >= 2
    assert CANARY not in exported
