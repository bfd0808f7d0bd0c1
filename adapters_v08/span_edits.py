"""Gives older spans what the 0.8 line changed in them, and lists the edit of each of its rows."""

from openinference.semconv.trace import SpanAttributes, ToolAttributes, ToolCallAttributes

from adapters_v07.trajectories import name_answering_model
from adapters_v08 import codecs, trajectories
from adapters_v08.codecs import CALL_ID, CARRIED
from relay_compat._spans import openinference
from relay_compat._spans.edits import Edit
from relay_compat._spans.pricing import Cost
from relay_compat._spans.rewriting import REPLY, EditableSpan
from relay_compat._spans.values import json_text, parsed, table

_CALL_ID_KEYS = {"full": "nemo_relay.tool_call_id", "openinference": ToolCallAttributes.TOOL_CALL_ID}


def decode_priced_reply(span: EditableSpan) -> None:
    usage = span.text(f"{REPLY}usage")
    if '"cost":' not in usage or type(table(parsed(usage)).get("cost")) is dict:
        return
    reply = openinference.restate_reply(span)
    if reply and (total := table(reply.usage.get("cost")).get("total")) is not None:
        openinference.set_cost(span, Cost(total, "USD"))


def estimate_cost(span: EditableSpan) -> None:
    """Prices the call afresh, as the newest line does."""
    requested_model = table(span.events.end and span.events.end.category_profile).get("model_name")
    if cost := span.rewriter.prices.estimate(span.proto.name, requested_model, span.reply(), span.reply_body()):
        openinference.set_cost(span, cost)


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
    if span.projection in _CALL_ID_KEYS and span.metadata(CARRIED) == CALL_ID:
        span.set(_CALL_ID_KEYS[span.projection], span.metadata(CALL_ID))
        span.remove_metadata(CARRIED, CALL_ID)


EDITS = {
    "numeric-cost": Edit(
        rewrite={"llm": decode_priced_reply}, read_reply=codecs.read_reply_with_cost, mend=trajectories.estimate_costs
    ),
    "gemini": Edit(
        rewrite={"llm": decode_gemini},
        read_request=codecs.read_gemini_request,
        read_reply=codecs.read_gemini_reply,
        mend=name_answering_model,
    ),
    "oci": Edit(read_request=codecs.read_oci_request, read_reply=codecs.read_oci_reply),
    "unpriced-tokens": Edit(rewrite={"llm": estimate_cost}, mend=trajectories.estimate_costs),
    "tool-call-id": Edit(rewrite={"tool": restore_tool_call_id}, mend=trajectories.restore_tool_call_ids),
    "responses-call-id": Edit(mend=trajectories.restate_tool_calls),
    "overlapping-calls": Edit(mend=trajectories.restore_extras),
}
