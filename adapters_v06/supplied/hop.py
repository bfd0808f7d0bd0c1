"""A loopback server between one of Relay's own subscribers and an outbox.

The spans are then exactly the native ones, while we learn what becomes of them, and can stop in time.
"""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from http.client import parse_headers
from io import BufferedReader
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from adapters_v06.supplied import native
from adapters_v06.supplied.outbox import Outbox
from relay_compat._document.hub import Endpoint
from relay_compat._runtime.worker import Worker

_ACCEPTED = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
_SILENCE_SECONDS = 5  # after which a connection is given up
_PATIENCE_SECONDS = 0.3  # spans come here in lumps, so a full outbox gets this long to make room for each lump


class Hop:
    """`keep` may edit a span, and says whether it goes on."""

    def __init__(self, endpoint: Endpoint, outbox: Outbox, keep: Callable[[Span], bool] | None = None) -> None:
        self._outbox, self._keep = outbox, keep
        self._path = f"/{secrets.token_hex()}"  # other local users can reach the port
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._address = listener.getsockname()
            self.subscriber = native.subscriber(endpoint, "http://{}:{}".format(*self._address) + self._path)
            self._listener = listener.dup()
        self._stopped = False
        self._server = threading.Thread(target=self._serve, name="relay-compat-hop", daemon=True)
        self._server.start()
        self._worker = Worker("relay-compat-hop-flush")  # Relay's flush and shutdown wait for every other subscriber

    def flush(self) -> Future[Any]:
        """Done once all of Relay's spans so far are in the outbox."""
        return self._worker.submit(self.subscriber.force_flush)

    def close(self, timeout: float) -> None:
        self._worker.submit(self.subscriber.shutdown)
        self._worker.submit(self._stop)
        self._worker.retire(wait=timeout)

    def _stop(self) -> None:
        self._stopped = True
        with suppress(OSError):
            socket.create_connection(self._address).close()  # ends the wait in `accept`
        self._server.join()

    def _serve(self) -> None:
        with self._listener:
            while not self._stopped:
                with suppress(OSError), self._listener.accept()[0] as connection, connection.makefile("rb") as stream:
                    connection.settimeout(_SILENCE_SECONDS)
                    if stream.readline(256).split()[1:2] == [self._path.encode()]:
                        self._receive(stream)
                        connection.sendall(_ACCEPTED)

    def _receive(self, stream: BufferedReader) -> None:
        try:
            request = ExportTraceServiceRequest.FromString(stream.read(int(parse_headers(stream)["content-length"])))
        except Exception as problem:
            self._outbox.drop(f"and more, in a batch of Relay's that could not be read: {type(problem).__name__}")
            return
        spans = [span for sender in request.resource_spans for scope in sender.scope_spans for span in scope.spans]
        if len(spans) >= native.QUEUE_SIZE:
            self._outbox.drop("and more, which Relay doesn't count: its own queue was full")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for span in filter(self._keep, spans):
            self._outbox.put(span, patience=deadline - time.monotonic())
