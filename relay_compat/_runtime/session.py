"""One run of Relay's plugin host. Each adapter's `lifecycle` module has a `Session` of this shape."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from relay_compat._deadline import Deadline
from relay_compat._document.models import Spans
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, error, warning
from relay_compat._plan.preparing import Prepared
from relay_compat._plan.shaping import INSTALLED
from relay_compat._registry import installed_adapter
from relay_compat._runtime import draining, forks, gil, shared_files
from relay_compat._runtime.threads import is_on_a_loop
from relay_compat._text import counted

if TYPE_CHECKING:
    from relay_compat._runtime.sending import Sending
    from relay_compat._runtime.trajectory_files import TrajectoryFiles

Diagnostic = Mapping[str, Any]
OWN_KIND = "relay-compat"
_UNDO_SECONDS = 2
_WINDING_UP_SECONDS = 0.2
_LEAST_SECONDS = 1
_LOCKED = "mutation is in progress"
_UNFINISHED_HINT = "end each scope and await each call before closing"


class TakenError(RelayCompatError):
    def __init__(self) -> None:
        super().__init__(
            "Relay was already initialized by other code in this process, and has one owner at a time; "
            "drop that call, or close it before relay_compat.activate"
        )


class Session(ABC):
    """`begin`, `flush` and `end` block, and are called on a thread with no running loop.

    An adapter supplies `start` and `stop`, which are Relay's part of that.
    """

    # The sorts of destination whose failure the release is sure to report.
    reports_failures: frozenset[str] = frozenset({"atof file"})
    is_flushable = False  # whether a flush reaches the destinations that Relay itself serves
    relay: Any
    sending: "Sending | None" = None  # if any destination goes through the sender
    trajectory_files: "TrajectoryFiles | None" = None  # if ATIF's local files are mended

    def __init__(self, prepared: Prepared, *, strip_credentials: bool) -> None:
        self.prepared = prepared
        self.strip_credentials = strip_credentials
        self.is_unusable = False
        self.kept: Collection[str] = ()  # the files that hold this program's earlier data, and so aren't emptied
        self.files: list[shared_files.SharedFile] = []
        self._noted: list[Finding] = []
        self._mends = ExitStack()  # of Relay's events
        self.folder = Path()  # where relative paths start from, should the program leave it
        with suppress(OSError):
            self.folder = Path.cwd()

    def claim_runtime(self) -> None:
        """Raises in a forked child that has lost the threads which `begin` needs."""
        forks.note_started()

    def begin(self) -> None:
        """Starts Relay and the sender, or leaves nothing running."""
        self.refuse_if_taken()
        destinations = self.prepared.destinations
        opened_before = shared_files.opened_for(destinations)
        with ExitStack() as undo:
            if self.prepared.outputs.routes:
                from relay_compat._runtime.sending import Sending

                self.sending = Sending(self.relay, self.prepared, self.is_replaced)
                undo.callback(self.sending.close)
            if files := self.open_trajectory_files():
                undo.callback(files.close)
                self.trajectory_files = files
                self.prepared = replace(self.prepared, document=files.redirect(self.prepared.document))
            if self.prepared.options.spans_as != INSTALLED:
                undo.enter_context(self._mends).callback(installed_adapter().mend_events())
            if self.prepared.options.join_traces:
                from relay_compat._runtime import traces

                undo.enter_context(self._mends).callback(traces.join())
            self._began = time.time()
            self.start()
            undo.callback(self._close_files)
            undo.callback(self.stop, _UNDO_SECONDS)
            shared_files.empty(destinations, self.kept)
            self.files += shared_files.share(destinations, opened_before)
            if self.sending:
                self.sending.subscribe()  # only now are the document's sanitizers in place
            undo.pop_all()

    def open_trajectory_files(self) -> "TrajectoryFiles | None":
        """Makes ready to mend the ATIF files that Relay's plugin will write, if they need it and that can be done."""
        route = self.prepared.outputs.local_atif
        if not (route and self.prepared.document):
            return None
        from relay_compat._runtime.trajectory_files import TrajectoryFiles

        try:
            return TrajectoryFiles(route)
        except OSError as problem:
            self.note(warning("not-mended", f"{route.destination.target} gets Relay's own trajectories: {problem}"))
            return None

    def flush(self, deadline: Deadline) -> bool:
        """Whether all that can be pushed out was dealt with in time."""
        self.relay.subscribers.flush()
        return self.sending is None or self.sending.flush(deadline)

    def expect_end(self, timeout: float) -> None:
        """For each caller who waits for `end`. The sender gives up early enough for its losses to be in the report."""
        if self.trajectory_files:
            self.trajectory_files.begin_closing(timeout)
        if self.sending:
            self.sending.begin_closing(Deadline(max(timeout * 0.9 - _WINDING_UP_SECONDS, timeout / 2)))

    def end(self, timeout: float) -> None:
        """The sender's threads deliver while Relay closes, so a hung collector of one doesn't cost the other's time."""
        with ExitStack() as steps:
            steps.enter_context(gil.hurrying())  # mending and its imports take the GIL thousands of times
            steps.enter_context(self._mends)
            steps.callback(self._close_files)
            if sending := self.sending:
                steps.callback(sending.close)
                steps.callback(sending.finish)
            if self.trajectory_files:
                steps.callback(self.trajectory_files.close)
            steps.callback(self.stop, timeout)
            if sending:
                waited = Deadline(timeout)
                self.relay.subscribers.flush()  # from 0.7 this waits for calls in flight, whose ends we must still get
                sending.stop_feeding()
                self.expect_end(max(timeout, _LEAST_SECONDS) if waited.has_passed() else 0)
            elif self.files:
                self.relay.subscribers.flush()
            for file in self.files:
                file.let_relay_close()

    def _close_files(self) -> None:
        for file in self.files:
            file.close()

    def refuse_if_taken(self) -> None:  # noqa: B027 - most find that out by starting
        """Raises if other code owns Relay."""

    @classmethod
    @abstractmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        """Relay's verdict on the document as it is, with no files merged in."""

    @abstractmethod
    def start(self) -> None:
        """Leaves nothing running if it raises."""

    @abstractmethod
    def stop(self, timeout: float) -> None:
        """Raises whatever Relay raised, but only after making room for the next session, if that can be done."""

    @abstractmethod
    def diagnostics(self) -> list[Diagnostic]:
        """Those of the start, and those of the run so far, which have a `count`."""

    def findings(self) -> list[Finding]:
        """Ours, beside Relay's diagnostics."""
        findings = [*self._noted, *(self.sending.findings() if self.sending else ())]
        findings += self.trajectory_files.findings() if self.trajectory_files else ()
        findings += [file.failure for file in self.files if file.failure]
        is_said = any(finding.code == "unfinished-scope" for finding in findings)
        if self.sending and not is_said and (number := self.sending.open_scopes()):
            findings.append(_unfinished_scope(counted(number, "scope")))
        return findings

    def note(self, finding: Finding) -> None:
        if finding not in self._noted:
            self._noted.append(finding)

    def note_unfinished(self) -> None:
        """Call this on the thread that closes."""
        if any(isinstance(each.table, Spans) for each in self.prepared.destinations):
            self._noted += _unfinished_here(self.relay, self._began, self.calls_left_behind)

    def calls_left_behind(self, loop: asyncio.AbstractEventLoop) -> int:
        """The managed calls in flight on the loop that a close won't wait for."""
        return 0

    def is_replaced(self) -> bool:
        return False

    def dynamic_plugins(self) -> list[Any]:
        """Relay's report on the plugins that it loaded from its own files."""
        return []


def listed(report: Mapping[str, Any]) -> list[Diagnostic]:
    return [*report.get("diagnostics", ()), *report.get("runtime_diagnostics", ())]


def _unfinished_here(
    relay: Any, since: float, count_calls: Callable[[asyncio.AbstractEventLoop], int]
) -> list[Finding]:
    """Finds what is open where only the closing thread can see it: on its scope stack since a time, and on its loop."""
    findings = []
    top = relay.scope.get_handle() if relay.scope_stack_active() else None
    if top and top.parent_uuid and _milliseconds(top.uuid) >= int(since * 1000):
        findings.append(_unfinished_scope(f"the scope {top.name[:60]!r}"))
    if is_on_a_loop() and (calls := count_calls(asyncio.get_running_loop())):
        findings.append(_unfinished_scope(counted(calls, "managed call")))
    return findings


def _unfinished_scope(what: str) -> Finding:
    return error(
        "unfinished-scope",
        f"{what} had not ended at the close; a span is sent only for what has",
        hint=_UNFINISHED_HINT,
    )


def _milliseconds(uuid: str) -> int:
    """A version 7 UUID begins with the time."""
    return int.from_bytes(UUID(uuid).bytes[:6])


class _Marker:
    """A component that does nothing, but whose diagnostic shows that the active configuration is still ours."""

    def validate(self, config: dict[str, str]) -> list[dict[str, str]]:
        return [{"level": "warning", "code": f"{OWN_KIND}.owner", "message": config["token"]}]

    def register(self, config: object, context: object) -> None:
        pass


class GlobalSession(Session):
    """A session on the lines before 0.9, which have one configuration a process that any code may replace."""

    _token = ""
    _final: Mapping[str, Any] | None = None

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return list(cls.relay.plugin.validate(document)["diagnostics"])

    def refuse_if_taken(self) -> None:
        if self.relay.plugin.report() is not None:
            raise TakenError

    def start(self) -> None:
        plugin, document = self.relay.plugin, self.prepared.document
        if OWN_KIND not in plugin.list_kinds():  # it stays, so that Relay can roll back a host's failed replacement
            plugin.register(OWN_KIND, _Marker())
        self._token = f"activated by relay-compat ({uuid4().hex})"
        marker = {"kind": OWN_KIND, "config": {"token": self._token}}
        with ExitStack() as undo:
            if policy := self.prepared.redaction:
                from relay_compat._redaction import running

                draining.at_exit()
                undo.callback(running.install(policy))
            asyncio.run(plugin.initialize(document | {"components": [*document["components"], marker]}))
            self._redacting = undo.pop_all()

    def stop(self, timeout: float) -> None:
        with self._redacting:  # until the last event has gone
            if not self.is_replaced():
                self._clear()

    def _clear(self) -> None:
        plugin = self.relay.plugin
        self.relay.subscribers.flush()
        self._final = plugin.report()
        try:
            plugin.clear()
        except BaseException:
            self._final = plugin.report() or self._final  # drops are counted only now
            try:
                plugin.clear()
            except RuntimeError as again:
                self.is_unusable = _LOCKED in str(again)
            raise

    def diagnostics(self) -> list[Diagnostic]:
        return listed(self._final or ({} if self.is_replaced() else self.relay.plugin.report() or {}))

    def is_replaced(self) -> bool:
        report = self.relay.plugin.report() or {"diagnostics": ()}
        return self._final is None and all(each["message"] != self._token for each in report["diagnostics"])
