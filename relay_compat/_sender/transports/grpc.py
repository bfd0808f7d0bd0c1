"""Calls an OTLP collector over gRPC."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Tls
from relay_compat._sender import wire
from relay_compat._sender.transports import network
from relay_compat._sender.transports.base import CERTIFICATE_HINT, CREDENTIALS_HINT, NO_ANSWER, Undelivered

_SERVICES = {"logs": "logs.v1.LogsService", "metrics": "metrics.v1.MetricsService"}
# Like Relay's gRPC client, this one knows no proxy, and doesn't stay away for long after an outage.
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
)
_RETRIED = ("CANCELLED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS", "RESOURCE_EXHAUSTED")
# Only its words tell a size limit from a rate limit: Tempo and Phoenix throttle with that code, and no RetryInfo.
_SIZE_CODES = ("RESOURCE_EXHAUSTED", "OUT_OF_RANGE")
_TOO_LARGE = re.compile(r"larger than max|too (large|big)|message.* exceeds .*max", re.I)
_TLS_FAULT = re.compile(r"ssl|tls|certificate|peer name|hostname verification", re.I)
_NETWORK_FAULT = re.compile(r"connection (refused|reset)|no route to host|network is unreachable|dns resolution", re.I)
_HINTS = {
    "UNAUTHENTICATED": CREDENTIALS_HINT,
    "PERMISSION_DENIED": CREDENTIALS_HINT,
    "UNIMPLEMENTED": "the server at that port doesn't take this signal over gRPC",
    "RESOURCE_EXHAUSTED": "the collector limits how fast it takes data",
}


class Grpc:
    """Raises ValueError for a TLS file that won't do."""

    def __init__(self, destination: Destination, compress: bool, environ: Mapping[str, str]) -> None:
        url = urlsplit(destination.table.endpoint)
        target = url.netloc.rpartition("@")[2]
        compression = grpc.Compression.Gzip if compress else None
        if url.scheme == "https":
            credentials = _credentials(destination.table.tls or Tls(), environ)
            self._channel = grpc.secure_channel(target, credentials, _OPTIONS, compression)
        else:
            self._channel = grpc.insecure_channel(target if url.port else f"{target}:80", _OPTIONS, compression)
        service = _SERVICES.get(destination.kind, "trace.v1.TraceService")
        self._export = self._channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")

    def send(self, body: bytes, headers: Mapping[str, str], timeout: float) -> int:
        # grpcio takes a binary header's value only as bytes.
        metadata = [(name, value.encode() if name.endswith("-bin") else value) for name, value in headers.items()]
        try:
            response = self._export(body, timeout=timeout, metadata=metadata)
        except grpc.RpcError as problem:
            raise _undelivered(problem) from None
        try:
            return wire.rejected(response)
        except ValueError:
            raise Undelivered("an answer that isn't OTLP") from None

    def close(self) -> None:
        self._channel.close()


def _credentials(tls: Tls, environ: Mapping[str, str]) -> Any:
    """Trusts whom HTTP trusts, and not the authorities that come with grpcio, unless the system names none."""
    if tls.written():
        network.tls_context(tls, environ)  # says what is wrong with a file, which grpcio doesn't
    own = (Path(path).read_bytes() if path else None for path in (tls.private_key, tls.client_certificate))
    trusted = network.load_authorities(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), tls, environ)
    return grpc.ssl_channel_credentials(b"\n".join(trusted) or None, *own)


def _undelivered(problem: Any) -> Undelivered:
    """Names a failure by its code. The server's own words are never shown, since they may quote a header."""
    code, details, pause = problem.code().name, problem.details() or "", None
    with suppress(ValueError):
        pause = wire.retry_delay(dict(problem.trailing_metadata() or ()).get("grpc-status-details-bin", b""))
    if code == "DEADLINE_EXCEEDED":
        return Undelivered(NO_ANSWER, may_retry=True, may_be_the_request=True)
    if code in _SIZE_CODES and pause is None and _TOO_LARGE.search(details):
        return Undelivered(f"gRPC {code}", is_too_large=True)
    if code == "UNAVAILABLE" and (fault := _NETWORK_FAULT.search(details)):
        return Undelivered(f"gRPC {code}: {fault[0]}", may_retry=True)
    hint = CERTIFICATE_HINT if _TLS_FAULT.search(details) else _HINTS.get(code)
    return Undelivered(f"gRPC {code}", hint, may_retry=code in _RETRIED, retry_after=pause or 0)
