"""How each destination is doing: exactly for those that the sender serves, and by Relay's word for the rest."""

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from relay_compat._deadline import Deadline
from relay_compat._document import urls
from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._findings import Report
from relay_compat._runtime import reporting
from relay_compat._runtime.session import Diagnostic, Session

State = Literal["ok", "failing", "unknown"]
_STATES: dict[bool | None, State] = {True: "ok", False: "failing", None: "unknown"}
_LOOK_SECONDS = 1
_OTHER_KINDS = ("atof", "atif", *SIGNALS)  # than spans
_RECENT_SECONDS = 60  # Relay tells of failures, and never of a recovery


@dataclass(frozen=True)
class DestinationStatus:
    """How one destination is doing. Whatever can't be known is None, as the counts are where Relay itself sends.

    kind: "atof", "atif", "full", "gen_ai", "openinference", "logs" or "metrics".
    target: its URL or path, without credentials.
    state: "ok" or "failing", by the latest attempt; "unknown" before the first, or if its outcome can't be seen.
    sent, lost, queued: numbers of spans, log records, metrics or events, since the start.
    last_success: when it last took data, as `time.time()` counts.
    last_error: the cause of its latest failure, which stays after a recovery.
    """

    kind: str
    target: str
    state: State = "unknown"
    sent: int | None = None
    lost: int | None = None
    queued: int | None = None
    last_success: float | None = None
    last_error: str | None = None


class Watch:
    """Follows Relay's diagnostics for one session."""

    def __init__(self, session: Session) -> None:
        self._session, self._natives = session, session.prepared.outputs.natives
        self._counts: dict[tuple[str, str], int] = {}
        self._failures: dict[int, tuple[str, Deadline]] = {}  # by the destination's id
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, name="relay-compat-watch", daemon=True)
        # A file's failure shows only at the close.
        if {*map(reporting.sort_of, self._natives)} & (session.reports_failures - {"atof file"}):
            self._thread.start()

    def end(self, timeout: float) -> None:
        self._ended.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def look(self) -> None:
        """Logs each failure that Relay hasn't told of lately."""
        for diagnostic in self._session.diagnostics():
            key = diagnostic["code"], diagnostic.get("field") or ""
            findings = list(reporting.from_diagnostics([diagnostic], self._session.prepared))
            if not reporting.has_failed(findings) or self._counts.get(key) == diagnostic.get("count"):
                continue
            self._counts[key] = diagnostic.get("count", 0)
            concerned = [*map(id, _concerned(diagnostic, self._natives))]
            if not all(map(self._is_failing, concerned)) and not self._ended.is_set():
                reporting.log.warning("%s", findings[0])
            self._failures.update(dict.fromkeys(concerned, (findings[0].message, Deadline(_RECENT_SECONDS))))

    def statuses(self, final: Report | None) -> list[DestinationStatus]:
        self.look()
        routed = dict(self._routed())
        return [routed.get(id(each)) or self._native(each, final) for each in self._session.prepared.destinations]

    def _keep_looking(self) -> None:
        while not self._ended.wait(_LOOK_SECONDS):
            self.look()

    def _is_failing(self, destination_id: int) -> bool:
        return destination_id in self._failures and not self._failures[destination_id][1].has_passed()

    def _native(self, destination: Destination, final: Report | None) -> DestinationStatus:
        state: State = "failing" if self._is_failing(id(destination)) else "unknown"
        if final and not reporting.has_failed(final.findings) and reporting.is_confirmed(destination, self._session):
            state = "ok"
        last_error, _ = self._failures.get(id(destination), (None, None))
        return DestinationStatus(destination.kind, destination.target, state, last_error=last_error)

    def _routed(self) -> Iterator[tuple[int, DestinationStatus]]:
        sending = self._session.sending
        for pipeline in sending.pipelines if sending else ():
            destination, ledger = pipeline.route.destination, pipeline.ledger
            counts = ledger.sent, ledger.lost, len(pipeline.courier.outbox)
            news = ledger.last_success, ledger.last_error
            state = _STATES[ledger.is_working]
            yield id(destination), DestinationStatus(destination.kind, destination.target, state, *counts, *news)


def _concerned(diagnostic: Diagnostic, natives: Sequence[Destination]) -> list[Destination]:
    """Relay names the kind in its code, the origin in its message, and a place in its own list in its field."""
    kind = next((kind for kind in _OTHER_KINDS if kind in diagnostic["code"]), None)
    alike = [each for each in natives if (each.kind == kind if kind else each.kind not in _OTHER_KINDS)]
    named = [each for each in alike if _is_named(each, diagnostic["message"])]
    place = re.search(r"\[(\d+)]", diagnostic.get("field") or "")
    at_place = alike[int(place[1]) :][:1] if place else []
    return [each for each in at_place if _is_named(each, diagnostic["message"])] or named or at_place or alike


def _is_named(destination: Destination, message: str) -> bool:
    url = urls.split(destination.url or "")
    return url is not None and url.netloc.rpartition("@")[2].lower() in message
