"""What the 0.8 line changed inside Relay's outputs."""

from adapters_v07.spans import MarkSpans as MarkSpans
from adapters_v07.spans import remote_roots as remote_roots
from adapters_v08.spans import cost, gemini, oci, rewrites
from relay_compat._prepare.differences import SPANS, Difference

DIFFERENCES = (
    Difference(
        "0.8",
        (*SPANS, "ATOF"),
        "a reply with a number as its `usage.cost`",
        "not decoded: no cost, and in part no reply or tokens",
        "decoded",
        rewrite={"llm": rewrites.decode_priced_reply},
        read_reply=cost.read_reply,
        adds_content={"gen_ai": "replies that have a cost"},
    ),
    Difference(
        "0.8",
        SPANS,
        "a Gemini call",
        "not decoded",
        "model, messages and tokens",
        rewrite={"llm": rewrites.decode_gemini},
        read_request=gemini.read_request,
        read_reply=gemini.read_reply,
        adds_content={"gen_ai": "Gemini's prompts and replies"},
        remains="a cost that `pricing` would estimate",
    ),
    Difference(
        "0.8",
        SPANS,
        "an OCI call",
        "not decoded",
        "model, messages and tokens",
        read_request=oci.read_request,
        read_reply=oci.read_reply,
        remains="all",
    ),
    Difference(
        "0.8",
        (*SPANS, "ATOF"),
        "the `tool_call_id` of `relay_compat.tools.execute`",
        "lost",
        "`nemo_relay.tool_call_id`, `tool_call.id`, `gen_ai.tool.call.id`",
        rewrite={"tool": rewrites.restore_tool_call_id},
    ),
    Difference("0.8", ("ATIF",), "the id of a Responses tool call", "its item's `id`", "its `call_id`"),
)
