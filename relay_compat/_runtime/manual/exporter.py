"""What `open_exporter` returns."""

from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from relay_compat._findings import Report, error
from relay_compat._runtime import draining, forks, reporting
from relay_compat._runtime.handle import Running
from relay_compat._runtime.manual.session import ManualSession
from relay_compat._runtime.worker import checked_timeout, finished

_LATE_HINT = "a collector hangs, or a sanitizer or a managed call needs the loop; inside one, await flush_async"


class Exporter(Running):
    """An open exporter. Leaving its `with` or `async with` block closes it, and so does exit."""

    _session: ManualSession

    def __init__(self, session: ManualSession) -> None:
        super().__init__(session, draining.DEFAULT_TIMEOUT, handle_sigterm=False)
        self.name = session.name
        self.path: Path | None = session.path

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """Delivers every event and finished span so far, within `timeout` seconds, and stays open."""
        seconds = checked_timeout(timeout)
        return self._flushed(bool(wait([self._begin_flushing()], draining.worth_blocking(seconds)).done))

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """The same as `flush`, while the loop goes on."""
        seconds = checked_timeout(timeout)
        return self._flushed(await finished(self._begin_flushing(), seconds))

    def close(self, timeout: float | None = None) -> Report:
        """Ends the window, delivers what is queued and stops, within `timeout` seconds."""
        if forks.in_child() or self._stopping:
            return super().close(timeout)
        _, seconds = self._begin_stopping(timeout)
        return super().close(draining.worth_blocking(seconds))

    def __repr__(self) -> str:
        return f"<Exporter {self.name!r} on Relay {self.release}>"

    def _begin_stopping(self, timeout: float | None) -> tuple[Future[Report], float]:
        with self._lock:
            self._session.window.close()  # here, since the worker may be busy with a flush
            return super()._begin_stopping(timeout)

    def _begin_flushing(self) -> Future[Any]:
        forks.refuse_in_child()
        with self._lock:
            return self._stopping or self._worker.submit(self._session.flush)

    def _flushed(self, in_time: bool) -> Report:
        findings = self.report.findings
        if not in_time:
            late = error("flush-timeout", "the flush isn't done yet, and goes on in the background", hint=_LATE_HINT)
            return self._log(Report((*findings, late)))
        return self._log(Report(findings, reporting.delivery(findings, self._session)))
