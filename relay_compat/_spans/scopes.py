"""Follows Relay's scopes, and gives their spans the ids and times that its own exporters do."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from relay_compat._spans.values import Attributes, encode_attributes, nanoseconds, uuid_bytes

MOST_OPEN_SCOPES = 16_384
_MOST_ENDED_SCOPES = 4096  # as in Relay: a later child of one of these still joins its trace
_SAMPLED_WITH_LOCAL_PARENT = 0x101


class Sink(Protocol):
    """Where a projection puts its spans."""

    drop: Callable[[str], None]  # counts a lost span, given the cause

    def put(self, span: Span) -> None: ...


class Trace(NamedTuple):
    id: bytes
    stack: str | None  # the parent of its first scope, which is the root of a scope stack
    resource: Attributes  # what its spans add to the destination's resource


@dataclass(slots=True, eq=False, repr=False)
class Scope:
    trace: Trace
    span: Span
    is_first: bool  # of its trace, in this process
    attributes: Attributes = field(default_factory=dict)
    notes: Attributes = field(default_factory=dict)  # whatever a projection keeps until the end

    def finish(self, event: Any) -> Span:
        self.span.end_time_unix_nano = nanoseconds(event.timestamp)
        encode_attributes(self.span, self.attributes)
        return self.span


class Scopes:
    """The scopes that are open or ended lately, in bounded memory.

    `remote_roots` has the root of each parent that is in another process, by that parent's uuid.
    """

    def __init__(self, drop: Callable[[str], None], remote_roots: Mapping[str, str] = {}) -> None:
        self.open: OrderedDict[str, Scope] = OrderedDict()
        self._ended: OrderedDict[str, Trace] = OrderedDict()
        self._drop, self._remote_roots = drop, remote_roots

    def place(self, event: Any) -> Scope:
        """Makes a span that starts with the event, under its parent if that is known."""
        own_id, parent = uuid_bytes(event.uuid), event.parent_uuid
        span = Span(
            span_id=own_id[8:],
            name=event.name,
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=nanoseconds(event.timestamp),
            flags=_SAMPLED_WITH_LOCAL_PARENT,
            status=Status(),
        )
        known = self._trace_of(parent)
        remote_root = None if known else self._remote_roots.get(parent)
        trace = known or Trace(uuid_bytes(remote_root) if remote_root else own_id, parent, {})
        span.trace_id = trace.id
        if known or remote_root:
            span.parent_span_id = uuid_bytes(parent)[8:]
        return Scope(trace, span, is_first=not known)

    def start(self, event: Any) -> Scope:
        scope = self.open[event.uuid] = self.place(event)
        if len(self.open) > MOST_OPEN_SCOPES:
            self.open.popitem(last=False)
            self._drop(f"more than {MOST_OPEN_SCOPES} scopes were open at once")
        return scope

    def end(self, event: Any) -> Scope | None:
        """Closes a scope. Gives None for one whose start wasn't seen, or was given up."""
        uuid = event.uuid
        if scope := self.open.pop(uuid, None):
            self._ended[uuid] = scope.trace
            if len(self._ended) > _MOST_ENDED_SCOPES:
                self._ended.popitem(last=False)
        return scope

    def _trace_of(self, parent: str) -> Trace | None:
        if parent not in self.open:
            return self._ended.get(parent)
        self.open.move_to_end(parent)  # still at work, so the last to be given up
        return self.open[parent].trace
