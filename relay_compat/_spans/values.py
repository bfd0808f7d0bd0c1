"""Values as Relay spells them in spans, and the attributes of a span, a span event or a resource by name."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic_core import from_json, to_json

Attributes = dict[str, Any]
Json = dict[str, Any]

_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def encode_attributes(holder: Any, attributes: Mapping[str, Any]) -> None:
    """Values are scalars or lists of them; None is left out."""
    add = holder.attributes.add
    for key, value in attributes.items():
        if type(value) is str:
            add(key=key).value.string_value = value
        elif value is not None:
            encode_value(add(key=key).value, value)


def encode_value(encoded: Any, value: Any) -> None:
    if type(value) is not list:
        setattr(encoded, _VALUE_FIELDS[type(value)], value)
        return
    encoded.array_value.Clear()  # which also makes it an array, if an empty one
    for item in value:
        encode_value(encoded.array_value.values.add(), item)


def integer(value: Any) -> int | None:
    """JSON has larger ones than OTLP."""
    return value if type(value) is int and value < 2**63 else None


def text(value: Any) -> str | None:
    """None unless it is text with something in it."""
    return value if type(value) is str and value.strip() else None


def table(value: Any) -> Json:
    """Empty unless it is one."""
    return value if type(value) is dict else {}


def json_text(value: Any) -> str:
    """Spelled as Relay spells it, provided that keys are in order, as they are in all that Relay hands out."""
    return to_json(value, inf_nan_mode="null").decode()


def parsed(maybe_json: str) -> Any:
    """With its keys in order; or the text itself, since models and tools don't always write JSON."""
    try:
        return in_order(from_json(maybe_json, allow_inf_nan=False))
    except ValueError:
        return maybe_json


def in_order(value: Any) -> Any:
    if type(value) is dict:
        return {key: in_order(value[key]) for key in sorted(value)}
    return [*map(in_order, value)] if type(value) is list else value


def nanoseconds(timestamp: str) -> int:
    """Of RFC 3339 text in UTC. A datetime alone would cut it to microseconds."""
    whole, _, fraction = timestamp.removesuffix("+00:00").partition(".")
    return max(_seconds(whole) * 10**9 + int(fraction.ljust(9, "0")), 0)


@lru_cache(maxsize=16)
def _seconds(whole: str) -> int:
    return int(datetime.fromisoformat(f"{whole}Z").timestamp())


def uuid_bytes(uuid: str) -> bytes:
    """A trace's id is all of its first scope's; a span's id is the second half of its own."""
    return bytes.fromhex(uuid.replace("-", ""))


class Editable:
    """Relay repeats some keys, and the last one counts."""

    __slots__ = ("_pairs", "proto")

    def __init__(self, proto: Any) -> None:
        self.proto = proto
        self._pairs = {pair.key: pair for pair in proto.attributes}

    def __contains__(self, key: str) -> bool:
        return key in self._pairs

    def __iter__(self) -> Iterator[str]:
        return iter(self._pairs)

    def text(self, key: str) -> str:
        """Empty where it is missing, or isn't text."""
        return self._pairs[key].value.string_value if key in self._pairs else ""

    def number(self, key: str) -> int:
        return self._pairs[key].value.int_value if key in self._pairs else 0

    def encoded(self, key: str) -> Any:
        return self._pairs[key].value

    def set(self, key: str, value: Any) -> None:
        if key not in self._pairs:
            self._pairs[key] = self.proto.attributes.add(key=key)
        encode_value(self._pairs[key].value, value)

    def update(self, attributes: Mapping[str, Any]) -> None:
        """None is left out."""
        for key, value in attributes.items():
            if value is not None:
                self.set(key, value)

    def remove(self, *keys: str) -> None:
        if gone := {key for key in keys if self._pairs.pop(key, None) is not None}:
            pairs = self.proto.attributes
            for index in reversed([index for index, pair in enumerate(pairs) if pair.key in gone]):
                del pairs[index]


def spans_in(request: Any) -> Iterator[Any]:
    for sender in request.resource_spans:
        for scope in sender.scope_spans:
            yield from scope.spans


ERROR_TYPE, EXCEPTION_TYPE = TYPES = ("error.type", "exception.type")
CALLS = ("tool", "llm")  # the categories that Relay runs a callback in
# What a managed call says when its callback raises. A result that isn't JSON reads alike, but nothing was raised.
CALL_FAILURE = re.compile(r"internal error: (?:(?:[\w<>]+\.)*(\w+): (?!Failed to convert to JSON))?")
_COLLECTOR_FAILURE = re.compile(r"(?<=^internal error: )Python collector error: ")


def plain_description(description: str) -> str:
    """Only 0.6 says that it was a stream's collector that raised."""
    return _COLLECTOR_FAILURE.sub("", description)


def described_types(category: str, description: str) -> Attributes:
    failure = CALL_FAILURE.match(description)
    if not failure or category not in CALLS:
        return {}
    if failure[1]:
        return {ERROR_TYPE: "internal_error", EXCEPTION_TYPE: failure[1]}
    return {ERROR_TYPE: "internal_error"}


def settled_types(own: Attributes, of_children: Attributes) -> Attributes:
    """A failed scope that names no types of its own takes those of its first failed child."""
    return {ERROR_TYPE: "_OTHER", **of_children, **own}


def add_exception_event(span: Span, types: Attributes, time: int) -> None:
    if EXCEPTION_TYPE in types:
        event = span.events.add(name="exception", time_unix_nano=time)
        encode_attributes(event, {EXCEPTION_TYPE: types[EXCEPTION_TYPE]})
