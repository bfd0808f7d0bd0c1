"""Sends one OTLP request over HTTP or gRPC.

OpenTelemetry's own exporters won't do: they take headers and more from `OTEL_EXPORTER_OTLP_*`, retry past any deadline,
and don't say why they failed.
"""

import re
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import urllib3

from relay_compat._document import urls
from relay_compat._document.hub import Endpoint

_GRPC_METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
# Like Relay's gRPC client, this one knows no proxy, and doesn't stay away for minutes after an outage.
_GRPC_OPTIONS = (("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 1000))
_LINE_END = re.compile(r"[\r\n]")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Undelivered(Exception):
    """Its text is the cause, fit to be shown."""


class Transport(Protocol):
    def send(self, body: bytes, timeout: float) -> bytes: ...

    def close(self) -> None:
        """Also ends a `send` that another thread is waiting in."""


class Http:
    def __init__(self, endpoint: Endpoint) -> None:
        self._url = urls.with_path(endpoint.endpoint, urls.TRACES_PATH)
        self._headers = {name.lower(): _decoded(value) for name, value in endpoint.headers.items()}
        if any(_LINE_END.search(value) for value in self._headers.values()):
            raise ValueError("a header's value has a percent-encoded line end")
        # No second attempt, as in Relay. A redirect is followed, but takes no header to another host.
        self._retries = urllib3.Retry(
            connect=False, read=False, other=0, redirect=5, remove_headers_on_redirect=[*self._headers]
        )
        self._headers.setdefault("content-type", "application/x-protobuf")
        self._pools = _pools(self._url)
        self._sockets: WeakSet[socket.socket] = WeakSet()
        pool, sockets = self._pools.connection_from_url(self._url), self._sockets

        class Interruptible(pool.ConnectionCls):  # type: ignore[name-defined, misc]
            def connect(self) -> None:
                super().connect()
                sockets.add(self.sock)

        pool.ConnectionCls = Interruptible

    def send(self, body: bytes, timeout: float) -> bytes:
        limit = urllib3.Timeout(total=timeout)
        try:
            answer = self._pools.request(
                "POST", self._url, body=body, headers=self._headers, timeout=limit, retries=self._retries
            )
        except urllib3.exceptions.HTTPError as problem:
            raise Undelivered(_cause(problem)) from None
        if not 200 <= answer.status < 300:
            raise Undelivered(f"HTTP {answer.status}")
        return answer.data

    def close(self) -> None:
        for connection in [*self._sockets]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._pools.clear()


class Grpc:
    def __init__(self, endpoint: Endpoint) -> None:
        import grpc

        url = urlsplit(endpoint.endpoint)
        target = url.netloc.rpartition("@")[2]
        if url.scheme == "https":
            roots = ssl.get_default_verify_paths().cafile  # the system's, as over HTTP, and not those in grpcio
            trust = grpc.ssl_channel_credentials(Path(roots).read_bytes() if roots else None)
            self._channel = grpc.secure_channel(target, trust, _GRPC_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(target if url.port else f"{target}:80", _GRPC_OPTIONS)
        self._export = self._channel.unary_unary(_GRPC_METHOD)
        self._metadata = [(name.lower(), value) for name, value in endpoint.headers.items()]
        self._refusal = grpc.RpcError

    def send(self, body: bytes, timeout: float) -> bytes:
        try:
            return bytes(self._export(body, timeout=timeout, metadata=self._metadata))
        except self._refusal as problem:
            raise Undelivered(f"gRPC {problem.code().name}") from None

    def close(self) -> None:
        self._channel.close()


def _pools(url: str) -> urllib3.PoolManager:
    """Through the proxy that the environment names, as Relay's own HTTP exporters go."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return urllib3.PoolManager()
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    return urllib3.ProxyManager(address.url, proxy_headers=login)


def _decoded(value: str) -> str:
    """Relay percent-decodes a header's value, if all of it can be decoded."""
    with suppress(UnicodeDecodeError):
        value = value if _STRAY_PERCENT.search(value) else unquote(value, errors="strict")
    return value.encode().decode("latin-1")  # UTF-8 on the wire


def _cause(problem: BaseException) -> str:
    """In the system's words, since those of urllib3 quote the URL."""
    while not isinstance(problem, OSError) and (inner := problem.__cause__ or problem.__context__):
        problem = inner
    if isinstance(problem, TimeoutError):
        return "no answer in time"
    return getattr(problem, "strerror", None) or type(problem).__name__
