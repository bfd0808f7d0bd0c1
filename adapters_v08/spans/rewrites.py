"""Gives `full` and `openinference` spans what 0.8 changed in them."""

from relay_compat._sender.processors import metadata, openinference
from relay_compat._sender.processors.rewriting import REPLY, Finished
from relay_compat._sender.projection.values import json_text, parsed, table

_CALL_ID_KEYS = {"full": "nemo_relay.tool_call_id", "openinference": "tool_call.id"}
_CARRIED = "relay_compat.carried"


def decode_priced_reply(span: Finished) -> None:
    usage = span.text(f"{REPLY}usage")
    if '"cost":' not in usage or type(table(parsed(usage)).get("cost")) is dict:
        return
    reply = openinference.restate_reply(span)
    cost = reply and table(reply.usage.get("cost")).get("total")
    if cost is not None and span.projection == "full":
        span.update({"nemo_relay.llm.cost.total": cost, "nemo_relay.llm.cost.currency": "USD"})
    elif cost is not None:
        span.set("llm.cost.total", cost)


def decode_gemini(span: Finished) -> None:
    if span.projection == "full":
        _name_requested_model(span)
    elif span.text("input.value").startswith('{"content":{') and '"contents":' in span.text("input.value"):
        _restate_request(span)
    if f"{REPLY}candidates" in span or f"{REPLY}promptFeedback" in span:
        openinference.restate_reply(span)


def _name_requested_model(span: Finished) -> None:
    key = openinference.MODEL_KEYS["full"]
    content = {} if key in span else table(parsed(span.text("nemo_relay.start.data.content")))
    if "contents" in content and type(content.get("model")) is str:
        span.set(key, content["model"])


def _restate_request(span: Finished) -> None:
    if f"{openinference.INPUTS}0.message.role" in span or not (request := openinference.restate_messages(span)):
        return
    span.update({f"llm.tools.{index}.tool.json_schema": json_text(tool) for index, tool in enumerate(request.tools)})
    if request.params:
        span.set("llm.invocation_parameters", json_text(request.params))
    if openinference.MODEL_KEYS["openinference"] not in span:
        span.update({openinference.MODEL_KEYS["openinference"]: request.model})


def restore_tool_call_id(span: Finished) -> None:
    """`gen_ai` reads it from the metadata by itself."""
    if span.projection in _CALL_ID_KEYS and metadata.at_end(span, _CARRIED) == "tool_call_id":
        span.set(_CALL_ID_KEYS[span.projection], metadata.at_end(span, "tool_call_id"))
        metadata.remove(span, _CARRIED, "tool_call_id")
