"""Turns what Relay and the sender say into findings, a verdict on delivery, and each destination's status."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from relay_compat._deadline import Deadline
from relay_compat._document import urls
from relay_compat._document.destinations import SIGNALS, Destination, Key
from relay_compat._document.envelope import KIND
from relay_compat._document.models import Otlp, Remote, Resource
from relay_compat._findings import Delivery, Finding, Report, Severity, error, warning
from relay_compat._plan.preparing import Prepared
from relay_compat._runtime.session import OWN_KIND, Diagnostic, Session
from relay_compat._secrets import mask_known
from relay_compat._text import counted
from relay_compat._threads import Bell, Thread

if TYPE_CHECKING:
    from relay_compat._sender.stats import DeliveryStats

log = logging.getLogger("relay_compat")
_FAILURES = (
    "forked-process",
    "delivery-failed",
    "telemetry-dropped",
    "activation-replaced",
    "relay-unusable",
    "unfinished-scope",
)
_DOUBTS = ("delivery-unconfirmed", "otel-sdk-disabled", "spooled")
# By a word in the code of a diagnostic from the run.
_RUNTIME_CODES = {"dropped": "telemetry-dropped", "failed": "delivery-failed", "disabled": "delivery-failed"}
_REPLACED = "other code replaced or cleared Relay's configuration, so ours stopped exporting; theirs is left running"
_ALREADY_SAID = ("plugin.configuration_inherited", "plugin.component_reenabled", f"{OWN_KIND}.owner")
_HOUSEKEEPING = "completed_span_context_expired"  # Relay has forgotten a span that ended a minute ago


def so_far(session: Session) -> list[Finding]:
    diagnostics = [*_of_the_plugin(session), *(session.sending.diagnostics() if session.sending else ())]
    findings = [*from_diagnostics(diagnostics, session.prepared), *session.findings()]
    return [*findings, error("activation-replaced", _REPLACED)] if session.is_replaced() else findings


def _of_the_plugin(session: Session) -> list[Diagnostic]:
    sending = session.sending
    return [each for each in session.diagnostics() if not (sending and sending.is_about_a_feed(each["message"]))]


def from_diagnostics(diagnostics: Iterable[Diagnostic], prepared: Prepared) -> Iterator[Finding]:
    for diagnostic in diagnostics:
        code, is_error = diagnostic["code"], diagnostic.get("level") == "error"
        if code in _ALREADY_SAID or code.endswith(_HOUSEKEEPING) or (code == f"{KIND}.unknown_field" and not is_error):
            continue
        if code.startswith("atof.stream") and _is_of_an_earlier_run(diagnostic["message"], prepared):
            continue
        message = f"{scrub(diagnostic['message'], prepared)} ({code}"
        message += f", count {diagnostic['count']})" if "count" in diagnostic else ")"
        ours = next((ours for word, ours in _RUNTIME_CODES.items() if word in code and "count" in diagnostic), None)
        severity: Severity = "error" if ours or is_error else "warning"
        yield Finding(ours or "relay-diagnostic", message, severity, diagnostic.get("field"))


def _is_of_an_earlier_run(message: str, prepared: Prepared) -> bool:
    """A closed activation's stream may go on reconnecting, and report to whichever one is active."""
    named = re.findall(r"://(?:[^\s/]*@)?([\w.:\[\]-]*[\w\]])", message)
    ours = [str(each.url).lower() for each in prepared.destinations if each.kind == "atof" and each.url]
    return not ours or (bool(named) and not any(host.lower() in url for host in named for url in ours))


def scrub(said: object, prepared: Prepared) -> str:
    """Relay's words, less any header value that they quote."""
    remotes = [table for table in prepared.config.tables() if isinstance(table, Remote)]
    secrets = [value for table in remotes for value in table.headers.values()]
    secrets += [os.environ.get(name, "") for table in remotes for name in table.header_env.values()]
    return mask_known(str(said), secrets)[:1000]


def has_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.code in _FAILURES for finding in findings)


def delivery(findings: Sequence[Finding], session: Session) -> Delivery:
    """For a session whose destinations have all had their say."""
    if has_failed(findings):
        return "failed"
    is_known = all(is_confirmed(each, session) for each in session.prepared.outputs.natives)
    return "ok" if is_known and not any(finding.code in _DOUBTS for finding in findings) else "unknown"


def after_flush(findings: tuple[Finding, ...], session: Session) -> Report:
    """The destinations of Relay's plugin can't be pushed, and some tell of a failure only at the close."""
    from relay_compat._runtime import turns  # it imports Relay, which a report by itself doesn't need

    unsettled = [] if session.is_flushable else session.prepared.outputs.natives
    if batched := dict.fromkeys(each.target for each in unsettled if isinstance(each.table, Resource)):
        message = f"Relay sends its batches for {', '.join(batched)} only in its own time"
        findings += (warning("not-flushed", message, hint="only the sender's can be pushed; see `reliable`"),)
    if waiting := turns.count_waiting_scopes():
        message = f"{counted(waiting, 'span')} can't be sent until a task that began inside leaves its own scope"
        findings += (warning("not-flushed", message),)
    verdict = delivery(findings, session)
    return Report(findings, "unknown" if (unsettled or waiting) and verdict == "ok" else verdict)


def is_confirmed(destination: Destination, session: Session) -> bool:
    """Whether Relay's silence about one of its own destinations means success.

    It never does for an OTLP collector: Relay takes any 200 for one, a rejection or a login page too. Nor does it
    for a WebSocket, which Relay may close while the server has yet to read.
    """
    is_blind = isinstance(destination.table, Otlp) or getattr(destination.table, "transport", None) == "websocket"
    return sort_of(destination) in session.reports_failures and not is_blind


def sort_of(destination: Destination) -> str:
    if destination.kind == "atof":
        return "atof file" if destination.file else "atof stream"
    return "atif" if destination.kind == "atif" else "otlp"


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
    sent, lost: numbers of spans, log records, metrics, events or trajectories, since the start.
    queued, spooled: the numbers that wait in memory, and on disk.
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
    spooled: int | None = None


class Watch:
    """Follows Relay's diagnostics for one session."""

    def __init__(self, session: Session) -> None:
        self._session, self._natives = session, session.prepared.outputs.natives
        self._counts: dict[tuple[str, str], int] = {}
        self._failures: dict[Key, tuple[str, Deadline]] = {}
        self._has_ended, self._bell = False, Bell()
        self._thread: Thread | None = None
        # A file's failure shows only at the close.
        if {*map(sort_of, self._natives)} & (session.reports_failures - {"atof file"}):
            self._thread = Thread(self._keep_looking, "relay-compat-watch")

    def end(self, timeout: float) -> None:
        self._has_ended = True
        self._bell.ring()
        if self._thread:
            self._thread.join(timeout)

    def look(self) -> None:
        """Logs each failure that Relay hasn't told of lately."""
        for diagnostic in _of_the_plugin(self._session):
            key = diagnostic["code"], diagnostic.get("field") or ""
            findings = list(from_diagnostics([diagnostic], self._session.prepared))
            if not has_failed(findings) or self._counts.get(key) == diagnostic.get("count"):
                continue
            self._counts[key] = diagnostic.get("count", 0)
            concerned = [each.key for each in _concerned(diagnostic, self._natives)]
            if not all(map(self._is_failing, concerned)) and not self._has_ended:
                log.warning("%s", findings[0])
            self._failures.update(dict.fromkeys(concerned, (findings[0].message, Deadline(_RECENT_SECONDS))))

    def statuses(self, final: Report | None) -> list[DestinationStatus]:
        self.look()
        routed = dict(self._routed())
        return [routed.get(each.key) or self._native(each, final) for each in self._session.prepared.destinations]

    def _keep_looking(self) -> None:
        self._bell.wait(_LOOK_SECONDS)
        while not self._has_ended:
            self.look()
            self._bell.wait(_LOOK_SECONDS)

    def _is_failing(self, key: Key) -> bool:
        return key in self._failures and not self._failures[key][1].has_passed()

    def _native(self, destination: Destination, final: Report | None) -> DestinationStatus:
        state: State = "failing" if self._is_failing(destination.key) else "unknown"
        if final and not has_failed(final.findings) and is_confirmed(destination, self._session):
            state = "ok"
        last_error, _ = self._failures.get(destination.key, (None, None))
        return DestinationStatus(destination.kind, destination.target, state, last_error=last_error)

    def _routed(self) -> Iterator[tuple[Key, DestinationStatus]]:
        sending = self._session.sending
        for pipeline in sending.pipelines if sending else ():
            destination, delivery = pipeline.route.destination, pipeline.delivery
            yield destination.key, _counted(destination, pipeline.stats, delivery.queued, delivery.spooled)
        files = self._session.trajectory_files
        if files and files.stats.is_working is not None and not self._is_failing(files.route.destination.key):
            yield files.route.destination.key, _counted(files.route.destination, files.stats, None, None)


def _counted(
    destination: Destination, stats: "DeliveryStats", queued: int | None, spooled: int | None
) -> DestinationStatus:
    return DestinationStatus(
        destination.kind,
        destination.target,
        _STATES[stats.is_working],
        sent=stats.sent,
        lost=stats.lost,
        queued=queued,
        spooled=spooled,
        last_success=stats.last_success,
        last_error=stats.last_error,
    )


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
