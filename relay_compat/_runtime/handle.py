"""What `activate` returns."""

import threading
from concurrent.futures import Future, wait
from typing import Self

from relay_compat import _registry
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, Report, error
from relay_compat._runtime import exits, forks, reporting, starting, variables
from relay_compat._runtime.session import Session
from relay_compat._runtime.sigterm import SigtermHandler
from relay_compat._runtime.worker import Worker, checked_timeout, finished

_GRACE_SECONDS = 1.0  # at exit, for a close that has missed its deadline once already
_PATIENCE_SECONDS = 10.0  # of the next activation, with such a close
_UNUSABLE = "a failed close has locked Relay's plugin host for good; only a new process can activate again"
_REPLACED = "other code replaced or cleared Relay's configuration, so ours stopped exporting; theirs is left running"
_LATE_HINT = "a collector hangs, or a managed call is in flight; inside a running loop, use `async with` or aclose"


class Activation:
    """A started configuration. Leaving its `with` or `async with` block closes it, and so does exit."""

    release: str | None = None

    def __init__(self, findings: tuple[Finding, ...] = ()) -> None:
        self._findings = findings

    @property
    def report(self) -> Report:
        """What is known so far; after closing, the final report."""
        return Report(self._findings)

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
        exits.at_exit(self._close_at_exit)
        self._sigterm = SigtermHandler(self.close) if handle_sigterm else None
        self._log(self.report)

    @property
    def report(self) -> Report:
        if forks.in_child():
            return Report((*self._findings, error("forked-process", forks.REMEDY)), "failed")
        if self._stopping and self._stopping.done():
            return self._stopping.result()
        findings = (*self._so_far(), *filter(None, [self._missed]))
        return Report(findings, "failed" if reporting.has_failed(findings) else "unknown")

    def close(self, timeout: float | None = None) -> Report:
        if not forks.in_child():
            stopping, seconds = self._begin_stopping(timeout)
            self._end_waiting(bool(wait([stopping], seconds).done), seconds)
        return self._log(self.report)

    async def aclose(self, timeout: float | None = None) -> Report:
        if not forks.in_child():
            stopping, seconds = self._begin_stopping(timeout)
            self._end_waiting(await finished(stopping, seconds), seconds)
        return self._log(self.report)

    def _keep_sigterm(self) -> None:
        if self._sigterm:
            self._sigterm.stay_in_front()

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
            if self._stopping is None:
                self._stopping = self._worker.submit(lambda: self._stop(seconds))
                self._worker.retire()
            return self._stopping, seconds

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

    def _stop(self, seconds: float) -> Report:
        session, raised = self._session, []
        try:
            session.stop(seconds)
        except BaseException as problem:  # a Rust panic is no Exception
            raised.append(error("delivery-failed", reporting.scrub(problem, session.prepared)))
        variables.restore(session.prepared.outputs.lasting)
        findings = self._so_far()
        if not reporting.has_failed(findings):
            findings += raised
        if session.is_unusable:
            findings.append(error("relay-unusable", _UNUSABLE))
        report = self._log(Report(tuple(findings), reporting.delivery(findings, session)))
        exits.cancel(self._close_at_exit)
        return report

    def _so_far(self) -> list[Finding]:
        session = self._session
        said = reporting.from_diagnostics(session.diagnostics(), session.prepared)
        replaced = [error("activation-replaced", _REPLACED)] if session.is_replaced() else []
        return [*self._findings, *said, *session.findings(), *replaced]

    def _log(self, report: Report) -> Report:
        for finding in report.findings:
            if finding.severity != "info" and finding not in self._logged:
                self._logged.add(finding)
                reporting.log.warning("%s", finding)
        return report
