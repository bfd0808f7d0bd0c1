"""What `activate` returns."""

import asyncio
import threading
from concurrent.futures import Future, wait
from typing import Any, Self

from relay_compat import _registry
from relay_compat._deadline import Deadline, checked_timeout
from relay_compat._document.hub import Resource, Spans
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, Report, error, warning
from relay_compat._runtime import draining, exits, forks, reporting, starting, unfinished, variables
from relay_compat._runtime.session import Session
from relay_compat._runtime.sigterm import SigtermHandler
from relay_compat._runtime.status import DestinationStatus, Watch
from relay_compat._runtime.worker import Worker, finished, is_on_a_loop
from relay_compat._text import counted

_GRACE_SECONDS = 1.0  # at exit, for a close that has missed its deadline once already
_PATIENCE_SECONDS = 10.0  # of the next activation, with such a close
_WATCH_SECONDS = 1.0
_UNUSABLE = "a failed close has locked Relay's plugin host for good; only a new process can activate again"
_REPLACED = "other code replaced or cleared Relay's configuration, so ours stopped exporting; theirs is left running"
_LATE_HINT = "a collector hangs, or a managed call is in flight; inside a running loop, use `async with` or aclose"
_LATE_FLUSH_HINT = "a collector is away, or a sanitizer or a managed call needs the loop; inside one, await flush_async"


class Activation:
    """A started configuration, as `relay_compat.activate` returns it.

    Leaving its `with` or `async with` block closes it, and so does exit. No method raises for a delivery fault: the
    `Report` has it, and so has the `relay_compat` logger.

        with relay_compat.activate("plugins.toml", reliable=True) as activation:
            run_job()
            healthy = all(each.state != "failing" for each in activation.status())
        assert activation.report.delivery == "ok"
    """

    release: str | None = None
    """The version of Relay that runs it; None if there is none, under `required=False`."""

    def __init__(self, findings: tuple[Finding, ...] = ()) -> None:
        self._findings = findings

    @property
    def report(self) -> Report:
        """What is known so far; after closing, the final report."""
        return Report(self._findings)

    def status(self) -> list[DestinationStatus]:
        """How each destination is doing now. It sends nothing and waits for nothing, so it suits a health check."""
        return []

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """Delivers every event and finished span so far, within `timeout` seconds, and stays open.

        The batches of an OTLP output that Relay itself serves can't be pushed; the report says so. With
        `reliable=True` there is none.
        """
        return self.report

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """The same as `flush`, while the loop goes on."""
        return self.report

    def close(self, timeout: float | None = None) -> Report:
        """Delivers what is queued and stops, within `timeout` seconds (default: `close_timeout`)."""
        return self.report

    async def aclose(self, timeout: float | None = None) -> Report:
        """The same as `close`, while the loop goes on."""
        return self.report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<Activation on Relay {self.release}>"


class Running(Activation):
    """The base class by itself stands for a process with no Relay to start."""

    def __init__(self, session: Session, close_timeout: float, handle_sigterm: bool) -> None:
        super().__init__(tuple(session.prepared.findings))
        self.release = _registry.installed().version
        self._session, self._timeout = session, close_timeout
        self._lock = threading.RLock()  # a signal handler may close while the same thread is closing
        self._stopping: Future[Report] | None = None
        self._missed: Finding | None = None
        self._logged: set[Finding] = set()
        exits.guard()
        self._worker = Worker("relay-compat")
        try:
            starting.start(session, self._worker)
        except BaseException:
            self._worker.retire(wait=_GRACE_SECONDS)
            raise
        self._watch, self._watch_ends = Watch(session), threading.Event()
        self._watcher = threading.Thread(target=self._keep_watch, name="relay-compat-watch", daemon=True)
        if self._watch.has_news_to_expect:
            self._watcher.start()
        exits.at_exit(self._close_at_exit)
        self._sigterm = SigtermHandler(self.close, close_timeout) if handle_sigterm else None
        self._log(self.report)

    @property
    def report(self) -> Report:
        if forks.in_child():
            return Report((*self._findings, error("forked-process", forks.REMEDY)), "failed")
        if self._stopping and self._stopping.done():
            return self._stopping.result()
        findings = (*self._so_far(), *filter(None, [self._missed]))
        return Report(findings, "failed" if reporting.has_failed(findings) else "unknown")

    def status(self) -> list[DestinationStatus]:
        if forks.in_child():
            destinations = self._session.prepared.destinations
            return [
                DestinationStatus(each.kind, each.target, "failing", last_error=forks.REMEDY) for each in destinations
            ]
        return self._watch.statuses(self._stopping.result() if self._stopping and self._stopping.done() else None)

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        seconds = checked_timeout(timeout)
        flushing = self._begin_flushing(seconds)
        wait([flushing], draining.worth_blocking(seconds))
        return self._flushed(flushing)

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        seconds = checked_timeout(timeout)
        flushing = self._begin_flushing(seconds)
        await finished(flushing, seconds)
        return self._flushed(flushing)

    def close(self, timeout: float | None = None) -> Report:
        if not forks.in_child():
            stopping, seconds = self._begin_stopping(timeout)
            deadline = Deadline(seconds)
            worth_waiting = seconds if stopping.done() else draining.worth_blocking(seconds)
            self._end_waiting(bool(wait([stopping], worth_waiting).done), round(seconds - deadline.left(), 1))
        return self._log(self.report)

    async def aclose(self, timeout: float | None = None) -> Report:
        if not forks.in_child():
            stopping, seconds = self._begin_stopping(timeout)
            self._end_waiting(await finished(stopping, seconds), seconds)
        return self._log(self.report)

    def _make_way(self) -> None:
        """Raises unless another activation can start."""
        if self._stopping is None:
            raise RelayCompatError("Relay is already activated in this process; close that activation first")
        if not wait([self._stopping], max(self._timeout, _PATIENCE_SECONDS)).done:
            raise RelayCompatError(f"the last activation is still closing: {_LATE_HINT}")
        if self._session.is_unusable:
            raise RelayCompatError(_UNUSABLE)

    def _begin_stopping(self, timeout: float | None) -> tuple[Future[Report], float]:
        # One missed deadline is enough, unless the caller asks for another.
        seconds = checked_timeout(timeout) if timeout is not None else 0 if self._missed else self._timeout
        with self._lock:
            self._session.expect_end(seconds)
            if self._stopping is None:
                self._watch_ends.set()
                self._note_unfinished()
                self._stopping = self._worker.submit(lambda: self._stop(seconds))
                self._worker.retire()
            return self._stopping, seconds

    def _note_unfinished(self) -> None:
        """On the caller's thread, whose scopes and loop these are."""
        session = self._session
        if not any(isinstance(each.table, Spans) for each in session.prepared.destinations):
            return
        for finding in unfinished.on_this_stack(session.relay, session.began):
            session.note(finding)
        if is_on_a_loop() and (calls := session.calls_left_behind(asyncio.get_running_loop())):
            session.note(unfinished.finding(counted(calls, "managed call")))

    def _begin_flushing(self, seconds: float) -> Future[Any]:
        forks.refuse_in_child()
        deadline = Deadline(seconds)
        with self._lock:
            return self._stopping or self._worker.submit(lambda: self._flush(deadline))

    def _flush(self, deadline: Deadline) -> bool:
        try:
            return self._session.flush(deadline)
        except BaseException as problem:  # a Rust panic is no Exception
            self._session.note(error("delivery-failed", reporting.scrub(problem, self._session.prepared)))
            return True

    def _flushed(self, flushing: Future[Any]) -> Report:
        session, is_in_time = self._session, flushing.done() and flushing.result()
        report = self.report
        if not is_in_time:
            late = error(
                "flush-timeout", "the flush isn't done yet, and goes on in the background", hint=_LATE_FLUSH_HINT
            )
            return self._log(Report((*report.findings, late), report.delivery))
        if flushing is self._stopping:
            return report
        findings = list(report.findings)
        batched = [each.target for each in session.prepared.outputs.natives if isinstance(each.table, Resource)]
        if batched and not session.is_flushable:
            message = f"Relay sends its batches for {', '.join(dict.fromkeys(batched))} only in its own time"
            findings.append(warning("not-flushed", message, hint="activate with reliable=True"))
        return self._log(Report(tuple(findings), reporting.delivery(findings, session, is_final=False)))

    def _keep_watch(self) -> None:
        while not self._watch_ends.wait(_WATCH_SECONDS):
            self._watch.look()

    def _end_waiting(self, is_done: bool, seconds: float) -> None:
        if is_done:
            self._worker.retire(wait=_GRACE_SECONDS)
        elif not self._missed:
            message = f"Relay didn't finish closing within {seconds:g} s; what was still queued may be lost"
            self._missed = error("close-timeout", message, hint=_LATE_HINT)
        if self._sigterm:
            self._sigterm.remove()

    def _close_at_exit(self) -> None:
        self.close(min(self._timeout, _GRACE_SECONDS) if self._missed else None)
        if self._session.sending and self._stopping:
            self._session.sending.abandon(self._stopping)

    def _stop(self, seconds: float) -> Report:
        session, raised = self._session, []
        try:
            session.end(seconds)
        except BaseException as problem:  # a Rust panic is no Exception
            raised.append(error("delivery-failed", reporting.scrub(problem, session.prepared)))
        variables.restore(session.prepared.outputs.lasting)
        findings = self._so_far()
        if not reporting.has_failed(findings):
            findings += raised
        if session.is_unusable:
            findings.append(error("relay-unusable", _UNUSABLE))
        if self._watcher.is_alive():
            self._watcher.join(_GRACE_SECONDS)
        report = Report(tuple(findings), reporting.delivery(findings, session))
        exits.cancel(self._close_at_exit)
        return self._log(report) if self._missed else report  # otherwise the caller is still there to log it

    def _so_far(self) -> list[Finding]:
        session = self._session
        diagnostics = [*session.diagnostics(), *(session.sending.diagnostics() if session.sending else ())]
        said = reporting.from_diagnostics(diagnostics, session.prepared)
        replaced = [error("activation-replaced", _REPLACED)] if session.is_replaced() else []
        return [*self._findings, *said, *session.findings(), *replaced]

    def _log(self, report: Report) -> Report:
        for finding in report.findings:
            if finding.severity != "info" and finding not in self._logged:
                self._logged.add(finding)
                reporting.log.warning("%s", finding)
        return report
