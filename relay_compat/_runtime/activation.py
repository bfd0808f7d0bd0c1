"""An activation: its flushes and its close. Every wait has a deadline, and the work has its own thread."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self

from relay_compat import _registry
from relay_compat._deadline import Deadline, checked_timeout
from relay_compat._document.models import Resource
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, Report, error
from relay_compat._plan.options import Options
from relay_compat._plan.preparing import Prepared
from relay_compat._runtime import draining, exits, forks, shared_files, status, termination, variables
from relay_compat._runtime.session import Session
from relay_compat._runtime.starting import start_session
from relay_compat._runtime.status import DestinationStatus, Watch
from relay_compat._runtime.threads import Worker, block_for, finished, is_on_a_loop, wait_for
from relay_compat._threads import RLock


class Activation:
    """A started configuration, as `relay_compat.activate` returns it.

    Leaving its `with` or `async with` block closes it, and so does exit. No method raises for a delivery fault: the
    `Report` has it, and so has the `relay_compat` logger.

        with relay_compat.activate("plugins.toml") as activation:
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

        The batches of an OTLP output that Relay itself serves can't be pushed; the report says so.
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


class _Inherited(Activation):
    """A parent's activation, in a forked child that has emitted nothing."""

    def __init__(self, prepared: Prepared) -> None:
        super().__init__((*prepared.findings, error("forked-process", forks.REMEDY)))
        self._destinations = prepared.destinations

    @property
    def report(self) -> Report:
        return Report(self._findings, "failed")

    def status(self) -> list[DestinationStatus]:
        return [
            DestinationStatus(each.kind, each.target, "failing", last_error=forks.REMEDY) for each in self._destinations
        ]

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        raise RelayCompatError(forks.REMEDY)

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        return self.flush(timeout)


_GRACE_SECONDS = 1.0  # at exit, for a close that has missed its deadline once already
_PATIENCE_SECONDS = 10.0  # of the next activation, with such a close
_UNUSABLE = "a failed close has locked Relay's plugin host for good; only a new process can activate again"
_LATE_HINT = "a collector hangs, or a managed call is in flight; inside a running loop, use `async with` or aclose"
_LATE_FLUSH = error(
    "flush-timeout",
    "the flush isn't done yet, and goes on in the background",
    hint="a collector is away, or a sanitizer or a managed call needs the loop; inside one, await flush_async",
)


class Running(Activation):
    """An activation that has started Relay. The base class by itself stands for a process with no Relay to start."""

    def __init__(self, session: Session, options: Options, on_stop: Callable[["Running"], None] | None = None) -> None:
        super().__init__(tuple(session.prepared.findings))
        self.release = _registry.installed().version
        self._session, self._timeout, self._on_stop = session, checked_timeout(options.close_timeout), on_stop
        self._lock = RLock()  # a signal handler may close while the same thread is closing
        self._stopping: Future[Report] | None = None
        self._missed: Finding | None = None
        self._close_by: Deadline | None = None
        self._logged: set[Finding] = set()
        self._process, self._saver = os.getpid(), termination.Saver(self._catch_up, self._save)
        self._heir: Activation = _Inherited(session.prepared)  # what stands for this one in a forked child
        exits.guard()
        self._worker = Worker("relay-compat")
        try:
            start_session(session, self._worker)
        except BaseException:
            self._worker.retire(wait=_GRACE_SECONDS)
            raise
        self._watch = Watch(session)
        exits.at_exit(self._close_at_exit)
        forks.resume_in_children(self._resume)
        if options.handle_sigterm:
            termination.protect(self._saver)
        self._log(self.report)

    @property
    def report(self) -> Report:
        if self._is_inherited:
            return self._heir.report
        if self._stopping and self._stopping.done():
            return self._stopping.result()
        findings = (*self._so_far(), *filter(None, [self._missed]))
        return Report(findings, "failed" if status.has_failed(findings) else "unknown")

    def status(self) -> list[DestinationStatus]:
        if self._is_inherited:
            return self._heir.status()
        return self._watch.statuses(self._stopping.result() if self._stopping and self._stopping.done() else None)

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        if self._is_inherited:
            return self._heir.flush(timeout)
        seconds = checked_timeout(timeout)
        flushing = self._begin_flushing(seconds)
        _wait_unless_in_the_way(flushing, seconds)
        return self._flushed(flushing)

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        if self._is_inherited:
            return await self._heir.flush_async(timeout)
        seconds = checked_timeout(timeout)
        flushing = self._begin_flushing(seconds)
        await finished(flushing, seconds)
        return self._flushed(flushing)

    def close(self, timeout: float | None = None) -> Report:
        if self._is_inherited:
            return self._heir.close(timeout)
        stopping, seconds = self._begin_stopping(timeout)
        deadline = Deadline(seconds)
        try:
            _wait_unless_in_the_way(stopping, seconds)
        except BaseException:  # from a signal's handler
            self._stop_waiting(stopping)
            raise
        self._end_waiting(stopping.done(), round(seconds - deadline.left(), 1))
        return self._log(self.report)

    async def aclose(self, timeout: float | None = None) -> Report:
        if self._is_inherited:
            return await self._heir.aclose(timeout)
        stopping, seconds = self._begin_stopping(timeout)
        self._end_waiting(await finished(stopping, seconds), seconds)
        return self._log(self.report)

    @property
    def is_open(self) -> bool:
        """False from when a close begins."""
        return self._stopping is None

    @property
    def _files(self) -> set[str]:
        """The real paths of its ATOF files and span files."""
        return shared_files.paths_of(self._session.prepared.destinations)

    async def await_its_close(self) -> None:
        """Waits for a close that has begun, as long as `make_way` would, but lets the loop go on."""
        if self._stopping:
            await finished(self._stopping, max(self._timeout, _PATIENCE_SECONDS))

    def make_way(self) -> None:
        """Raises unless another activation can start."""
        if self._stopping is None:
            raise RelayCompatError("Relay is already activated in this process; close that activation first")
        if not wait_for(self._stopping, max(self._timeout, _PATIENCE_SECONDS)):
            raise RelayCompatError(f"the last activation is still closing: {_LATE_HINT}")
        if self._session.is_unusable:
            raise RelayCompatError(_UNUSABLE)

    @property
    def _is_inherited(self) -> bool:
        return self._process != os.getpid()

    def _resume(self) -> None:
        """Goes on exporting in a forked child. This interrupts the program's first event, and so must not raise."""
        from relay_compat._runtime.forked_session import ForkedSession

        try:
            self._heir = Running(ForkedSession(self._session), self._session.prepared.options)
        except Exception as problem:
            status.log.warning("nothing is exported: %s: %s", forks.CAUSE, problem)

    def _begin_stopping(self, timeout: float | None) -> tuple[Future[Report], float]:
        seconds = self._usual_wait() if timeout is None else checked_timeout(timeout)
        with self._lock:
            self._close_by = self._close_by or Deadline(seconds)
            self._session.expect_end(seconds)
            if self._stopping is None:
                _end_waiting_scopes()
                self._session.note_unfinished()
                self._stopping = self._worker.submit(lambda: self._stop(seconds))
                self._worker.retire()
            return self._stopping, seconds

    def _usual_wait(self) -> float:
        """One missed deadline is enough. A close that gave up early, on its loop, leaves the rest of its time."""
        return self._close_by.left() if self._missed and self._close_by else self._timeout

    def _begin_flushing(self, seconds: float) -> Future[Any]:
        deadline = Deadline(seconds)
        with self._lock:
            return self._stopping or self._worker.submit(lambda: self._flush(deadline))

    def _flush(self, deadline: Deadline) -> bool:
        try:
            return self._session.flush(deadline)
        except BaseException as problem:  # a Rust panic is no Exception
            self._session.note(error("delivery-failed", status.scrub(problem, self._session.prepared)))
            return True

    def _flushed(self, flushing: Future[Any]) -> Report:
        is_in_time = flushing.done() and flushing.result()
        report = self.report
        if not is_in_time:
            return self._log(Report((*report.findings, _LATE_FLUSH), report.delivery))
        return report if flushing is self._stopping else self._log(status.after_flush(report.findings, self._session))

    def _end_waiting(self, is_done: bool, seconds: float) -> None:
        if is_done:
            self._worker.retire(wait=_GRACE_SECONDS)
        elif not self._missed:
            message = f"Relay didn't finish closing within {seconds:g} s; what was still queued may be lost"
            self._missed = error("close-timeout", message, hint=_LATE_HINT)

    def _stop_waiting(self, stopping: Future[Report]) -> None:
        """Spools what the destinations haven't taken, when Ctrl-C or the like has ended the wait."""
        if self._session.sending:
            self._session.sending.stop_waiting()
        self._close_by = Deadline(0)
        self._end_waiting(wait_for(stopping, _GRACE_SECONDS), _GRACE_SECONDS)
        self._log(self.report)

    def _catch_up(self, deadline: Deadline) -> None:
        if self._session.sending and self.is_open:
            self._session.sending.await_hand_over(deadline)

    def _save(self, deadline: Deadline, is_ending: bool) -> None:
        """Delivers or spools what is finished, without waiting for the program. Only a close empties Relay's queues."""
        sending, natives = self._session.sending, self._session.prepared.outputs.natives
        must_close = is_ending and bool(natives)
        if is_ending:
            _end_waiting_scopes()
        has_all = True
        if sending and self.is_open:
            has_all = sending.deliver_or_spool(deadline.share(0.8) if must_close else deadline)
        elif self.is_open and not is_ending:
            self._flush(deadline)
        if must_close or not self.is_open:
            is_closed = block_for(self._begin_stopping(deadline.left())[0], deadline.left() * 0.9)
            has_all &= is_closed or not any(isinstance(each.table, Resource) for each in natives)  # those are batched
        if sending and is_ending:
            for pipeline in sending.pipelines:
                if not pipeline.delivery.spill():
                    pipeline.stats.is_quiet = False
                    pipeline.stats.drop("the process was ended", pipeline.delivery.queued)
        if is_ending and not has_all:
            status.log.warning("the process is ending before Relay has handed over all its events; the rest are lost")

    def _close_at_exit(self) -> None:
        self.close(max(self._usual_wait(), min(self._timeout, _GRACE_SECONDS)))
        if self._session.sending and self._stopping:
            self._session.sending.abandon(self._stopping)

    def _stop(self, seconds: float) -> Report:
        session, raised = self._session, []
        self._watch.end(_GRACE_SECONDS)
        try:
            session.end(seconds)
        except BaseException as problem:  # a Rust panic is no Exception
            raised.append(error("delivery-failed", status.scrub(problem, session.prepared)))
        variables.restore(session.prepared.outputs.lasting)
        findings = self._so_far()
        if not status.has_failed(findings):
            findings += raised
        if session.is_unusable:
            findings.append(error("relay-unusable", _UNUSABLE))
        report = Report(tuple(findings), status.delivery(findings, session))
        exits.cancel(self._close_at_exit)
        termination.cancel(self._saver)
        forks.cancel(self._resume)
        if self._on_stop:
            self._on_stop(self)
        return self._log(report) if self._missed else report  # otherwise the caller is still there to log it

    def _so_far(self) -> list[Finding]:
        return [*self._findings, *status.so_far(self._session)]

    def _log(self, report: Report) -> Report:
        for finding in report.findings:
            if finding.severity != "info" and finding not in self._logged:
                self._logged.add(finding)
                status.log.warning("%s", finding)
        return report


def _end_waiting_scopes() -> None:
    from relay_compat._runtime import turns  # it imports Relay, which `Activation` by itself doesn't need

    turns.end_waiting_scopes()


def _wait_unless_in_the_way(job: Future[Any], seconds: float) -> None:
    """Relay may need the very loop that a sync call blocks."""
    wait_for(job, draining.worth_blocking(seconds) if is_on_a_loop() and not job.done() else seconds)
