"""What the 0.7 line changed inside Relay's outputs."""

from adapters_v07.spans import failures, llm
from adapters_v07.spans.propagation import remote_roots as remote_roots
from relay_compat._prepare.differences import SPANS, Difference

MarkSpans = None  # its own subscribers make them

DIFFERENCES = (
    Difference(
        "0.7",
        ("full", "openinference"),
        "`nemo_relay.model_name`, `llm.model_name`",
        "the model asked for",
        "the model that answered",
        rewrite={"llm": llm.name_answering_model},
        remains="a model that only an annotation names",
    ),
    Difference(
        "0.7",
        ("openinference",),
        "the system prompt",
        "`llm.system`",
        "the first of `llm.input_messages`",
        rewrite={"llm": llm.move_system_prompt},
        needs_events=True,
    ),
    Difference(
        "0.7",
        ("full", "openinference", "ATOF", "ATIF"),
        "a failure",
        "status and text",
        "also `error.type`, `exception.type` and an `exception` event",
        rewrite={"failed": failures.add_types},
        gives_error_types=True,
    ),
    Difference(
        "0.7",
        (*SPANS, "ATOF"),
        "cancellation",
        "a call has no end or span, and a scope no status",
        "both fail",
        remains="all: no event tells of it",
    ),
    Difference(
        "0.7",
        SPANS,
        "the end time of a manual `llm.call_end` without `timestamp`",
        "when it is called",
        "when subscribers have caught up",
        remains="all",
    ),
    Difference("0.7", ("ATIF",), "the turn that hands in tool results", "a `user` step", "part of the `agent` step"),
    Difference(
        "0.7.1",
        ("gen_ai",),
        "`gen_ai.input.messages`, `.output.messages`, `.system_instructions`",
        "absent",
        "present",
        needs_events=True,
        adds_content={"gen_ai": "prompts and replies"},
    ),
    Difference(
        "0.7.1", ("gen_ai",), "`gen_ai.response.finish_reasons`", "`tool_calls`", "`tool_call`", needs_events=True
    ),
    Difference("0.7.1", ("gen_ai",), "function and other plain scopes", "no span", "a bare span", needs_events=True),
    Difference(
        "0.7.3",
        ("openinference", "gen_ai", "ATIF"),
        "Anthropic input tokens, and totals",
        "without cache reads and writes",
        "with them",
        rewrite={"llm": llm.count_cached_tokens},
        needs_events=True,
    ),
    Difference(
        "0.7.3",
        ("openinference",),
        "tool results in `llm.input_messages`",
        "no call id; no content for Anthropic and Responses",
        "role `tool`, with id and content",
        rewrite={"llm": llm.restate_tool_results},
        needs_events=True,
        adds_content={"openinference": "the tool results in prompts"},
    ),
)
