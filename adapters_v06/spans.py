"""Makes OTLP spans of Relay's events, with the ids, times and sampling that its native exporters give them."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic_core import to_json

MOST_OPEN_SCOPES = 16_384
_MOST_ENDED_SCOPES = 4096  # as in Relay: a later child of one of these still joins its trace
_SAMPLED_WITH_LOCAL_PARENT = 0x101
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}

Attributes = dict[str, Any]


class Sink(Protocol):
    def put(self, span: Span) -> None: ...

    def drop(self, cause: str) -> None: ...


class Trace(NamedTuple):
    id: bytes
    sampled: bool
    stack: str | None  # the parent of its first scope, which is the root of a scope stack


class Scope(NamedTuple):
    trace: Trace
    span: Span
    notes: Attributes  # whatever a projection keeps until the end


class Scopes:
    """The scopes that are open or ended lately, in bounded memory."""

    def __init__(self, drop: Callable[[str], None]) -> None:
        self.open: OrderedDict[str, Scope] = OrderedDict()
        self._ended: OrderedDict[str, Trace] = OrderedDict()
        self._drop = drop
        self._ratio = _sampling_ratio()

    def place(self, event: Any) -> Scope:
        """A span that starts with the event, under its parent if that is known."""
        own_id, parent = _uuid_bytes(event.uuid), event.parent_uuid
        if parent in self.open:
            self.open.move_to_end(parent)  # still at work, so the last to be given up
            known: Trace | None = self.open[parent].trace
        else:
            known = self._ended.get(parent)
        trace = known or Trace(own_id, int.from_bytes(own_id[8:]) < self._ratio * 2**64, parent)
        span = Span(
            trace_id=trace.id,
            span_id=own_id[8:],
            parent_span_id=_uuid_bytes(parent)[8:] if known else b"",
            start_time_unix_nano=nanoseconds(event.timestamp),
            kind=Span.SPAN_KIND_INTERNAL,
            flags=_SAMPLED_WITH_LOCAL_PARENT,
        )
        return Scope(trace, span, {})

    def start(self, event: Any) -> Scope:
        scope = self.open[event.uuid] = self.place(event)
        if len(self.open) > MOST_OPEN_SCOPES:
            self.open.popitem(last=False)
            self._drop(f"more than {MOST_OPEN_SCOPES} scopes were open at once")
        return scope

    def end(self, event: Any) -> Scope | None:
        """None for a scope whose start wasn't seen, or was given up."""
        uuid = event.uuid
        if scope := self.open.pop(uuid, None):
            scope.span.end_time_unix_nano = nanoseconds(event.timestamp)
            self._ended[uuid] = scope.trace
            if len(self._ended) > _MOST_ENDED_SCOPES:
                self._ended.popitem(last=False)
        return scope


def set_attributes(holder: Any, attributes: Mapping[str, Any]) -> None:
    """Values are scalars or lists of text; None is left out."""
    add = holder.attributes.add
    for key, value in attributes.items():
        if type(value) is list:
            add(key=key, value={"array_value": {"values": [{"string_value": item} for item in value]}})
        elif value is not None:
            setattr(add(key=key).value, _VALUE_FIELDS[type(value)], value)


def json_text(value: Any) -> str:
    """Spelled as Relay spells it, provided that keys are in order, as they are in all that Relay hands out."""
    return to_json(value, inf_nan_mode="null").decode()


def nanoseconds(timestamp: str) -> int:
    """Of RFC 3339 text in UTC. A datetime alone would cut it to microseconds."""
    whole, _, fraction = timestamp.removesuffix("+00:00").partition(".")
    return max(_seconds(whole) * 10**9 + int(fraction.ljust(9, "0")), 0)


@lru_cache(maxsize=16)
def _seconds(whole: str) -> int:
    return int(datetime.fromisoformat(f"{whole}Z").timestamp())


def _uuid_bytes(uuid: str) -> bytes:
    return bytes.fromhex(uuid.replace("-", ""))


def _sampling_ratio() -> float:
    """Every parent is local and shares its trace id, so a parent-based sampler decides as its plain form does."""
    sampler = os.environ.get("OTEL_TRACES_SAMPLER", "").removeprefix("parentbased_")
    try:
        return float(os.environ["OTEL_TRACES_SAMPLER_ARG"] if sampler == "traceidratio" else sampler != "always_off")
    except (KeyError, ValueError):
        return 1.0
