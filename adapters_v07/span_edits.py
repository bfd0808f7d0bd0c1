"""Gives older spans what the 0.7 line changed in them, and lists the edit of each of its rows."""

from itertools import count

from openinference.semconv.trace import SpanAttributes

from adapters_v07 import trajectories
from relay_compat._spans import failures, openinference
from relay_compat._spans.decoding import ANTHROPIC_NAMES
from relay_compat._spans.edits import Edit
from relay_compat._spans.openinference import COMPLETION_TOKENS, CONTENT, PROMPT_TOKENS, ROLE, TOTAL_TOKENS, input_key
from relay_compat._spans.rewriting import REPLY, EditableSpan

_OTHER_SHAPES = ("choices", "output", "candidates")  # a key of each reply that counts cached tokens as input


def add_types(span: EditableSpan) -> None:
    """Gives a failed span the types that 0.7 records, as far as 0.6's status text tells them."""
    proto, rewriter = span.proto, span.rewriter
    span.set_description(failures.plain_description(span.category, proto.status.message))
    own = failures.described_types(span.category, proto.status.message)
    own |= {key: given for key in failures.TYPES if (given := span.metadata(key))}
    span.update_metadata(own)
    types = failures.settled_types(own, rewriter.child_failures.pop(proto.span_id, {}))
    if span.projection == "full":
        span.set(failures.ERROR_TYPE, types[failures.ERROR_TYPE])
    failures.add_exception_event(proto, types, proto.end_time_unix_nano)
    rewriter.note_failure(proto.parent_span_id, types)


def pass_finished_stream(span: EditableSpan) -> None:
    """Takes the failure off a stream whose reader stopped at the last chunk."""
    status = span.proto.status
    if not (status.message and failures.is_finished_stream(status.message, span.annotated_reply())):
        return
    status.Clear()
    status.code = status.STATUS_CODE_OK
    span.remove(failures.ERROR_TYPE)
    span.remove_metadata(failures.DESCRIPTION)
    span.update_metadata({failures.STATUS: "OK"})


def name_answering_model(span: EditableSpan) -> None:
    annotation = span.events.end and span.events.end.annotated_response
    if model := (annotation and annotation.model) or span.text(f"{REPLY}model"):
        span.set(openinference.MODEL_KEYS[span.projection], model)


def move_system_prompt(span: EditableSpan) -> None:
    if SpanAttributes.LLM_SYSTEM not in span:
        return
    first = span.text(input_key(0, ROLE)), span.text(input_key(0, CONTENT))
    if first != ("system", span.text(SpanAttributes.LLM_SYSTEM).strip()):
        openinference.restate_messages(span)
    span.remove(SpanAttributes.LLM_SYSTEM)


def restate_tool_results(span: EditableSpan) -> None:
    """Writes the input messages afresh if any is a tool's result. Anthropic's are a user's that shows no content."""
    for index in count():
        role = span.text(input_key(index, ROLE))
        if not role:
            return
        if role == "tool" or (role == "user" and input_key(index, CONTENT) not in span):
            openinference.restate_messages(span)
            return


def count_cached_tokens(span: EditableSpan) -> None:
    if PROMPT_TOKENS not in span or not _counts_cache_apart(span):
        return
    prompt = span.number(PROMPT_TOKENS) + span.number(openinference.CACHE_READ) + span.number(openinference.CACHE_WRITE)
    span.set(PROMPT_TOKENS, prompt)
    if COMPLETION_TOKENS in span:
        span.set(TOTAL_TOKENS, prompt + span.number(COMPLETION_TOKENS))


def _counts_cache_apart(span: EditableSpan) -> bool:
    if span.text(f"{REPLY}type") == "message":
        return True
    return span.proto.name.lower().startswith(ANTHROPIC_NAMES) and not any(REPLY + key in span for key in _OTHER_SHAPES)


EDITS = {
    "answering-model": Edit(rewrite={"llm": name_answering_model}, mend=trajectories.name_answering_model),
    "system-prompt": Edit(rewrite={"llm": move_system_prompt}),
    "error-types": Edit(rewrite={"failed": add_types}, mend=trajectories.add_types),
    "tool-result-turns": Edit(mend=trajectories.fold_continuations),
    "finished-stream": Edit(rewrite={"llm": pass_finished_stream}, mend=trajectories.pass_finished_streams),
    "cached-tokens": Edit(rewrite={"llm": count_cached_tokens}, mend=trajectories.count_tokens),
    "tool-results": Edit(rewrite={"llm": restate_tool_results}),
}
