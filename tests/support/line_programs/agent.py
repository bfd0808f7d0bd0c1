"""What the lines' programs share: the parts of one agent whose form no line has changed.

Each program asserts what it expects of its own line, and all of them deliver the same.
"""

import sys

import nemo_relay

COLLECTOR = sys.argv[1]
QUESTION = {"model": "scripted", "messages": [{"role": "user", "content": "My PIN is 4711."}]}
REPLY = {"choices": [{"message": {"role": "assistant", "content": "Noted."}}]}


def request():
    return nemo_relay.LLMRequest({}, QUESTION)


def without_pin(sent):
    return nemo_relay.LLMRequest({}, {**sent.content, "messages": [{"role": "user", "content": "My PIN is gone."}]})


async def model(sent):
    assert sent.content == QUESTION
    return REPLY


async def chunks(_request):
    yield {"text": "No"}
    yield {"text": "ted."}


def missing(_args):
    raise KeyError("city")


async def streamed():
    stream = await nemo_relay.llm.stream_execute("stream", request(), chunks, lambda _chunk: None, lambda: REPLY)
    return [chunk["text"] async for chunk in stream]


async def shouted(stream):
    async for chunk in stream:
        yield {"text": chunk["text"].upper()}


async def error_of(call):
    try:
        await call
    except Exception as error:
        return error
    raise AssertionError("it didn't fail")


def typed_settings():
    """For 0.7 and later."""
    observability = nemo_relay.observability
    endpoint = observability.OpenTelemetryEndpointConfig("openinference", COLLECTOR)
    return observability.ObservabilityConfig(
        atof=observability.AtofConfig(True, [observability.AtofFileSinkConfig(".", "events.jsonl", "overwrite")]),
        opentelemetry=observability.OpenTelemetrySectionConfig(True, [endpoint]),
    )
