"""Reads what a redirected destination got, and keeps only what is safe to show."""

import json
import struct
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.hub import Otlp, Remote
from relay_compat._verify import conformance, otlp, workload
from relay_compat._verify.receivers import Request
from relay_compat._verify.redirecting import Redirected

NOUNS = {"atof": ("event",), "atif": ("trajectory", "trajectories"), "logs": ("record",), "metrics": ("metric",)}
_REQUIRED = {
    "atof": (*conformance.REQUIRED_SPANS, workload.STEP, workload.MARK),
    "atif": ("trajectory",),
    "logs": ("record",),
    "metrics": (workload.METRIC,),
}


@dataclass
class Arrival:
    destination: Destination
    names: Counter[str] | None  # of what arrived; None where it couldn't be watched
    services: set[str] = field(default_factory=set)
    scopes: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    missing_headers: set[str] = field(default_factory=set)
    faults: list[str] | None = None  # against its projection, if it has one

    @property
    def received(self) -> int | None:
        return None if self.names is None else self.names.total()

    @property
    def missing(self) -> list[str]:
        required = _REQUIRED.get(self.destination.kind, conformance.REQUIRED_SPANS)
        return [name for name in required if self.names is not None and name not in self.names]

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.destination.kind,
            "target": self.destination.target,
            "received": self.received,
            "service_name": min(self.services, default=None),
            "conforms": None if self.faults is None else not self.faults,
        }


def requests_for(place: Redirected) -> list[Request]:
    """Logs and metrics may share a receiver with the traces."""
    destination, requests = place.real, list(place.receiver.requests if place.receiver else ())
    if not isinstance(destination.table, Otlp) or (destination.kind in SIGNALS and destination.has_entry):
        return requests
    wanted = destination.kind if destination.kind in SIGNALS else None
    return [request for request in requests if _signal(request) == wanted]


def read(place: Redirected, requests: list[Request]) -> Arrival:
    destination = place.real
    if not (place.folder or place.receiver):
        return Arrival(destination, None)
    bodies = (
        [path.read_bytes() for path in place.folder.iterdir()] if place.folder else [each.body for each in requests]
    )
    arrival = Arrival(destination, Counter())
    if isinstance(table := destination.table, Remote):
        sent = [name.lower() for name in (*table.headers, *table.header_env, *table.header_file)]
        arrival.missing_headers = {name for name in sent for request in requests if name not in request.headers}
        arrival.paths = {request.path.partition("?")[0] for request in requests}
    if destination.kind not in conformance.PROJECTIONS:
        arrival.names = Counter(name for body in bodies for name in _NAMES[destination.kind](body))
        return arrival
    if place.folder:
        bodies = [record for body in bodies for record in _FILE_RECORDS[destination.table.format](body)]
    spans = otlp.spans(bodies)
    arrival.names = Counter(map(conformance.subject, spans))
    arrival.services, arrival.scopes = {span.service for span in spans}, {span.scope for span in spans}
    arrival.attributes = {key for span in spans for key in span.attributes}
    arrival.faults = [*conformance.faults(destination.kind, spans)] if spans else None
    return arrival


def _signal(request: Request) -> str | None:
    path = request.path.partition("?")[0]
    return next((name for name in SIGNALS if path.endswith(f"/v1/{name}") or f".collector.{name}." in path), None)


def _events(body: bytes) -> Iterator[str]:
    return (json.loads(line)["name"] for line in body.splitlines() if line.strip())


def _trajectories(body: bytes) -> Iterator[str]:
    if json.loads(body).get("steps"):
        yield "trajectory"


def _log_records(body: bytes) -> Iterator[str]:
    senders = ExportLogsServiceRequest.FromString(body).resource_logs
    return ("record" for sender in senders for scope in sender.scope_logs for _ in scope.log_records)


def _metrics(body: bytes) -> Iterator[str]:
    senders = ExportMetricsServiceRequest.FromString(body).resource_metrics
    return (metric.name for sender in senders for scope in sender.scope_metrics for metric in scope.metrics)


def _json_records(body: bytes) -> Iterator[bytes]:
    def with_base64_ids(table: dict[str, Any]) -> dict[str, Any]:  # OTLP's JSON has them in hex
        ids = table.keys() & {"traceId", "spanId", "parentSpanId"}
        return table | {key: b64encode(bytes.fromhex(table[key])).decode() for key in ids}

    for line in body.splitlines():
        record = json.loads(line, object_hook=with_base64_ids)
        yield ParseDict(record, ExportTraceServiceRequest(), ignore_unknown_fields=True).SerializeToString()


def _proto_records(body: bytes) -> Iterator[bytes]:
    while body:
        end = 4 + struct.unpack(">I", body[:4])[0]
        yield body[4:end]
        body = body[end:]


_NAMES = {"atof": _events, "atif": _trajectories, "logs": _log_records, "metrics": _metrics}
_FILE_RECORDS = {"json_lines": _json_records, "proto": _proto_records}
