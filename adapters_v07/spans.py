"""What the 0.7 line changed inside Relay's outputs."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from itertools import count
from typing import Any

from relay_compat._plan.differences import SPANS, Difference
from relay_compat._spans import openinference, rewriting, values
from relay_compat._spans.decoding import relay
from relay_compat._spans.openinference import COMPLETION_TOKENS, INPUTS, PROMPT_TOKENS, TOTAL_TOKENS
from relay_compat._spans.rewriting import REPLY, Finished

# Gives a failed span the types that 0.7 records, as far as 0.6's status text tells them.


def add_types(span: Finished) -> None:
    proto, rewriter = span.proto, span.rewriter
    rewriting.set_description(span, values.plain_description(proto.status.message))
    own = values.described_types(span.category, proto.status.message)
    own |= {key: given for key in values.TYPES if (given := rewriting.at_end(span, key))}
    rewriting.update_at_end(span, own)
    types = values.settled_types(own, rewriter.child_failures.pop(proto.span_id, {}))
    if span.projection == "full":
        span.set(values.ERROR_TYPE, types[values.ERROR_TYPE])
    values.add_exception_event(proto, types, proto.end_time_unix_nano)
    rewriter.note_failure(proto.parent_span_id, types)


# Gives an LLM call's span what 0.7 changed in it.


_SYSTEM = "llm.system"
_OTHER_SHAPES = ("choices", "output", "candidates")  # a key of each reply that counts cached tokens as input
ANTHROPIC_NAMES = ("anthropic", "claude")


def name_answering_model(span: Finished) -> None:
    if model := span.text(f"{REPLY}model"):
        span.set(openinference.MODEL_KEYS[span.projection], model)


def move_system_prompt(span: Finished) -> None:
    if _SYSTEM not in span:
        return
    first = span.text(f"{INPUTS}0.message.role"), span.text(f"{INPUTS}0.message.content")
    if first != ("system", span.text(_SYSTEM).strip()):
        openinference.restate_messages(span)
    span.remove(_SYSTEM)


def restate_tool_results(span: Finished) -> None:
    """Anthropic's are in a message of the user's, which shows no content."""
    for index in count():
        role = span.text(f"{INPUTS}{index}.message.role")
        if not role:
            return
        if role == "tool" or (role == "user" and f"{INPUTS}{index}.message.content" not in span):
            openinference.restate_messages(span)
            return


def count_cached_tokens(span: Finished) -> None:
    if PROMPT_TOKENS not in span or not _counts_cache_apart(span):
        return
    prompt = span.number(PROMPT_TOKENS) + span.number(openinference.CACHE_READ) + span.number(openinference.CACHE_WRITE)
    span.set(PROMPT_TOKENS, prompt)
    if COMPLETION_TOKENS in span:
        span.set(TOTAL_TOKENS, prompt + span.number(COMPLETION_TOKENS))


def _counts_cache_apart(span: Finished) -> bool:
    if span.text(f"{REPLY}type") == "message":
        return True
    return span.proto.name.lower().startswith(ANTHROPIC_NAMES) and not any(REPLY + key in span for key in _OTHER_SHAPES)


# The contexts that the program takes over from other processes. Before 0.9, its events don't name their roots.


_MOST_KEPT = 4096


@cache
def remote_roots() -> Mapping[str, str]:
    """From now on, the root of each such context, by its parent.

    It is the native call inside `create_scope_stack_from_propagation` that is wrapped, since a program may have
    imported the public name already.
    """
    roots: OrderedDict[str, str] = OrderedDict()
    create = relay()._create_scope_stack_from_propagation

    def noting(context: Any) -> Any:
        stack = create(context)
        if context.root_uuid:
            roots[context.parent_uuid] = context.root_uuid
            if len(roots) > _MOST_KEPT:
                roots.popitem(last=False)
        return stack

    relay()._create_scope_stack_from_propagation = noting
    return roots


DIFFERENCES = (
    Difference(
        "0.7",
        ("full", "openinference"),
        "`nemo_relay.model_name`, `llm.model_name`",
        "the model asked for",
        "the model that answered",
        rewrite={"llm": name_answering_model},
        remains="a model that only an annotation names",
    ),
    Difference(
        "0.7",
        ("openinference",),
        "the system prompt",
        "`llm.system`",
        "the first of `llm.input_messages`",
        rewrite={"llm": move_system_prompt},
        needs_events=True,
    ),
    Difference(
        "0.7",
        ("full", "openinference", "ATOF", "ATIF"),
        "a failure",
        "status and text",
        "also `error.type`, `exception.type` and an `exception` event",
        rewrite={"failed": add_types},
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
        rewrite={"llm": count_cached_tokens},
        needs_events=True,
    ),
    Difference(
        "0.7.3",
        ("openinference",),
        "tool results in `llm.input_messages`",
        "no call id; no content for Anthropic and Responses",
        "role `tool`, with id and content",
        rewrite={"llm": restate_tool_results},
        needs_events=True,
        adds_content={"openinference": "the tool results in prompts"},
    ),
)
