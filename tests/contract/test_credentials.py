"""An LLM request's credential headers reach the provider, and no output."""

import json
from pathlib import Path

import pytest

from support.documents import atif, atof, document, endpoint, events, traces

NAMES = (
    "Authorization",
    "PROXY-AUTHORIZATION",
    "Cookie",
    "x-api-key",
    "api-key",
    "anthropic-api-key",
    "X-Goog-Api-Key",
)
HEADERS = {name: f"canary-{index}" for index, name in enumerate(NAMES)} | {"x-request-id": "harmless"}
CONTENT = {"model": "the-model", "messages": [{"role": "user", "content": "the question"}]}
CALLS = """
    from nemo_relay import LLMRequest, ScopeType, codecs, guardrails, llm, scope
    request, provided = LLMRequest(given["headers"], given["content"]), []

    async def provider(request):
        provided.append({name: request.headers.get(name) for name in given["headers"]})
        return {"choices": []}

    async def streaming_provider(request):
        yield await provider(request)

    async def calls():
        with scope.scope("agent", ScopeType.Agent):
            llm.call_end(llm.call("manual", request), {})
            await llm.execute("managed", request, provider, codec=codecs.OpenAIChatCodec())
            async for _ in await llm.stream_execute("streamed", request, streaming_provider, bool, dict):
                pass
        await relay_compat.subscribers.flush_async()  # later lines run sanitizers on this loop, afterwards
"""


def run(relay, script, **config):
    whole = document(3, atof=atof(), **config)
    return relay.run(CALLS + script, document=whole, headers=HEADERS, content=CONTENT)


def requests():
    starts = [event for event in events() if event.get("category") == "llm" and event["scope_category"] == "start"]
    return [event["data"] for event in starts]


@pytest.fixture
def old_relay(relay):
    if relay.since("0.7"):
        pytest.skip("later lines strip credentials themselves")
    return relay


def test_credentials_reach_the_provider_and_no_output(relay, receiver):
    kinds = ("full", "full", "openinference", "gen_ai")
    receivers = [receiver() for _ in kinds]
    endpoints = [endpoint(each.url, kind) for each, kind in zip(receivers, kinds, strict=True)]
    script = """
    with relay_compat.activate(given["document"]):
        asyncio.run(calls())
    answer(provided)
    """
    finished = run(relay, script, atif=atif(), opentelemetry=traces(*endpoints))

    assert finished.answer == [HEADERS, HEADERS]
    assert [(each["headers"]["x-request-id"], each["content"]) for each in requests()] == [("harmless", CONTENT)] * 3
    files = [Path("out/events.jsonl"), *Path("trajectories").iterdir()]
    outputs = [*(each.bytes for each in receivers), *(path.read_bytes() for path in files)]
    assert [(b"the-model" in output, b"canary" in output) for output in outputs] == [(True, False)] * 6


def test_a_sanitizer_never_sees_them(relay):
    script = """
    def copy_headers(request, context=None):
        return LLMRequest({}, {**request.content, "seen": request.headers})
    guardrails.register_llm_sanitize_request("copy", -(2**31), copy_headers)
    with relay_compat.activate(given["document"]):
        asyncio.run(calls())
    """
    run(relay, script)

    assert [each["content"]["seen"]["x-request-id"] for each in requests()] == ["harmless"] * 3
    assert "canary" not in json.dumps(events())


def test_a_sanitizer_cannot_put_them_back(old_relay):
    script = """
    with relay_compat.activate(given["document"]):
        guardrails.register_llm_sanitize_request("restore", 2**31 - 1, lambda _: request)
        with scope.scope("outer", ScopeType.Function) as outer:
            nemo_relay.scope_local.register_llm_sanitize_request(outer, "restore", 1000, lambda _: request)
            asyncio.run(calls())
    """
    run(old_relay, script)

    assert [each["headers"] for each in requests()] == [{"x-request-id": "harmless"}] * 3


def test_a_request_is_emptied_if_stripping_is_interrupted(old_relay):
    script = """
    def interrupt(frame, event, _):
        if event == "line" and frame.f_code.co_name == "_without_credentials" and "headers" in frame.f_locals:
            raise KeyboardInterrupt
        return interrupt
    with relay_compat.activate(given["document"]):
        sys.settrace(interrupt)
        llm.call_end(llm.call("manual", request), {})
    """
    run(old_relay, script)

    assert requests() == [{"headers": {}, "content": {}}]


def test_stripping_can_be_switched_off_and_ends_with_its_activation(old_relay):
    script = """
    for strip in (True, False):
        with relay_compat.activate(given["document"], strip_credentials=strip):
            llm.call_end(llm.call("manual", request), {})
    """
    run(old_relay, script)

    assert [each["headers"] for each in requests()] == [{"x-request-id": "harmless"}, HEADERS]
