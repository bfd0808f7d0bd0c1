"""The last step: one request to one destination.

OpenTelemetry's own exporters won't do: they take headers and more from `OTEL_EXPORTER_OTLP_*`, retry past any deadline,
and don't say why they failed.
"""

import os
from collections.abc import Mapping

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Atif, S3Storage, SdkExporter, SpanFile
from relay_compat._sender.transports.base import (
    CREDENTIALS_HINT,
    LONGEST_TIMEOUT,
    Client,
    Headers,
    Transport,
    Undelivered,
)
from relay_compat._threads import importing

__all__ = ["Transport", "Undelivered", "open_transport"]


def open_transport(destination: Destination, *, compress: bool = False) -> Transport:
    """Returns a transport that connects only on sending. Raises OSError or ValueError for a bad file or header."""
    if isinstance(destination.table, SpanFile):
        from relay_compat._sender.transports.file import File

        return File(destination.table)
    if isinstance(destination.table, Atif):
        from relay_compat._sender.transports.file import Folder

        return Folder(destination.table)
    if isinstance(destination.table, S3Storage):
        from relay_compat._sender.transports.s3 import S3

        return S3(destination.table)
    if isinstance(destination.table, SdkExporter):
        from relay_compat._sender.transports.sdk import Sdk

        return Sdk(destination.table.exporter)
    return _Remote(destination, compress)


class _Remote(Transport):
    """Sends to a URL, with the environment as it was at the start. Its client is imported for the first request."""

    def __init__(self, destination: Destination, compress: bool) -> None:
        self._destination, self._compress, self._environ = destination, compress, dict(os.environ)
        self.timeout = min((destination.table.timeout_millis or 1) / 1000, LONGEST_TIMEOUT)
        self._headers = Headers(destination.table, self._environ)
        self._is_closed = False
        # Relay reads an endpoint's TLS files at the start, and a program may remove them afterwards.
        self._client = self._new_client() if getattr(destination.table, "tls", None) else None

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        try:
            self._client = self._client or self._new_client()
        except (ImportError, OSError) as problem:  # as in a process that is out of descriptors
            raise Undelivered(getattr(problem, "strerror", None) or str(problem), may_retry=True) from None
        if self._is_closed:  # during the import; the batch may be in the spool by now
            raise Undelivered("closing ran out of time", may_retry=True)
        try:
            return self._client.send(body, {**self._headers.current(), **headers}, self.timeout)
        except Undelivered as problem:
            if problem.hint == CREDENTIALS_HINT and self._destination.table.header_file:
                problem.may_retry = True  # the file's next token may be taken
            raise

    def close(self) -> None:
        self._is_closed = True
        if self._client:
            self._client.close()

    def _new_client(self) -> Client:
        transport = getattr(self._destination.table, "transport", None)
        with importing:
            if transport == "grpc":
                from relay_compat._sender.transports.grpc import Grpc

                return Grpc(self._destination, self._compress, self._environ)
            if transport == "websocket":
                from relay_compat._sender.transports.websocket import WebSocket

                return WebSocket(str(self._destination.url), self._environ)
            from relay_compat._sender.transports.http import Http

            return Http(self._destination, self._compress, self._environ)
