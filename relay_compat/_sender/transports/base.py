"""What all transports share: how they fail, and their headers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any, Protocol
from urllib.parse import unquote

from relay_compat._document.models import Otlp, Remote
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
    is_unexpected: bool = False  # it came from our own process, as when the host has patched sockets or urllib3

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


class Client(Protocol):
    """Speaks one protocol to one URL, for a `Transport`."""

    def send(self, body: bytes, headers: Mapping[str, str], timeout: float) -> int: ...
    def close(self) -> None: ...


class Headers:
    """A destination's headers, by their names in lower case. Raises ValueError for one that can't be sent."""

    def __init__(self, table: Remote, environ: Mapping[str, str]) -> None:
        self._table = table
        written = table.headers | {name: environ.get(variable, "") for name, variable in table.header_env.items()}
        is_encoded = isinstance(table, Otlp) and table.transport != "grpc"
        self._fixed = {name.lower(): _decoded(value) if is_encoded else value for name, value in written.items()}
        if any(value_fault(table, value) for value in self._fixed.values()):
            raise ValueError("a header's value has a line end or another invisible character")

    def current(self) -> dict[str, str]:
        """Reads the files anew, since tokens rotate."""
        headers = dict(self._fixed)
        for name, path in self._table.header_file.items():
            try:
                value = read_header_file(path)
            except UnreadableError:
                value = ""
            if not value or value_fault(self._table, value):  # it may be in the middle of being rewritten
                raise Undelivered(f"header_file.{name} is missing, empty or not one line", may_retry=True)
            headers[name.lower()] = value
        return headers


def _decoded(value: str) -> str:
    """Relay percent-decodes an OTLP header's value over HTTP, if all of it can be decoded."""
    with suppress(UnicodeDecodeError):
        return value if _STRAY_PERCENT.search(value) else unquote(value, errors="strict")
    return value
