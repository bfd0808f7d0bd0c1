import json
import socket
import threading

from relay_compat._verify import otlp
from relay_compat._verify.receivers import GrpcReceiver, HttpReceiver, WebSocketReceiver
from support.collectors import Proxy, ScriptedGrpc, ScriptedHttp, ScriptedWebSocket


class Inspectable:
    """A receiver that can be slow or refuse, and decodes what it accepted. `delay=None` never answers."""

    def __init__(self, status=200, delay=0):
        self.status, self.delay, self._closing = status, delay, threading.Event()
        super().__init__()

    def take(self, request):
        self._closing.wait(self.delay)
        return super().take(request) if self.status == 200 else self.status

    def close(self):
        self._closing.set()
        super().close()

    @property
    def spans(self):
        signals = ("/v1/logs", "/v1/metrics")
        return otlp.spans(request.body for request in self.requests if not request.path.endswith(signals))

    @property
    def span_names(self):
        return sorted(span.name for span in self.spans)

    @property
    def events(self):
        return [json.loads(line) for request in self.requests for line in request.body.splitlines() if line]

    @property
    def paths(self):
        return {request.path for request in self.requests}

    @property
    def bytes(self):
        return b"".join(request.body for request in self.requests)

    def header(self, name):
        """Every value that the header had; None where a request lacked it."""
        return {request.headers.get(name) for request in self.requests}


class Http(Inspectable, HttpReceiver):
    pass


class Grpc(Inspectable, GrpcReceiver):
    pass


class WebSocket(Inspectable, WebSocketReceiver):
    pass


class Down:
    """A loopback port that is ours and refuses connections."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def close(self):
        self._socket.close()


KINDS = {"http": Http, "grpc": Grpc, "websocket": WebSocket, "down": Down, "proxy": Proxy}
KINDS |= {"scripted http_binary": ScriptedHttp, "scripted grpc": ScriptedGrpc, "scripted websocket": ScriptedWebSocket}
