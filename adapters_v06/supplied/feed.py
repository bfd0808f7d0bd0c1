"""One stream of spans, made once for all the endpoints that are to get the same."""

from collections.abc import Callable, Hashable
from typing import Any
from uuid import uuid4

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from adapters_v06.gen_ai import GenAi
from adapters_v06.supplied.hop import Hop
from adapters_v06.supplied.marks import MarkSpans
from adapters_v06.supplied.outbox import Outbox
from relay_compat._config.hub import Endpoint
from relay_compat._registry import bind

relay = bind("adapters_v06")


def shape(endpoint: Endpoint) -> Hashable:
    """Equal for endpoints that get the same spans."""
    if endpoint.type == "gen_ai":
        return endpoint.type
    excluded = frozenset(endpoint.mark_exclude_names) if endpoint.mark_projection == "tool" else None
    return endpoint.type, excluded, *((mapping.key, mapping.alias) for mapping in endpoint.attribute_mappings)


class Feed:
    def __init__(self, endpoint: Endpoint) -> None:
        self.outboxes: list[Outbox] = []
        self._names: list[str] = []
        self._hop: Hop | None = None
        self._project: Callable[[Any], None] | None = None
        if endpoint.type == "gen_ai":
            self._project = GenAi(self).take
        elif endpoint.mark_projection == "tool":
            marks = MarkSpans(endpoint, self)
            self._project, self._hop = marks.take, Hop(endpoint, marks.take_native)
        else:
            self._hop = Hop(endpoint, self.put)

    def subscribe(self) -> None:
        if self._hop:
            self._hop.subscriber.register(self._new_name())
        if self._project:
            relay.subscribers.register(self._new_name(), self._take)

    def unsubscribe(self) -> None:
        while self._names:
            relay.subscribers.deregister(self._names.pop())

    def close(self, timeout: float) -> None:
        if self._hop:
            self._hop.close(timeout)

    def put(self, span: Span) -> None:
        encoded = span.SerializeToString()
        for outbox in self.outboxes:
            outbox.put(encoded)

    def drop(self, cause: str) -> None:
        for outbox in self.outboxes:
            outbox.drop(cause)

    def _take(self, event: Any) -> None:
        try:
            if self._project:
                self._project(event)
        except Exception as problem:  # Relay would print its text, which may quote the event
            self.drop(f"an event could not be projected ({type(problem).__name__})")

    def _new_name(self) -> str:
        self._names.append(f"relay_compat.supplied.{uuid4().hex}")
        return self._names[-1]
