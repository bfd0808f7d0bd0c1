"""For `--live`: passes what a loopback receiver gets on to the real destination. Releases differ in what they say
of a failed delivery, and 0.6 says nothing; this way the answer is seen on all of them."""

import http.client
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from relay_compat._document.hub import Tls
from relay_compat._verify.receivers import Request, import_grpc

_LONGEST_WAIT = 120
_OF_THE_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding", "upgrade", "user-agent")


def forward(table: Any, url: str, request: Request) -> str | None:
    """None if the destination accepted it; else the cause."""
    parts = urlsplit(url)
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])  # if Relay used the user info, it is a header by now
    headers = {
        name: value
        for name, value in request.headers.items()
        if name not in _OF_THE_HOP and not name.startswith("sec-websocket-")
    }
    send = _SENDERS.get(getattr(table, "transport", ""), _over_http)
    try:
        return send(
            parts,
            request._replace(headers=headers),
            min(table.timeout_millis / 1000, _LONGEST_WAIT),
            getattr(table, "tls", None),
        )
    except TimeoutError:
        return f"gave no answer within {table.timeout_millis} ms"
    except (OSError, http.client.HTTPException) as problem:
        return f"can't be reached: {getattr(problem, 'strerror', None) or type(problem).__name__}"


def _over_http(parts: SplitResult, request: Request, timeout: float, tls: Tls | None) -> str | None:
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=_context(tls or Tls()))
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=timeout)
    )
    try:
        connection.request("POST", request.path, request.body, request.headers)
        status = connection.getresponse().status
    finally:
        connection.close()
    return None if 200 <= status < 300 else f"answered HTTP {status}"


def _context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=tls.certificate)
    if tls.client_certificate:
        context.load_cert_chain(tls.client_certificate, tls.private_key)
    return context


def _over_grpc(parts: SplitResult, request: Request, timeout: float, tls: Tls | None) -> str | None:
    grpc, tls = import_grpc(), tls or Tls()
    files = (tls.certificate, tls.private_key, tls.client_certificate)
    credentials = grpc.ssl_channel_credentials(*(path and Path(path).read_bytes() for path in files))
    address = parts.netloc if parts.port or parts.scheme == "https" else f"{parts.netloc}:80"
    opened = grpc.secure_channel(address, credentials) if parts.scheme == "https" else grpc.insecure_channel(address)
    with opened as channel:
        try:
            channel.unary_unary(request.path)(request.body, timeout, tuple(request.headers.items()))
        except grpc.RpcError as problem:
            return f"answered gRPC {problem.code().name}"
    return None


def _over_websocket(parts: SplitResult, request: Request, timeout: float, tls: Tls | None) -> str | None:
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    try:
        with connect(parts.geturl(), additional_headers=request.headers, open_timeout=timeout) as connection:
            connection.send(request.body.decode())
    except WebSocketException as problem:
        return f"refused the WebSocket ({type(problem).__name__})"
    return None


_SENDERS: dict[str, Callable[[SplitResult, Request, float, Tls | None], str | None]] = {
    "grpc": _over_grpc,
    "websocket": _over_websocket,
}
