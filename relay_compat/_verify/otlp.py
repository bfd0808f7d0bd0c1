"""Decodes OTLP: requests in protobuf or JSON, and Relay's span files."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from relay_compat._sender.transports.file import frames
from relay_compat._spans.values import decode_attributes as attributes

__all__ = ["ERROR_STATUS", "OK_STATUS", "PROJECTIONS", "Span", "attributes", "spans"]

PROJECTIONS = ("full", "gen_ai", "openinference")
OK_STATUS, ERROR_STATUS = 1, 2
_REQUESTS = {"logs": ExportLogsServiceRequest, "metrics": ExportMetricsServiceRequest}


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


def log_records(body: bytes) -> Iterator[Any]:
    for sender in ExportLogsServiceRequest.FromString(body).resource_logs:
        yield from (record for scope in sender.scope_logs for record in scope.log_records)


def metrics(body: bytes) -> Iterator[Any]:
    for sender in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        yield from (metric for scope in sender.scope_metrics for metric in scope.metrics)


def from_json(text: bytes, kind: str) -> bytes:
    """Turns a request in OTLP's JSON into protobuf."""

    def with_base64_ids(table: dict[str, Any]) -> dict[str, Any]:  # OTLP's JSON has them in hex
        ids = table.keys() & {"traceId", "spanId", "parentSpanId"}
        return table | {key: b64encode(bytes.fromhex(table[key])).decode() for key in ids}

    request = _REQUESTS.get(kind, ExportTraceServiceRequest)()
    parsed = ParseDict(json.loads(text, object_hook=with_base64_ids), request, ignore_unknown_fields=True)
    return bytes(parsed.SerializeToString())


def requests_in_file(body: bytes, file_format: str) -> Iterator[bytes]:
    """Splits a span file into protobuf requests."""
    return frames(body) if file_format == "proto" else (from_json(line, "traces") for line in body.splitlines())
