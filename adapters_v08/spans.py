"""What the 0.8 line changed inside Relay's outputs."""

from relay_compat._plan.differences import SPANS, Difference

DIFFERENCES = (
    Difference(
        "0.8",
        "numeric-cost",
        (*SPANS, "ATOF", "ATIF"),
        "a reply with a number as its `usage.cost`",
        "not decoded: no cost, and in part no reply or tokens",
        "decoded",
        adds_content={"gen_ai": "replies that have a cost"},
    ),
    Difference(
        "0.8",
        "gemini",
        (*SPANS, "ATIF"),
        "a Gemini call",
        "not decoded",
        "model, messages and tokens",
        adds_content={"gen_ai": "Gemini's prompts and replies"},
    ),
    Difference("0.8", "oci", SPANS, "an OCI call", "not decoded", "model, messages and tokens", remains="all"),
    Difference(
        "0.8",
        "unpriced-tokens",
        ("full", "openinference", "ATOF", "ATIF"),
        "the estimated cost of a call whose cached tokens have no rate",
        "that of the other tokens",
        "none",
        needs_events=True,
        needs_pricing=True,
        remains="the costs in `nemo_relay.llm.optimization.*`",
    ),
    Difference(
        "0.8",
        "manual-cost",
        ("ATOF",),
        "the estimated cost in the event of a manual `llm.call_end`",
        "absent",
        "present",
    ),
    Difference(
        "0.8",
        "tool-call-id",
        (*SPANS, "ATOF", "ATIF"),
        "the `tool_call_id` of `relay_compat.tools.execute`",
        "lost",
        "`nemo_relay.tool_call_id`, `tool_call.id`, `gen_ai.tool.call.id`",
    ),
    Difference(
        "0.8", "responses-call-id", ("ATIF",), "the id of a Responses tool call", "its item's `id`", "its `call_id`"
    ),
    Difference(
        "0.8.2",
        "overlapping-calls",
        ("ATIF",),
        "the steps of LLM calls that overlap",
        "the first has no `extra`; requests and `reasoning_effort` are mixed up",
        "each has its own",
    ),
)
