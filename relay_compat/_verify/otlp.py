"""Decodes OTLP requests into plain values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

ERROR_STATUS = 2


class Span(NamedTuple):
    name: str
    attributes: dict[str, Any]
    resource: dict[str, Any]
    scope: str
    proto: Any  # ids, times, kind, status and events

    @property
    def service(self) -> str:
        return str(self.resource.get("service.name"))


def spans(bodies: Iterable[bytes]) -> list[Span]:
    return [
        Span(span.name, attributes(span.attributes), attributes(sender.resource.attributes), scope.scope.name, span)
        for body in bodies
        for sender in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in sender.scope_spans
        for span in scope.spans
    ]


def attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    return attributes(value.kvlist_value.values) if kind == "kvlist_value" else kind and getattr(value, kind)
