"""Gives older spans what the 0.8 line changed in them."""

from openinference.semconv.trace import SpanAttributes, ToolAttributes, ToolCallAttributes

from adapters_v08 import codecs
from relay_compat._spans import openinference
from relay_compat._spans.edits import Edit
from relay_compat._spans.rewriting import REPLY, EditableSpan
from relay_compat._spans.values import json_text, parsed, table

_CALL_ID_KEYS = {"full": "nemo_relay.tool_call_id", "openinference": ToolCallAttributes.TOOL_CALL_ID}
_CARRIED = "relay_compat.carried"


def decode_priced_reply(span: EditableSpan) -> None:
    usage = span.text(f"{REPLY}usage")
    if '"cost":' not in usage or type(table(parsed(usage)).get("cost")) is dict:
        return
    reply = openinference.restate_reply(span)
    cost = reply and table(reply.usage.get("cost")).get("total")
    if cost is not None and span.projection == "full":
        span.update({"nemo_relay.llm.cost.total": cost, "nemo_relay.llm.cost.currency": "USD"})
    elif cost is not None:
        span.set(SpanAttributes.LLM_COST_TOTAL, cost)


def decode_gemini(span: EditableSpan) -> None:
    request = span.text(SpanAttributes.INPUT_VALUE)
    if span.projection == "full":
        _name_requested_model(span)
    elif request.startswith('{"content":{') and '"contents":' in request:
        _restate_request(span)
    if f"{REPLY}candidates" in span or f"{REPLY}promptFeedback" in span:
        openinference.restate_reply(span)


def _name_requested_model(span: EditableSpan) -> None:
    key = openinference.MODEL_KEYS["full"]
    content = {} if key in span else table(parsed(span.text("nemo_relay.start.data.content")))
    if "contents" in content and type(content.get("model")) is str:
        span.set(key, content["model"])


def _restate_request(span: EditableSpan) -> None:
    if openinference.input_key(0, openinference.ROLE) in span or not (request := openinference.restate_messages(span)):
        return
    for index, tool in enumerate(request.tools):
        span.set(f"{SpanAttributes.LLM_TOOLS}.{index}.{ToolAttributes.TOOL_JSON_SCHEMA}", json_text(tool))
    if request.params:
        span.set(SpanAttributes.LLM_INVOCATION_PARAMETERS, json_text(request.params))
    if SpanAttributes.LLM_MODEL_NAME not in span:
        span.update({SpanAttributes.LLM_MODEL_NAME: request.model})


def restore_tool_call_id(span: EditableSpan) -> None:
    """Moves a call id that travelled in the metadata to its attribute. `gen_ai` reads it there by itself."""
    if span.projection in _CALL_ID_KEYS and span.metadata(_CARRIED) == "tool_call_id":
        span.set(_CALL_ID_KEYS[span.projection], span.metadata("tool_call_id"))
        span.remove_metadata(_CARRIED, "tool_call_id")


EDITS = {
    "numeric-cost": Edit(rewrite={"llm": decode_priced_reply}, read_reply=codecs.read_reply_with_cost),
    "gemini": Edit(
        rewrite={"llm": decode_gemini}, read_request=codecs.read_gemini_request, read_reply=codecs.read_gemini_reply
    ),
    "oci": Edit(read_request=codecs.read_oci_request, read_reply=codecs.read_oci_reply),
    "tool-call-id": Edit(rewrite={"tool": restore_tool_call_id}),
}
