"""What a failed scope says of its failure. On 0.6, the types are only inside the status text."""

import re

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._spans.decoding import Reply
from relay_compat._spans.values import Attributes, encode_attributes

STATUS, DESCRIPTION = "otel.status_code", "otel.status_description"  # in a scope's metadata
ERROR_TYPE, EXCEPTION_TYPE = TYPES = ("error.type", "exception.type")
CALLS = ("tool", "llm")  # the categories that Relay runs a callback in
# What a managed call says when its callback raises. A result that isn't JSON reads alike, but nothing was raised.
CALL_FAILURE = re.compile(r"internal error: (?:(?:[\w<>]+\.)*(\w+): (?!Failed to convert to JSON))?")
_COLLECTOR_FAILURE = re.compile(r"(?<=^internal error: )Python collector error: ")
# 0.6 ends a cancelled call only because we have its callback raise an exception of this name.
_CANCELLATION = "RelayCallCancelled: "
_CANCELLED = {"tool": "tool execution cancelled", "llm": "LLM execution cancelled"}
_DROPPED_STREAM = "stream dropped before clean completion"
_FINISH_REASONS = ("complete", "length", "tool_use", "content_filter")


def plain_description(category: str, description: str) -> str:
    """Words a status text of 0.6 as later lines do."""
    if category in CALLS and _CANCELLATION in description:
        return _CANCELLED[category]
    return _COLLECTOR_FAILURE.sub("", description)


def described_types(category: str, description: str) -> Attributes:
    """Reads the error and exception types out of a managed call's status text."""
    failure = CALL_FAILURE.match(description)
    if not failure or category not in CALLS:
        return {}
    if failure[1]:
        return {ERROR_TYPE: "internal_error", EXCEPTION_TYPE: failure[1]}
    return {ERROR_TYPE: "internal_error"}


def settled_types(own: Attributes, of_children: Attributes) -> Attributes:
    """Completes a failed scope's types: those that it doesn't name come from its first failed child."""
    return {ERROR_TYPE: "_OTHER", **of_children, **own}


def is_finished_stream(description: object, annotated: Reply | None) -> bool:
    """Tells whether a stream failed only because its reader stopped at the last chunk, by what its codec found."""
    if description != _DROPPED_STREAM or annotated is None or annotated.finish_reason not in _FINISH_REASONS:
        return False
    return "total_tokens" in annotated.usage or {"prompt_tokens", "completion_tokens"} <= annotated.usage.keys()


def add_exception_event(span: Span, types: Attributes, time: int) -> None:
    if EXCEPTION_TYPE not in types:
        return
    if span.dropped_events_count:  # the span is at its limit
        span.dropped_events_count += 1
    else:
        event = span.events.add(name="exception", time_unix_nano=time)
        encode_attributes(event, {EXCEPTION_TYPE: types[EXCEPTION_TYPE]})
