"""What the 0.8 line changed inside Relay's outputs."""

from relay_compat._plan.differences import SPANS, Difference

DIFFERENCES = (
    Difference(
        "0.8",
        "numeric-cost",
        (*SPANS, "ATOF"),
        "a reply with a number as its `usage.cost`",
        "not decoded: no cost, and in part no reply or tokens",
        "decoded",
        adds_content={"gen_ai": "replies that have a cost"},
    ),
    Difference(
        "0.8",
        "gemini",
        SPANS,
        "a Gemini call",
        "not decoded",
        "model, messages and tokens",
        adds_content={"gen_ai": "Gemini's prompts and replies"},
        remains="a cost that `pricing` would estimate",
    ),
    Difference("0.8", "oci", SPANS, "an OCI call", "not decoded", "model, messages and tokens", remains="all"),
    Difference(
        "0.8",
        "tool-call-id",
        (*SPANS, "ATOF"),
        "the `tool_call_id` of `relay_compat.tools.execute`",
        "lost",
        "`nemo_relay.tool_call_id`, `tool_call.id`, `gen_ai.tool.call.id`",
    ),
    Difference(
        "0.8", "responses-call-id", ("ATIF",), "the id of a Responses tool call", "its item's `id`", "its `call_id`"
    ),
)
