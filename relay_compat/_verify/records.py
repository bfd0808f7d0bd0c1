"""Reads what a place of ours got: events, trajectories, spans, log records or metrics."""

import json
import struct
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import Otlp, SpanFile
from relay_compat._text import counted
from relay_compat._verify import otlp
from relay_compat._verify.places import Place
from relay_compat._verify.receivers import Request

_NOUNS = {"atof": ("event",), "atif": ("trajectory", "trajectories"), "logs": ("record",), "metrics": ("metric",)}
_MESSAGES = {"logs": ExportLogsServiceRequest, "metrics": ExportMetricsServiceRequest}


def amount(number: int, kind: str) -> str:
    return counted(number, *_NOUNS.get(kind, ("span",)))


def trajectory_name(trajectory: dict[str, Any]) -> str:
    return "trajectory" if trajectory.get("steps") else "empty trajectory"


def requests_for(place: Place) -> list[Request]:
    """Logs and metrics may share a receiver with the traces."""
    if place.receiver is None:
        return []
    place.receiver.settle()
    destination, requests = place.real, list(place.receiver.requests)
    if not isinstance(destination.table, Otlp) or (destination.kind in SIGNALS and destination.has_entry):
        return requests
    wanted = destination.kind if destination.kind in SIGNALS else None
    return [request for request in requests if _signal(request) == wanted]


def bodies(place: Place, requests: Iterable[Request]) -> list[bytes]:
    """Each file or request, with OTLP as protobuf requests."""
    destination = place.real
    if place.folder:
        found = [path.read_bytes() for path in sorted(place.folder.rglob("*")) if path.is_file()]
        if not isinstance(destination.table, SpanFile):
            return found
        split = framed if destination.table.format == "proto" else _json_lines
        return [request for body in found for request in _whole(split(body))]
    return [_as_protobuf(request, destination) for request in requests]


def decoded(kind: str, bodies: Iterable[bytes]) -> list[Any]:
    decode = _DECODERS.get(kind) or _spans
    return [record for body in bodies for record in _whole(decode(body))]


def _whole(records: Iterable[Any]) -> Iterator[Any]:
    """A process that was killed leaves its last one cut off."""
    with suppress(ValueError, DecodeError, struct.error):
        yield from records


def _signal(request: Request) -> str | None:
    path = request.path.partition("?")[0]
    return next((name for name in SIGNALS if path.endswith(f"/v1/{name}") or f".collector.{name}." in path), None)


def _as_protobuf(request: Request, destination: Destination) -> bytes:
    if isinstance(destination.table, Otlp) and "json" in request.headers.get("content-type", ""):
        return _from_json(request.body, _MESSAGES.get(destination.kind, ExportTraceServiceRequest))
    return request.body


def _from_json(text: bytes, message: Any) -> bytes:
    def with_base64_ids(table: dict[str, Any]) -> dict[str, Any]:  # OTLP's JSON has them in hex
        ids = table.keys() & {"traceId", "spanId", "parentSpanId"}
        return table | {key: b64encode(bytes.fromhex(table[key])).decode() for key in ids}

    parsed = ParseDict(json.loads(text, object_hook=with_base64_ids), message(), ignore_unknown_fields=True)
    return bytes(parsed.SerializeToString())


def _json_lines(body: bytes) -> Iterator[bytes]:
    return (_from_json(line, ExportTraceServiceRequest) for line in body.splitlines())


def framed(body: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(body):
        end = start + 4 + struct.unpack_from(">I", body, start)[0]
        if end <= len(body):
            yield body[start + 4 : end]
        start = end


def _spans(body: bytes) -> Iterator[otlp.Span]:
    yield from otlp.spans([body])


def _events(body: bytes) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in body.splitlines() if line.strip())


def _trajectories(body: bytes) -> Iterator[dict[str, Any]]:
    yield json.loads(body)


def _log_records(body: bytes) -> Iterator[Any]:
    for sender in ExportLogsServiceRequest.FromString(body).resource_logs:
        yield from (record for scope in sender.scope_logs for record in scope.log_records)


def _metrics(body: bytes) -> Iterator[Any]:
    for sender in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        yield from (metric for scope in sender.scope_metrics for metric in scope.metrics)


_DECODERS: dict[str, Callable[[bytes], Iterable[Any]]] = {
    "atof": _events,
    "atif": _trajectories,
    "logs": _log_records,
    "metrics": _metrics,
}
