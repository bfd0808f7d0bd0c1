"""Loopback servers that keep what they are sent: HTTP, WebSocket and gRPC."""

import gzip
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

LOOPBACK = "127.0.0.1"
_SETTLE_SECONDS = 5


class Request(NamedTuple):
    path: str
    headers: dict[str, str]  # by lower-case name
    body: bytes


class Receiver:
    """Listens from construction until `close`."""

    url: str

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._connections = 0
        self._changed = threading.Condition()

    def take(self, request: Request) -> int:
        """Keeps a request, and gives the HTTP status to answer with."""
        self.requests.append(request)
        return 200

    def settle(self) -> None:
        """Once the senders have ended: waits until the last of their streams has been read."""
        with self._changed:
            self._changed.wait_for(lambda: not self._connections, _SETTLE_SECONDS)

    def close(self) -> None:
        raise NotImplementedError

    @contextmanager
    def _connection(self) -> Iterator[None]:
        with self._changed:
            self._connections += 1
        try:
            yield
        finally:
            with self._changed:
                self._connections -= 1
                self._changed.notify_all()


class HttpReceiver(Receiver):
    def __init__(self) -> None:
        super().__init__()
        self._server = _Server((LOOPBACK, 0), _Handler)
        self._server.receiver = self
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    receiver: Receiver
    request_queue_size = 128

    def handle_error(self, *_: Any) -> None:
        """A sender that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def handle(self) -> None:
        with self.server.receiver._connection():
            super().handle()

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        chunked = headers.get("transfer-encoding") == "chunked"
        body = b"".join(self._chunks()) if chunked else self.rfile.read(int(headers.get("content-length", 0)))
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        self.send_response(self.server.receiver.take(Request(self.path, headers, body)))
        self.send_header("Content-Length", "0")
        self.send_header("ETag", '"received"')  # an S3 client insists on one
        self.end_headers()

    do_PUT = do_POST

    def _chunks(self) -> Iterator[bytes]:
        while size := int(self.rfile.readline().partition(b";")[0].strip() or b"0", 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def log_message(self, *_: Any) -> None:
        pass


class WebSocketReceiver(Receiver):
    """Each message counts as a request."""

    def __init__(self) -> None:
        from websockets.sync.server import serve

        super().__init__()
        self._server = serve(self._listen, LOOPBACK, 0, max_size=None)
        self.url = f"ws://{LOOPBACK}:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _listen(self, connection: Any) -> None:
        from websockets.exceptions import ConnectionClosed

        headers = {name.lower(): value for name, value in connection.request.headers.raw_items()}
        with self._connection(), suppress(ConnectionClosed):
            for message in connection:
                body = message.encode() if isinstance(message, str) else message
                self.take(Request(connection.request.path, headers, body))

    def close(self) -> None:
        self._server.shutdown()


class GrpcReceiver(Receiver):
    """Answers every unary call with an empty message, which is OTLP's success."""

    def __init__(self) -> None:
        import grpc

        super().__init__()
        take = self.take

        class AnyMethod(grpc.GenericRpcHandler):  # type: ignore[misc]
            def service(self, call: Any) -> Any:
                def answer(body: bytes, context: Any) -> bytes:
                    if take(Request(call.method, dict(call.invocation_metadata), body)) != 200:
                        context.abort(grpc.StatusCode.UNAVAILABLE, "refused")
                    return b""

                return grpc.unary_unary_rpc_method_handler(answer)

        self._server = grpc.server(ThreadPoolExecutor(2), [AnyMethod()], options=[("grpc.so_reuseport", 0)])
        self.url = f"http://{LOOPBACK}:{self._server.add_insecure_port(f'{LOOPBACK}:0')}"
        self._server.start()

    def close(self) -> None:
        self._server.stop(0).wait()
