"""What the 0.8 line changed inside Relay's outputs."""

from adapters_v08 import codecs
from relay_compat._plan.differences import SPANS, Difference
from relay_compat._spans import openinference, rewriting
from relay_compat._spans.rewriting import REPLY, Finished
from relay_compat._spans.values import json_text, parsed, table

# Gives `full` and `openinference` spans what 0.8 changed in them.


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
    if span.projection in _CALL_ID_KEYS and rewriting.at_end(span, _CARRIED) == "tool_call_id":
        span.set(_CALL_ID_KEYS[span.projection], rewriting.at_end(span, "tool_call_id"))
        rewriting.remove(span, _CARRIED, "tool_call_id")


DIFFERENCES = (
    Difference(
        "0.8",
        (*SPANS, "ATOF"),
        "a reply with a number as its `usage.cost`",
        "not decoded: no cost, and in part no reply or tokens",
        "decoded",
        rewrite={"llm": decode_priced_reply},
        read_reply=codecs.read_reply_with_cost,
        adds_content={"gen_ai": "replies that have a cost"},
    ),
    Difference(
        "0.8",
        SPANS,
        "a Gemini call",
        "not decoded",
        "model, messages and tokens",
        rewrite={"llm": decode_gemini},
        read_request=codecs.read_gemini_request,
        read_reply=codecs.read_gemini_reply,
        adds_content={"gen_ai": "Gemini's prompts and replies"},
        remains="a cost that `pricing` would estimate",
    ),
    Difference(
        "0.8",
        SPANS,
        "an OCI call",
        "not decoded",
        "model, messages and tokens",
        read_request=codecs.read_oci_request,
        read_reply=codecs.read_oci_reply,
        remains="all",
    ),
    Difference(
        "0.8",
        (*SPANS, "ATOF"),
        "the `tool_call_id` of `relay_compat.tools.execute`",
        "lost",
        "`nemo_relay.tool_call_id`, `tool_call.id`, `gen_ai.tool.call.id`",
        rewrite={"tool": restore_tool_call_id},
    ),
    Difference("0.8", ("ATIF",), "the id of a Responses tool call", "its item's `id`", "its `call_id`"),
)
