"""Servers whose answers a test scripts, with or without TLS: OTLP collectors, a proxy and a WebSocket server."""

import gzip
import logging
import select
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from relay_compat._threads import wait_until
from relay_compat._verify import otlp
from relay_compat._verify.receivers import Request


class Reply(NamedTuple):
    status: int | str = 200  # over gRPC, a code's name; 0 hangs up
    body: bytes = b""
    headers: tuple = ()


class Certificates:
    """An authority made on the spot, with a server's and a client's certificate. All are files in `folder`."""

    def __init__(self, folder, host="127.0.0.1", is_intermediate=False):
        import trustme

        authority, folder = trustme.CA().create_child_ca() if is_intermediate else trustme.CA(), Path(folder).absolute()
        server, client = authority.issue_cert(host), authority.issue_cert("agent.example")
        blobs = {
            "authority": authority.cert_pem,
            "server": server.cert_chain_pems[0],
            "server_key": server.private_key_pem,
            "client": client.cert_chain_pems[0],
            "client_key": client.private_key_pem,
        }
        folder.mkdir(exist_ok=True)
        for name, blob in blobs.items():
            blob.write_to_path(folder / name)
            setattr(self, name, str(folder / name))
        self.trusting = {"certificate": self.authority}
        self.mutual = self.trusting | {"client_certificate": self.client, "private_key": self.client_key}


class Scripted:
    """Gives the `script`'s replies in turn, then what `reply(request)` says. It keeps what it answers with a 200."""

    def __init__(self, script=(), reply=lambda request: Reply()):
        self.script, self.reply = list(script), reply
        self.requests, self.attempts = [], []

    def answer(self, request):
        self.attempts.append(time.monotonic())
        reply = self.script.pop(0) if self.script else self.reply(request)
        if reply.status == 200:
            self.requests.append(request)
        return reply

    def bodies(self, signal):
        return [each.body for each in self.requests if signal in each.path.lower()]

    @property
    def spans(self):
        others = (*self.bodies("logs"), *self.bodies("metrics"))
        return otlp.spans(each.body for each in self.requests if each.body not in others)

    @property
    def span_names(self):
        return sorted(span.name for span in self.spans)

    def header(self, name):
        return [each.headers.get(name) for each in self.requests]


class ScriptedHttp(Scripted):
    def __init__(self, tls=None, is_mutual=False, **script):
        super().__init__(**script)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer, self._server.handle_error = self.answer, lambda *_: None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.authority)
            context.load_cert_chain(tls.server, tls.server_key)
            context.verify_mode = ssl.CERT_REQUIRED if is_mutual else ssl.CERT_NONE
            self._server.socket = context.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        body = gzip.decompress(body) if headers.get("content-encoding") == "gzip" else body
        reply = self.server.answer(Request(self.path, headers, body))
        if not reply.status:
            self.close_connection = True
            return
        lines = [f"{name}: {value}\r\n" for name, value in (*reply.headers, ("content-length", len(reply.body)))]
        self.wfile.write(f"HTTP/1.1 {reply.status} -\r\n{''.join(lines)}\r\n".encode() + reply.body)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


class Proxy(ScriptedHttp):
    """Takes plain requests itself, and tunnels to loopback. `logins` has the Proxy-Authorization of each request."""

    def __init__(self, status=200, tls=None):
        super().__init__(tls=tls)
        self.status, self.logins = status, []
        self._server.RequestHandlerClass = _ProxyHandler

    def answer(self, request):
        self.logins.append(request.headers.get("proxy-authorization"))
        return Reply(self.status)


class _ProxyHandler(_Handler):
    def do_CONNECT(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, self.close_connection = self.server.answer(Request(self.path, headers, b"")).status, True
        self.wfile.write(f"HTTP/1.1 {status} -\r\n\r\n".encode())
        if status == 200:
            with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
                others = {far: self.connection, self.connection: far}
                while data := (source := select.select(others, [], [])[0][0]).recv(2**16):
                    others[source].sendall(data)


class ScriptedGrpc(Scripted):
    def __init__(self, tls=None, is_mutual=False, most_bytes=4 * 2**20, **script):
        import grpc

        super().__init__(**script)
        answer = self.answer

        class AnyMethod(grpc.GenericRpcHandler):
            def service(self, call):
                def handle(body, context):
                    reply = answer(Request(call.method, dict(call.invocation_metadata), body))
                    context.set_trailing_metadata(reply.headers)
                    if reply.status != 200:
                        context.abort(grpc.StatusCode[reply.status], "scripted")
                    return reply.body

                return grpc.unary_unary_rpc_method_handler(handle)

        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", most_bytes)]
        self._server = grpc.server(ThreadPoolExecutor(2), [AnyMethod()], options=options)
        if tls:
            key, own, authority = (Path(path).read_bytes() for path in (tls.server_key, tls.server, tls.authority))
            credentials = grpc.ssl_server_credentials([(key, own)], authority, require_client_auth=is_mutual)
            self.url = f"https://127.0.0.1:{self._server.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self):
        self._server.stop(0).wait()


class ScriptedWebSocket:
    """Calls `react(connection, event)` after each event. `ended` has the close code of each connection."""

    def __init__(self, react=lambda connection, event: None, greeting=None, tls=None, **options):
        from websockets.sync.server import serve

        self.events, self.requests, self.ended = [], [], []
        self._react, self._greeting = react, greeting
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws{'s' if tls else ''}://127.0.0.1:{listener.getsockname()[1]}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.server, tls.server_key)
            listener = context.wrap_socket(listener, server_side=True)
        self._server = serve(self._listen, sock=listener, logger=logging.Logger("server", logging.CRITICAL), **options)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _listen(self, connection):
        from websockets.exceptions import ConnectionClosed

        self.requests.append(connection.request)
        with suppress(ConnectionClosed):
            if self._greeting:
                connection.send(self._greeting)
            for event in connection:
                self.events.append(event)
                self._react(connection, event)
        self.ended.append(getattr(connection.protocol.close_rcvd, "code", None))

    def has_ended(self):
        return wait_until(lambda: self.ended, 30)

    def close(self):
        self._server.shutdown()
