"""What `open_exporter` returns."""

from concurrent.futures import Future
from pathlib import Path

from relay_compat._findings import Report
from relay_compat._runtime import draining
from relay_compat._runtime.handle import Running
from relay_compat._runtime.manual.session import ManualSession


class Exporter(Running):
    """An open exporter, as `relay_compat.open_exporter` returns it. It has all the methods of an `Activation`.

    Leaving its `with` or `async with` block closes it, and so does exit. `name` is its name among Relay's subscribers,
    and `path` the file that it writes, if any.
    """

    _session: ManualSession

    def __init__(self, session: ManualSession) -> None:
        super().__init__(session, draining.DEFAULT_TIMEOUT, handle_sigterm=False)
        self.name = session.name
        self.path: Path | None = session.path

    def __repr__(self) -> str:
        return f"<Exporter {self.name!r} on Relay {self.release}>"

    def _begin_stopping(self, timeout: float | None) -> tuple[Future[Report], float]:
        with self._lock:
            self._session.window.close()  # here, since the worker may be busy with a flush
            return super()._begin_stopping(timeout)
