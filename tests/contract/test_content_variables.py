"""The variables that hide content, with a canary wherever content can be."""

import json
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from relay_compat._plan.differences import SPANS
from support.canaries import canaries, first, run_workload
from support.documents import atof, document, endpoint, traces

GEN_AI = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
INPUT_MESSAGES = {"system", "prompt", "history", "image", "completion"}
INPUTS = {*INPUT_MESSAGES, "definition", "tool", "header", "arguments", "input", "embedded", "mark"}
OUTPUT_TEXT = {"reply", "reasoning", "choice"}
OUTPUTS = {*OUTPUT_TEXT, "result", "output", "failed", "vector", "mark", "usage"}
# By variable: the canaries that must go, and those that may go with them, since Relay keeps them in one piece.
CASES = {
    "OPENINFERENCE_HIDE_INPUTS": (INPUTS, {"stop", "call", "user", "session"}),
    "OPENINFERENCE_HIDE_OUTPUTS": (OUTPUTS, {"call"}),
    "OPENINFERENCE_HIDE_INPUT_MESSAGES": (INPUT_MESSAGES, {"embedded"}),
    "OPENINFERENCE_HIDE_OUTPUT_MESSAGES": (OUTPUT_TEXT, {"failed", "usage", "call", "vector"}),
    "OPENINFERENCE_HIDE_INPUT_TEXT": (INPUT_MESSAGES - {"image"}, {"embedded"}),
    "OPENINFERENCE_HIDE_OUTPUT_TEXT": (OUTPUT_TEXT, {"failed", "usage", "vector"}),
    "OPENINFERENCE_HIDE_INPUT_IMAGES": ({"image"}, set()),
    "OPENINFERENCE_HIDE_PROMPTS": ({"completion"}, set()),
    "OPENINFERENCE_HIDE_CHOICES": ({"choice"}, {"failed"}),
    "OPENINFERENCE_HIDE_LLM_INVOCATION_PARAMETERS": ({"stop"}, set()),
    "OPENINFERENCE_HIDE_LLM_TOOLS": ({"definition", "tool"}, set()),
    "OPENINFERENCE_HIDE_EMBEDDINGS_TEXT": ({"embedded"}, set()),
    "OPENINFERENCE_HIDE_EMBEDDINGS_VECTORS": ({"vector"}, set()),
    GEN_AI: (INPUTS | OUTPUTS | {"call"}, {"stop"}),
}
ON_EVERY_LINE = ("OPENINFERENCE_HIDE_INPUT_TEXT", GEN_AI)


def hiding(variable):
    return {variable: "false" if variable == GEN_AI else "True"}


@pytest.mark.parametrize(
    "variable",
    [pytest.param(name, marks=() if name in ON_EVERY_LINE else pytest.mark.on_every_line_alike) for name in CASES],
)
def test_what_a_variable_names_is_gone_and_the_rest_stays(relay, receiver, variable):
    obeying, exempt = ({kind: receiver() for kind in SPANS} for _ in range(2))
    copy = [{"key": "nemo_relay.start.data.content", "alias": "copy"}, {"key": "output.value", "alias": "other_copy"}]
    endpoints = [
        *(endpoint(each.url, kind, attribute_mappings=copy) for kind, each in obeying.items()),
        *(endpoint(each.url, kind, capture_content=True) for kind, each in exempt.items()),
    ]
    run_workload(relay, document(4, atof=atof(), opentelemetry=traces(*endpoints)), hiding(variable), spans_as="0.11")

    named, in_one_piece = CASES[variable]
    assert canaries(Path("out/events.jsonl").read_bytes()) >= named
    assert canaries(exempt["full"].bytes) >= named
    for kind in SPANS:
        everything, left = canaries(exempt[kind].bytes), canaries(obeying[kind].bytes)
        assert left & named == set(), kind
        assert everything - left - named - in_one_piece == set(), kind
        assert obeying[kind].span_names == exempt[kind].span_names
    assert (
        json.loads(first(obeying["full"].spans, "openai").attributes["nemo_relay.end.data.usage"])["prompt_tokens"]
        == 7001
    )
    assert first(obeying["openinference"].spans, "openai").attributes["llm.token_count.prompt"] == 7001


@pytest.mark.on_every_line_alike
def test_openinference_keeps_the_form_that_its_specification_gives(relay, receiver):
    collector = receiver()
    variables = {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUT_TEXT": "true"}
    run_workload(relay, document(4, opentelemetry=traces(endpoint(collector.url, "openinference"))), variables)

    call, tool = (first(collector.spans, name).attributes for name in ("openai", "forecast"))
    assert call["input.value"] == tool["input.value"] == "__REDACTED__"
    assert not [key for key in call if key.startswith(("input.mime_type", "llm.input_messages", "llm.tools"))]
    assert call["llm.output_messages.0.message.content"] == "__REDACTED__"
    assert call["llm.output_messages.0.message.role"] == "assistant"
    assert "CANARY_result" in tool["output.value"]


@pytest.mark.on_every_line_alike
def test_a_span_file_obeys_too(relay):
    files = [{"output_directory": "spans", "filename": "spans.jsonl"}]
    run_workload(relay, document(4, opentelemetry=traces(file_sinks=files)), hiding(GEN_AI))

    left = canaries(Path("spans/spans.jsonl").read_bytes())
    assert "metadata" in left
    assert not left & (INPUTS | OUTPUTS)


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(("value", "in_spans", "in_logs"), [("SPAN_ONLY", True, False), ("EVENT_ONLY", False, True)])
def test_spans_and_the_logs_that_follow_them_are_set_apart(relay, receiver, value, in_spans, in_logs):
    if not relay.since("0.8"):
        pytest.skip("logs came with 0.8")
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url), logs={"enabled": True}))
    run_workload(relay, whole, {GEN_AI: value})

    logs, spans = (b"".join(r.body for r in collector.requests if signal in r.path) for signal in ("logs", "traces"))
    assert ExportLogsServiceRequest.FromString(logs).resource_logs
    assert {"spans": "mark" in canaries(spans), "logs": "mark" in canaries(logs)} == {
        "spans": in_spans,
        "logs": in_logs,
    }


@pytest.mark.on_every_line_alike
def test_nothing_is_sent_if_hiding_fails(relay, receiver):
    vendor = receiver()
    delivery = relay.run(
        """
        from relay_compat._spans import hiding
        hiding._edit_attributes = None
        with relay_compat.activate(given["document"]) as activation:
            emit()
        answer(activation.report.delivery)
        """,
        document=document(4, opentelemetry=traces(endpoint(vendor.url))),
        env=hiding(GEN_AI),
    ).answer

    assert (delivery, vendor.requests) == ("failed", [])


def test_relays_own_gen_ai_spans_show_no_input_as_a_description(relay, receiver):
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url, "gen_ai")))
    run_workload(relay, whole, hiding("OPENINFERENCE_HIDE_INPUTS"), spans_as="installed")

    assert "execute_tool forecast" in collector.span_names
    assert canaries(collector.bytes) & INPUTS == set()
