"""Spans that are made from Relay's events, rather than by Relay."""

from collections import deque
from collections.abc import Callable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._document import models
from relay_compat._sender.wire import Item, Origin
from relay_compat._spans.values import encode_attributes
from relay_compat._threads import RLock

_BUFFERED_EVENTS = 256


class Sink:
    """Where a projection puts its spans. `drop` counts one that is lost, given the cause."""

    def __init__(self, table: models.Resource, drop: Callable[[str], None]) -> None:
        self.drop = drop
        self._made: list[Item] = []
        resource = Resource()
        service = {
            "service.name": table.service_name,
            "service.namespace": table.service_namespace,
            "service.version": table.service_version,
        }
        encode_attributes(resource, service | table.resource_attributes)
        scope = InstrumentationScope(name=table.instrumentation_scope)
        self._origin = Origin(resource.SerializeToString(), scope=scope.SerializeToString())

    def put(self, span: Span) -> None:
        self._made.append(Item(span.SerializeToString(), self._origin))

    def take_all(self) -> list[Item]:
        made, self._made = self._made, []
        return made


class EventBuffer:
    """Projects events in batches, since Relay lets go of the GIL after each one, which wakes the application."""

    def __init__(self, project: Callable[[Any], None], sink: Sink, send: Callable[[list[Item]], None]) -> None:
        self._project, self._sink, self._send = project, sink, send
        self._events: deque[Any] = deque()
        self._projecting = RLock()

    def take(self, event: Any) -> None:
        self._events.append(event)
        if len(self._events) >= _BUFFERED_EVENTS:
            self.catch_up()

    def catch_up(self) -> None:
        with self._projecting:
            for _ in range(len(self._events)):
                try:
                    self._project(self._events.popleft())
                except Exception as problem:  # its text may quote the event
                    self._sink.drop(f"an event could not be projected ({type(problem).__name__})")
            if spans := self._sink.take_all():
                self._send(spans)
