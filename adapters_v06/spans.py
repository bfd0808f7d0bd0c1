"""Makes spans of Relay's events, with the ids and times that its native exporters give them."""

from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.trace import Span, SpanKind
from pydantic_core import to_json

from adapters_v06.tracing import PrivateTracer

MOST_OPEN_SCOPES = 16_384
_MOST_ENDED_SCOPES = 4096  # as in Relay: a later child of one of these still joins its trace
_SPAN_ID_MASK = 2**64 - 1

Attributes = dict[str, Any]


class Sink(Protocol):
    def put(self, span: trace_pb2.Span) -> None: ...

    def drop(self, cause: str) -> None: ...


class Trace(NamedTuple):
    id: int
    stack: str | None  # the parent of its first scope, which is the root of a scope stack


class Scope(NamedTuple):
    trace: Trace
    span: Span
    attributes: Attributes
    notes: Attributes  # whatever a projection keeps until the end


class Scopes:
    """The scopes that are open or ended lately, in bounded memory."""

    def __init__(self, put: Callable[[trace_pb2.Span], None], drop: Callable[[str], None]) -> None:
        self.open: OrderedDict[str, Scope] = OrderedDict()
        self._ended: OrderedDict[str, Trace] = OrderedDict()
        self._drop = drop
        self._tracer = PrivateTracer(put)

    def place(self, event: Any, kind: SpanKind = SpanKind.INTERNAL) -> Scope:
        """A span that starts with the event, under its parent if that is known."""
        own_id, parent = _number(event.uuid), event.parent_uuid
        if parent in self.open:
            self.open.move_to_end(parent)  # still at work, so the last to be given up
            known: Trace | None = self.open[parent].trace
        else:
            known = self._ended.get(parent)
        trace = known or Trace(own_id, parent)
        ids = (trace.id, own_id & _SPAN_ID_MASK, _number(parent) & _SPAN_ID_MASK if known else None)
        return Scope(trace, self._tracer.start(event.name, kind, ids, nanoseconds(event.timestamp)), {}, {})

    def start(self, event: Any, kind: SpanKind = SpanKind.INTERNAL) -> Scope:
        scope = self.open[event.uuid] = self.place(event, kind)
        if len(self.open) > MOST_OPEN_SCOPES:
            self.open.popitem(last=False)
            self._drop(f"more than {MOST_OPEN_SCOPES} scopes were open at once")
        return scope

    def end(self, event: Any) -> Scope | None:
        """None for a scope whose start wasn't seen, or was given up. It is the caller's to `send`."""
        uuid = event.uuid
        if scope := self.open.pop(uuid, None):
            self._ended[uuid] = scope.trace
            if len(self._ended) > _MOST_ENDED_SCOPES:
                self._ended.popitem(last=False)
        return scope

    def send(self, scope: Scope, event: Any) -> None:
        """Ends its span with the event."""
        self._tracer.end(scope.span, scope.attributes, nanoseconds(event.timestamp))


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


def _number(uuid: str) -> int:
    return int(uuid.replace("-", ""), 16)


DIFFERENCES = ()
