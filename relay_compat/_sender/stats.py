"""What has become of one destination's data. Each change for the worse, and each recovery, is logged once."""

import logging
import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from relay_compat._findings import Finding
from relay_compat._plan.routing import Route
from relay_compat._sender.transports import Undelivered
from relay_compat._text import counted
from relay_compat._threads import RLock

_NOUNS = {"traces": "span", "logs": "log record", "metrics": "metric", "events": "event", "trajectories": "trajectory"}
_PLURALS = {"trajectories": "trajectories"}
_FAILED, _DROPPED, _UNCONFIRMED = "delivery-failed", "telemetry-dropped", "delivery-unconfirmed"
_UNMENDED = "not-mended"
_VERBS = {_FAILED: "not delivered", _DROPPED: "dropped", _UNCONFIRMED: "not confirmed", _UNMENDED: "left unchanged"}
_LOSSES = (_FAILED, _DROPPED)
log = logging.getLogger("relay_compat")


class _Fault(NamedTuple):
    code: str
    cause: str
    hint: str | None = None
    is_of_span_events: bool = False  # their spans arrived, and don't count as lost


class DeliveryStats:
    """Counts what one destination has taken and what it has lost, by cause."""

    def __init__(self, route: Route) -> None:
        self._route, self._name = route, f"{route.destination.kind} at {route.destination.target}"
        self._lock = RLock()  # a signal handler may ask for findings while its thread already does
        self._counts: Counter[_Fault] = Counter()
        self._ongoing: set[_Fault] = set()  # met, and logged, since the last success
        self.sent = 0
        self.last_success: float | None = None
        self.last_error: str | None = None
        self.is_quiet = False

    @property
    def lost(self) -> int:
        with self._lock:
            whole = {fault: number for fault, number in self._counts.items() if not fault.is_of_span_events}
            return sum(number for fault, number in whole.items() if fault.code in _LOSSES)

    @property
    def is_working(self) -> bool | None:
        """Whether the latest attempt succeeded; None if there was none, or its outcome is unknown."""
        with self._lock:
            if any(fault.code != _UNCONFIRMED for fault in self._ongoing):
                return False
            return True if self.last_success and not self._ongoing else None

    def deliver(self, number: int, rejected: int, *, has_caught_up: bool) -> None:
        """Counts an answered request. A destination that takes data more slowly than it is dropped hasn't recovered."""
        with self._lock:
            self.sent += number - rejected
            if rejected < number:
                self.last_success = time.time()
            has_recovered = bool(self._ongoing) and not rejected
            if has_recovered and not has_caught_up:
                has_recovered = all(fault.code != _DROPPED for fault in self._ongoing)
            if has_recovered:
                self._ongoing.clear()
        if rejected:
            self.fail(Undelivered("rejected by the collector"), rejected)
        if has_recovered and not self.is_quiet:
            log.warning("delivery has recovered for %s; lost so far: %s", self._name, self._counted(self.lost))

    def postpone(self, problem: Undelivered, number: int) -> None:
        """Notes a failed attempt that won't be the last."""
        self._meet(_Fault(_FAILED, problem.cause, problem.hint), number, "; trying again")

    def fail(self, problem: Undelivered, number: int) -> None:
        self._count(_Fault(_FAILED if problem.is_certain else _UNCONFIRMED, problem.cause, problem.hint), number)

    def drop(self, cause: str, number: int = 1) -> None:
        self._count(_Fault(_DROPPED, cause), number)

    def drop_span_events(self, cause: str, number: int) -> None:
        self._count(_Fault(_DROPPED, cause, is_of_span_events=True), number)

    def note_unprocessed(self, cause: str, number: int) -> None:
        """Counts items that go on as Relay made them."""
        with self._lock:
            self._counts[_Fault(_UNMENDED, cause)] += number

    def findings(self) -> list[Finding]:
        with self._lock:
            return [self._finding(fault, number) for fault, number in self._counts.items()]

    def spooled_finding(self, number: int) -> Finding:
        origin, cause = self._route.destination.table.origin, f" ({self.last_error})" if self.last_error else ""
        message = f"{self._counted(number)} in the spool{cause} for {self._name}"
        hint = "this process or a later one with the same destination sends them; `relay-compat spool` lists them"
        return Finding("spooled", message, "warning", origin.field or None, origin.path, hint=hint)

    def _count(self, fault: _Fault, number: int) -> None:
        if number:
            with self._lock:
                self._counts[fault] += number
            self._meet(fault, number)

    def _meet(self, fault: _Fault, number: int, outlook: str = "") -> None:
        with self._lock:
            is_new, self.last_error = fault not in self._ongoing, fault.cause
            self._ongoing.add(fault)
        if is_new and not self.is_quiet:
            finding = self._finding(fault, number)
            log.warning("%s", replace(finding, message=finding.message + outlook))

    def _finding(self, fault: _Fault, number: int) -> Finding:
        origin = self._route.destination.table.origin
        what = counted(number, "span event") if fault.is_of_span_events else self._counted(number)
        message = f"{what} {_VERBS[fault.code]} ({fault.cause}) for {self._name}"
        finding = Finding(fault.code, message, "error", origin.field or None, origin.path, hint=fault.hint)
        return finding if fault.code in _LOSSES else replace(finding, severity="warning")

    def _counted(self, number: int) -> str:
        return counted(number, _NOUNS[self._route.signal], _PLURALS.get(self._route.signal))
