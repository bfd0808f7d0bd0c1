"""Calls an OTLP collector over gRPC."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Tls
from relay_compat._sender import wire
from relay_compat._sender.transports import base

_SERVICES = {"logs": "logs.v1.LogsService", "metrics": "metrics.v1.MetricsService"}
# Like Relay's gRPC client, this one knows no proxy, and doesn't stay away for long after an outage.
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
)
_RETRIED = ("CANCELLED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_TLS_WORDS = ("ssl", "tls", "certificate", "peer name", "hostname verification")
_HINTS = {
    "UNAUTHENTICATED": base.CREDENTIALS_HINT,
    "PERMISSION_DENIED": base.CREDENTIALS_HINT,
    "UNIMPLEMENTED": "the server at that port doesn't take this signal over gRPC",
}


class Grpc(base.RemoteTransport):
    def __init__(self, destination: Destination, compress: bool) -> None:
        super().__init__(destination.table)
        url = urlsplit(self.table.endpoint)
        target = url.netloc.rpartition("@")[2]
        compression = grpc.Compression.Gzip if compress else None
        if url.scheme == "https":
            self._channel = grpc.secure_channel(target, _credentials(self.table.tls or Tls()), _OPTIONS, compression)
        else:
            self._channel = grpc.insecure_channel(target if url.port else f"{target}:80", _OPTIONS, compression)
        service = _SERVICES.get(destination.kind, "trace.v1.TraceService")
        self._export = self._channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        metadata = [*self.headers().items(), *headers.items()]
        try:
            return wire.rejected(self._export(body, timeout=self.timeout, metadata=metadata))
        except grpc.RpcError as problem:
            raise _undelivered(problem) from None
        except DecodeError:
            raise base.Undelivered("an answer that isn't OTLP") from None

    def close(self) -> None:
        self._channel.close()


def _credentials(tls: Tls) -> Any:
    """Trusts whom HTTP trusts, and not the authorities that come with grpcio, unless the system names none."""
    base.tls_context(tls)  # says what is wrong with a file, which grpcio doesn't
    paths = (tls.certificate or ssl.get_default_verify_paths().cafile, tls.private_key, tls.client_certificate)
    return grpc.ssl_channel_credentials(*(Path(path).read_bytes() if path else None for path in paths))


def _undelivered(problem: Any) -> base.Undelivered:
    code, pause = problem.code().name, None
    with suppress(DecodeError):
        pause = wire.retry_delay(dict(problem.trailing_metadata() or ()).get("grpc-status-details-bin", b""))
    if code == "DEADLINE_EXCEEDED":
        return base.Undelivered(base.NO_ANSWER, may_retry=True)
    is_exhausted = code == "RESOURCE_EXHAUSTED"  # with a pause it means "too fast", and without one "too large"
    is_tls = any(word in (problem.details() or "").lower() for word in _TLS_WORDS)
    return base.Undelivered(
        f"gRPC {code}",
        base.CERTIFICATE_HINT if is_tls else _HINTS.get(code),
        may_retry=code in _RETRIED or (is_exhausted and pause is not None),
        retry_after=pause or 0,
        is_too_large=is_exhausted and pause is None,
    )
