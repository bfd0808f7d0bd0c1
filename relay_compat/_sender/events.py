"""Spans that are made from Relay's events, rather than by Relay."""

from collections.abc import Callable

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._document import models
from relay_compat._sender.wire import Item, Origin
from relay_compat._spans.values import encode_attributes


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
