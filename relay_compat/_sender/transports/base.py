"""What all transports share: how they fail, their headers, and whom they trust."""

import os
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any
from urllib.parse import unquote

from relay_compat._document.models import Otlp, Tls
from relay_compat._errors import UnreadableError
from relay_compat._plan.credentials import read_header_file
from relay_compat._plan.rules import value_fault

NO_ANSWER = "no answer in time"
CREDENTIALS_HINT = "check the credentials in headers, header_env or header_file"
CERTIFICATE_HINT = "check the host's name; a private authority goes in tls.certificate, yours in tls.client_certificate"
LONGEST_TIMEOUT = 86_400  # locks and sockets refuse to wait for centuries
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


@dataclass(eq=False)
class Undelivered(Exception):
    """Its text is the cause, fit to be shown."""

    cause: str
    hint: str | None = None
    may_retry: bool = False
    retry_after: float = 0  # seconds, where the destination asks for a pause
    is_too_large: bool = False
    may_be_the_request: bool = False  # the destination was reached, and might take another request
    is_certain: bool = True  # false for an answer that may mean success, but not in OTLP's words

    def __reduce__(self) -> tuple[Any, ...]:
        return Undelivered, astuple(self)

    def __str__(self) -> str:
        return self.cause


class Transport(ABC):
    timeout: float = LONGEST_TIMEOUT  # of each request, in seconds

    @abstractmethod
    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        """Makes one attempt. Gives the number of items that the destination rejected, or raises Undelivered."""

    @abstractmethod
    def close(self) -> None:
        """Also ends a `send` that another thread is waiting in."""


class RemoteTransport(Transport):
    def __init__(self, table: Any) -> None:
        self.table = table
        self.timeout = min((table.timeout_millis or 1) / 1000, LONGEST_TIMEOUT)
        written = table.headers | {name: os.environ.get(variable, "") for name, variable in table.header_env.items()}
        is_encoded = isinstance(table, Otlp) and table.transport != "grpc"
        self._headers = {name.lower(): _decoded(value) if is_encoded else value for name, value in written.items()}
        if any(value_fault(table, value) for value in self._headers.values()):
            raise ValueError("a header's value has a line end or another invisible character")

    def headers(self) -> dict[str, str]:
        """Files are read for each request, since tokens rotate."""
        headers = dict(self._headers)
        for name, path in self.table.header_file.items():
            try:
                value = read_header_file(path)
            except UnreadableError:
                value = ""
            if not value or value_fault(self.table, value):  # it may be in the middle of being rewritten
                raise Undelivered(f"header_file.{name} is missing, empty or not one line", may_retry=True)
            headers[name.lower()] = value
        return headers


def tls_context(tls: Tls) -> ssl.SSLContext:
    """As in Relay, an endpoint's own authority replaces the system's. Raises ValueError for a file that won't do."""
    try:
        context = ssl.create_default_context(cafile=tls.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse authorities that Relay takes
    except OSError:
        raise ValueError("tls.certificate is not a PEM certificate") from None
    try:
        if tls.client_certificate:
            context.load_cert_chain(tls.client_certificate, tls.private_key, password="")  # never prompts for one
    except OSError:
        raise ValueError(
            "tls.client_certificate and tls.private_key are not a matching, unencrypted PEM pair"
        ) from None
    return context


def unreachable(problem: BaseException) -> Undelivered:
    """In the system's words, since those of libraries quote the URL."""
    while not isinstance(problem, OSError) and (inner := problem.__cause__ or problem.__context__):
        problem = inner
    if isinstance(problem, TimeoutError):
        return Undelivered(NO_ANSWER, may_retry=True, may_be_the_request=True)
    if isinstance(problem, ssl.SSLError):
        reason = getattr(problem, "verify_message", None) or problem.reason or "the connection was cut"
        return Undelivered(f"TLS: {reason}", CERTIFICATE_HINT, may_retry=True)
    cause = getattr(problem, "strerror", None) or type(problem).__name__
    is_cut = isinstance(problem, ConnectionResetError | ConnectionAbortedError | BrokenPipeError)
    return Undelivered(cause, may_retry=True, may_be_the_request=is_cut)


def _decoded(value: str) -> str:
    """Relay percent-decodes an OTLP header's value over HTTP, if all of it can be decoded."""
    with suppress(UnicodeDecodeError):
        return value if _STRAY_PERCENT.search(value) else unquote(value, errors="strict")
    return value
