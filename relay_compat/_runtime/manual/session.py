"""What every manual exporter does: hold a name, keep credentials out, and remember its failures."""

import os
from abc import abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from relay_compat._document.hub import Remote
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, error, warning
from relay_compat._prepare.credentials import inline_headers
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime import reporting
from relay_compat._runtime.calls import calls
from relay_compat._runtime.session import Diagnostic, Session


class ManualSession(Session):
    """A subclass opens its exporter, and leaves on `self.window` how to stop it from getting further events."""

    path: Path | None = None

    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, strip_credentials=True)
        self.name, self.line, self.table = name, calls(), prepared.destinations[0].table
        self.window = ExitStack()
        self._noted: list[Finding] = []
        if isinstance(self.table, Remote):  # most manual exporters take only values
            for header in self.table.header_file:
                self.note(warning("header-file-read-once", "is read once, on opening", field=f"header_file.{header}"))
            inline_headers(self.table, os.environ)

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def deliver(self) -> None:
        """Sends or writes what the exporter has been handed."""

    def shut(self, timeout: float) -> None:
        self.deliver()

    def start(self) -> None:
        subscribers = self.line.relay.subscribers
        try:
            subscribers.register(self.name, id)  # first, since opening may empty the file of this name's exporter
        except RuntimeError:
            raise RelayCompatError(f"a subscriber or an exporter named {self.name!r} exists already") from None
        self.window.callback(subscribers.deregister, self.name)
        with ExitStack() as undo:
            undo.callback(self.line.strip_credentials())
            undo.callback(self.window.close)
            self.open()
            self._undo = undo.pop_all()

    def subscribe(self, exporter: Any) -> None:
        """Hands the name over to one of Relay's exporters."""
        self.line.relay.subscribers.deregister(self.name)
        exporter.register(self.name)

    def flush(self) -> None:
        try:
            self.line.relay.subscribers.flush()
            self.deliver()
        except BaseException as problem:  # a Rust panic is no Exception
            self.note(error("delivery-failed", reporting.scrub(problem, self.prepared)))

    def stop(self, timeout: float) -> None:
        with self._undo:
            self.line.relay.subscribers.flush()
            self.shut(timeout)

    def findings(self) -> list[Finding]:
        return list(self._noted)

    def diagnostics(self) -> list[Diagnostic]:
        return []

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return []  # Relay is given no document

    def note(self, finding: Finding) -> None:
        if finding not in self._noted:
            self._noted.append(finding)
