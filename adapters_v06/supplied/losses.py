"""Counts the spans that an endpoint didn't get, by cause."""

import logging
import threading
from collections import Counter

from relay_compat._document.hub import Endpoint
from relay_compat._findings import Finding, error
from relay_compat._text import counted

_VERBS = {"delivery-failed": "not delivered", "telemetry-dropped": "dropped"}


class Losses:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._lock = threading.RLock()  # a signal handler may ask for findings while its thread already does
        self._counts: Counter[tuple[str, str]] = Counter()
        self._logged: set[tuple[str, str]] = set()
        self.is_quiet = False

    def fail(self, cause: str, number: int = 1) -> None:
        with self._lock:
            self._counts["delivery-failed", cause] += number

    def drop(self, cause: str) -> None:
        with self._lock:
            self._counts["telemetry-dropped", cause] += 1

    def findings(self) -> list[Finding]:
        return [*self._by_cause().values()]

    def log_new(self) -> None:
        """Each cause once, so that a process that runs for months needn't close to hear of it."""
        for cause, finding in self._by_cause().items():
            if cause not in self._logged and not self.is_quiet:
                self._logged.add(cause)
                logging.getLogger("relay_compat").warning("%s", finding)

    def _by_cause(self) -> dict[tuple[str, str], Finding]:
        with self._lock:
            counts = +self._counts
        return {key: self._finding(*key, number) for key, number in counts.items()}

    def _finding(self, code: str, cause: str, number: int) -> Finding:
        endpoint = self._endpoint
        message = f"{counted(number, 'span')} {_VERBS[code]} ({cause}) for {endpoint.type} at {endpoint.endpoint}"
        return error(code, message, field=endpoint.origin.field or None, path=endpoint.origin.path)
