"""What a failed scope says of its failure. On 0.6, the types are only inside the status text."""

import re

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._spans.values import Attributes, encode_attributes

ERROR_TYPE, EXCEPTION_TYPE = TYPES = ("error.type", "exception.type")
CALLS = ("tool", "llm")  # the categories that Relay runs a callback in
# What a managed call says when its callback raises. A result that isn't JSON reads alike, but nothing was raised.
CALL_FAILURE = re.compile(r"internal error: (?:(?:[\w<>]+\.)*(\w+): (?!Failed to convert to JSON))?")
_COLLECTOR_FAILURE = re.compile(r"(?<=^internal error: )Python collector error: ")


def plain_description(description: str) -> str:
    """Words a status text as later lines do. Only 0.6 says that it was a stream's collector that raised."""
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


def add_exception_event(span: Span, types: Attributes, time: int) -> None:
    if EXCEPTION_TYPE in types:
        event = span.events.add(name="exception", time_unix_nano=time)
        encode_attributes(event, {EXCEPTION_TYPE: types[EXCEPTION_TYPE]})
