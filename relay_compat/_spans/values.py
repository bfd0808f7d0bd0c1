"""Values as Relay spells them in spans, and the attributes of a span, a span event or a resource by name."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

Attributes = dict[str, Any]
Json = dict[str, Any]

_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def encode_attributes(holder: Any, attributes: Mapping[str, Any]) -> None:
    """Adds attributes, whose values are scalars or lists of them. None is left out."""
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


def decode_attributes(pairs: Iterable[Any]) -> Attributes:
    """Gives attributes as plain values. Relay repeats some keys, and the last one counts."""
    return {pair.key: decode_value(pair.value) for pair in pairs}


def decode_value(encoded: Any) -> Any:
    kind = encoded.WhichOneof("value")
    if kind == "array_value":
        return [decode_value(item) for item in encoded.array_value.values]
    return decode_attributes(encoded.kvlist_value.values) if kind == "kvlist_value" else kind and getattr(encoded, kind)


def integer(value: Any) -> int | None:
    """Gives the value if it is an integer that OTLP can hold, or else None."""
    return value if type(value) is int and value < 2**63 else None


def text(value: Any) -> str | None:
    """Gives the value if it is text that isn't blank, or else None."""
    return value if type(value) is str and value.strip() else None


def table(value: Any) -> Json:
    """Gives the value if it is a JSON object, or else an empty one."""
    return value if type(value) is dict else {}


def json_text(value: Any) -> str:
    """Encodes JSON as Relay does, provided that keys are sorted, as they are in all that Relay hands out."""
    return to_json(value, inf_nan_mode="null").decode()


def parsed(maybe_json: str) -> Any:
    """Decodes JSON and sorts its keys. Other text is given back, since models and tools don't always write JSON."""
    try:
        return in_order(from_json(maybe_json, allow_inf_nan=False))
    except ValueError:
        return maybe_json


def in_order(value: Any) -> Any:
    if type(value) is dict:
        return {key: in_order(value[key]) for key in sorted(value)}
    return [*map(in_order, value)] if type(value) is list else value


def nanoseconds(timestamp: str) -> int:
    """Reads an RFC 3339 time in UTC. A datetime alone would cut it to microseconds."""
    whole, _, fraction = timestamp.removesuffix("+00:00").partition(".")
    return max(_seconds(whole) * 10**9 + int(fraction.ljust(9, "0")), 0)


@lru_cache(maxsize=16)
def _seconds(whole: str) -> int:
    return int(datetime.fromisoformat(f"{whole}Z").timestamp())


def uuid_bytes(uuid: str) -> bytes:
    """Gives a uuid's bytes: all of them are the id of a trace that it begins, and the last eight its span's."""
    return bytes.fromhex(uuid.replace("-", ""))


class Editable:
    """Reads and changes attributes by name. Relay repeats some keys, and the last one counts."""

    __slots__ = ("_pairs", "proto")

    def __init__(self, proto: Any) -> None:
        self.proto = proto
        self._pairs = {pair.key: pair for pair in proto.attributes}

    def __contains__(self, key: str) -> bool:
        return key in self._pairs

    def __iter__(self) -> Iterator[str]:
        return iter(self._pairs)

    def text(self, key: str) -> str:
        """Gives an attribute's text, which is empty if it is missing or of another type."""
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
        """Sets each attribute whose value isn't None."""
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


def with_subagents(trajectory: Json) -> Iterator[Json]:
    """Yields an ATIF trajectory, and then those of its subagents at any depth."""
    yield trajectory
    for subagent in trajectory.get("subagent_trajectories") or ():
        yield from with_subagents(subagent)
