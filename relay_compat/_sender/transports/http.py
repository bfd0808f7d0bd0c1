"""POSTs to an OTLP collector, an ATOF stream or ATIF's storage."""

import gzip
import json
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import urllib3
from google.protobuf.message import DecodeError
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader
from urllib3.util.ssl_match_hostname import CertificateError

from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import Otlp, Tls
from relay_compat._sender import wire
from relay_compat._sender.transports.base import (
    CERTIFICATE_HINT,
    CREDENTIALS_HINT,
    RemoteTransport,
    Undelivered,
    tls_context,
    unreachable,
)

# What an HTTP answer means, by the OTLP specification.


_RETRIED = (429, 502, 503, 504)
_TOO_LARGE = 413
_NOT_OTLP = "an answer that isn't OTLP"
_LOGIN_HINT = "the URL may lead to a login page or a web interface, and not to a collector"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def rejected(answer: Answer, destination: Destination) -> int:
    """How many items a successful answer rejects. Any other raises Undelivered."""
    if not 200 <= answer.status < 300:
        raise Undelivered(
            f"HTTP {answer.status}",
            _hint(answer.status, destination),
            may_retry=answer.status in _RETRIED,
            retry_after=_retry_after(answer),
            may_be_the_request=answer.status in (502, 504),
            is_too_large=answer.status == _TOO_LARGE,
        )
    if not isinstance(destination.table, Otlp) or not answer.body:
        return 0
    kind = answer.headers.get("content-type", "").lower()
    if "html" in kind or answer.body.lstrip().startswith(b"<"):
        raise Undelivered(_NOT_OTLP, _LOGIN_HINT)
    with suppress(DecodeError, ValueError, TypeError, AttributeError):
        if "json" in kind:
            return _rejected_in_json(answer.body)
        if not kind.startswith("text/"):
            return wire.rejected(answer.body)
    raise Undelivered(_NOT_OTLP, "some backends answer so on success; look for the data there", is_certain=False)


def _rejected_in_json(body: bytes) -> int:
    """Some collectors answer in OTLP's JSON form, whatever they were sent."""
    response = json.loads(body)
    if not response.keys() <= {"partialSuccess"}:
        raise ValueError(_NOT_OTLP)
    partial = response.get("partialSuccess") or {}
    return sum(int(number) for key, number in partial.items() if key.startswith("rejected"))


def _retry_after(answer: Answer) -> float:
    try:
        return Retry().parse_retry_after(answer.headers.get("retry-after", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _hint(status: int, destination: Destination) -> str | None:
    if status in (401, 403):
        return CREDENTIALS_HINT
    if 300 <= status < 400:
        return f"only 307 and 308 are followed; {_LOGIN_HINT}"
    path = f"/v1/{destination.kind if destination.kind in SIGNALS else 'traces'}"
    is_base_url = isinstance(destination.table, Otlp) and not urlsplit(str(destination.url)).path.endswith(path)
    if status in (404, 405) and is_base_url:
        return f"a URL with a path is used as it is; most collectors want it to end in {path}"
    return None


_CONTENT_TYPES = {"atof": "application/x-ndjson", "atif": "application/json"}
_REPEAT_THE_POST = (307, 308)  # the other redirects ask for a GET, as on the way to a login page
_MOST_REDIRECTS = 5
_LONGEST_ANSWER = 64 * 1024


class Http(RemoteTransport):
    def __init__(self, destination: Destination, compress: bool) -> None:
        super().__init__(destination.table)
        self._destination, self._url, self._compress = destination, str(destination.url), compress
        self._about_body = {"content-type": _CONTENT_TYPES.get(destination.kind, "application/x-protobuf")}
        if compress:
            self._about_body["content-encoding"] = "gzip"
        login = urllib3.util.parse_url(self._url).auth
        if login and not isinstance(self.table, Otlp):  # as in Relay
            self._headers = urllib3.make_headers(basic_auth=unquote(login)) | self._headers
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._managers: dict[tuple[str, str], urllib3.PoolManager] = {}
        self._manager(self._url)

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        body = gzip.compress(body, compresslevel=1) if self._compress else body
        url, private = self._url, {**self.headers(), **headers}
        for _ in range(_MOST_REDIRECTS + 1):
            answer = self._post(url, body, self._about_body | private)
            if answer.status not in _REPEAT_THE_POST or "location" not in answer.headers:
                return rejected(answer, self._destination)
            before, url = url, urljoin(url, answer.headers["location"])
            if _origin(url)[0] not in ("https", _origin(before)[0]):
                raise Undelivered(f"HTTP {answer.status}, to a URL without TLS")
            if _origin(url) != _origin(before):
                private = {}
        raise Undelivered("too many redirects")

    def close(self) -> None:
        for connection in [*self._sockets]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for manager in [*self._managers.values()]:
            manager.clear()

    def _post(self, url: str, body: bytes, headers: dict[str, str]) -> Answer:
        try:
            response = self._manager(url).urlopen(
                "POST",
                url,
                body=body,
                headers={name: value.encode().decode("latin-1") for name, value in headers.items()},  # UTF-8 is sent
                # Not `total`, which would count the time that another thread keeps the GIL.
                timeout=urllib3.Timeout(connect=self.timeout, read=self.timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            with response:  # closes the connection only if there is more to read
                return Answer(response.status, response.headers, response.read(_LONGEST_ANSWER))
        except (urllib3.exceptions.HTTPError, OSError) as problem:
            if isinstance(problem.__context__, CertificateError):
                raise Undelivered("TLS: a certificate for another host", CERTIFICATE_HINT, may_retry=True) from None
            raise unreachable(problem) from None

    def _manager(self, url: str) -> urllib3.PoolManager:
        if _origin(url) not in self._managers:
            manager = self._managers[_origin(url)] = _new_manager(url, getattr(self.table, "tls", None) or Tls())
            pool, sockets = manager.connection_from_url(url), self._sockets

            class Interruptible(pool.ConnectionCls):  # type: ignore[name-defined, misc]
                def connect(self) -> None:
                    super().connect()
                    sockets.add(self.sock)

            pool.ConnectionCls = Interruptible
        return self._managers[_origin(url)]


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _new_manager(url: str, tls: Tls) -> urllib3.PoolManager:
    """Through the proxy that the environment names, as Relay's own HTTP exporters go."""
    (scheme, host), proxies = _origin(url), getproxies()
    options: dict[str, Any] = {"ssl_context": _context_for(url, tls)} if scheme == "https" else {}
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host) or _is_in_a_listed_network(url, proxies.get("no", "")):
        return urllib3.PoolManager(**options)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    return urllib3.ProxyManager(address.url, proxy_headers=login, **options)


def _context_for(url: str, tls: Tls) -> ssl.SSLContext:
    """urllib3 1.26 doesn't tell `ssl` a host that is an address. It checks the host itself, if the context won't."""
    context = tls_context(tls)
    with suppress(ValueError):
        ip_address(str(urlsplit(url).hostname))
        context.check_hostname = False
    return context


def _is_in_a_listed_network(url: str, no_proxy: str) -> bool:
    """Relay reads an entry like 10.0.0.0/8, and urllib doesn't."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(str(urlsplit(url).hostname)) in ip_network(entry.strip(), strict=False):
                return True
    return False
