"""POSTs to an OTLP collector, an ATOF stream or ATIF's storage."""

import gzip
import logging
import re
import socket
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from http.client import BadStatusLine
from typing import Any
from urllib.parse import SplitResult, unquote_to_bytes, urljoin
from weakref import WeakSet

import urllib3
from urllib3.exceptions import HTTPError, ProxyError
from urllib3.util.ssl_match_hostname import CertificateError

from relay_compat._document import urls
from relay_compat._document.destinations import Destination
from relay_compat._document.models import Otlp, Tls
from relay_compat._sender.transports import answers, network
from relay_compat._sender.transports.base import CERTIFICATE_HINT, Undelivered

_CONTENT_TYPES = {"atof": "application/x-ndjson", "atif": "application/json"}
_REPEAT_THE_POST = (307, 308)  # the other redirects ask for a GET, as on the way to a login page
_MOST_REDIRECTS = 5
_LONGEST_ANSWER = 4 * 2**20
_TUNNEL_REFUSAL = re.compile(r"Tunnel connection failed: (\d{3})")  # http.client gives the status only as text

# urllib3 logs each URL, whose query may hold a key. And a host that sends its log to Relay would feed on our requests.
_is_our_thread = ContextVar("relay_compat.is_our_thread", default=False)
for _logger in ("urllib3.connection", "urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(_logger).addFilter(lambda record: not _is_our_thread.get())


class Http:
    """Raises ValueError for a TLS file that won't do."""

    def __init__(self, destination: Destination, compress: bool, environ: Mapping[str, str]) -> None:
        self._destination, self._compress, self._environ = destination, compress, environ
        self._url = _parsed(str(destination.url))
        content_type = _CONTENT_TYPES.get(destination.kind, "application/x-protobuf")
        self._public = {"user-agent": "relay-compat", "content-type": content_type}  # a redirect may lead anywhere
        if compress:
            self._public["content-encoding"] = "gzip"
        self._login = {} if isinstance(destination.table, Otlp) else _login(self._url, "authorization")  # as in Relay
        self._hosts: dict[str, _Host] = {}
        self._host(self._url)

    def send(self, body: bytes, headers: Mapping[str, str], timeout: float) -> int:
        _is_our_thread.set(True)
        body = gzip.compress(body, compresslevel=1) if self._compress else body
        url, private = self._url, {**self._login, **headers}
        for _ in range(_MOST_REDIRECTS + 1):
            answer = self._host(url).post(url, body, self._public | private, timeout)
            if answer.status not in _REPEAT_THE_POST or "location" not in answer.headers:
                return answers.rejected(answer, self._destination)
            before, url = url, _parsed(urljoin(url.geturl(), answer.headers["location"]))
            if url.scheme not in ("https", before.scheme):
                raise Undelivered(f"HTTP {answer.status}, to a URL without TLS")
            if _origin(url) != _origin(before):
                private = {}
        raise Undelivered("too many redirects")

    def close(self) -> None:
        for host in [*self._hosts.values()]:
            host.close()

    def _host(self, url: SplitResult) -> "_Host":
        if _origin(url) not in self._hosts:
            tls = getattr(self._destination.table, "tls", None) or Tls()
            self._hosts[_origin(url)] = _Host(url, tls, self._environ)
        return self._hosts[_origin(url)]


class _Host:
    """The connection to one origin, through a proxy if the environment names one."""

    def __init__(self, url: SplitResult, tls: Tls, environ: Mapping[str, str]) -> None:
        self._origin, self._proxy = _origin(url), network.proxy_for(url, environ)
        self._is_socks = bool(self._proxy and self._proxy.scheme.startswith("socks"))
        self._sockets: WeakSet[Any] = WeakSet()
        options = {"ssl_context": _context(url, tls, environ)} if url.scheme == "https" else {}
        if self._proxy and not self._is_socks:
            self._manager = _through(self._proxy, tls, environ, options)
        else:
            self._manager = urllib3.PoolManager(**options)
        self._pool = self._manager.connection_from_url(self._origin)

    def post(self, url: SplitResult, body: bytes, headers: Mapping[str, str], timeout: float) -> answers.Answer:
        if self._is_socks:
            raise Undelivered("a SOCKS proxy, which Relay can't use either", answers.PROXY_HINT, may_retry=True)
        self._adapt_pool()
        try:
            response = self._manager.urlopen(
                "POST",
                f"{self._origin}{url.path}?{url.query}".removesuffix("?"),
                body=body,
                headers={name: value.encode().decode("latin-1") for name, value in headers.items()},  # UTF-8 is sent
                # Not `total`, which would count the time that another thread keeps the GIL.
                timeout=urllib3.Timeout(connect=timeout, read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            with response:  # closes the connection only if there is more to read
                return answers.Answer(response.status, response.headers, response.read(_LONGEST_ANSWER))
        except (HTTPError, OSError) as problem:
            raise _undelivered(problem) from None

    def close(self) -> None:
        for connection in [*self._sockets]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._manager.clear()

    def _adapt_pool(self) -> None:
        """Gives the pool our own kind of connection, once."""
        host, connection_class = self, self._pool.ConnectionCls
        if connection_class.__module__ == __name__:
            return
        if connection_class.__module__ != "urllib3.connection":  # it might record the request, or make up an answer
            raise Undelivered("the program has replaced urllib3's connections", is_unexpected=True)

        class Connection(connection_class):  # type: ignore[misc, valid-type]
            def connect(self) -> None:
                """Lets `close` interrupt a request."""
                super().connect()
                host._sockets.add(getattr(self.sock, "socket", self.sock))  # TLS within a proxy's TLS wraps one

        self._pool.ConnectionCls = Connection


def _through(proxy: SplitResult, tls: Tls, environ: Mapping[str, str], options: dict[str, Any]) -> urllib3.PoolManager:
    if proxy.scheme == "https":
        context = _context(proxy, tls, environ)
        options = {"ssl_context": context, "proxy_ssl_context": context} | options
    return urllib3.ProxyManager(_origin(proxy), proxy_headers=_login(proxy, "proxy-authorization"), **options)


def _context(url: SplitResult, tls: Tls, environ: Mapping[str, str]) -> Any:
    """urllib3 1.26 doesn't tell `ssl` a host that is an address. It checks the host itself, if the context won't."""
    context = network.tls_context(tls, environ)
    context.check_hostname = not network.is_address(str(url.hostname))
    return context


def _undelivered(problem: Exception) -> Undelivered:
    if refusal := _TUNNEL_REFUSAL.search(str(problem)):
        return answers.refused_by_proxy(int(refusal[1]))
    if isinstance(problem.__context__, CertificateError):
        return Undelivered("TLS: a certificate for another host", CERTIFICATE_HINT, may_retry=True)
    undelivered = network.unreachable(problem)
    if isinstance(problem, ProxyError) and not undelivered.may_be_the_request:
        return Undelivered(f"{undelivered} at the proxy", answers.PROXY_HINT, may_retry=True)
    if type(problem.__context__) is BadStatusLine:  # its subclass means that the server hung up
        hint = 'the port may want https://, or `transport = "grpc"`'
        return Undelivered("an answer that isn't HTTP", hint, may_retry=True)
    return undelivered


def _parsed(url: str) -> SplitResult:
    if not (parts := urls.split(url)):
        raise Undelivered("a URL that isn't valid")
    return parts


def _origin(url: SplitResult) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


def _login(url: SplitResult, header: str) -> dict[str, str]:
    """Returns the header for a URL's user and password, if it has any."""
    login = b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()
    return {header: f"Basic {login}"} if url.username or url.password else {}
