"""Values as Relay spells them in spans."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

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
