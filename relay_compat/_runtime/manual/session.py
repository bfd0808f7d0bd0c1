"""What every manual exporter does: hold a name, keep credentials out, and remember its failures."""

from abc import abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from relay_compat._deadline import Deadline
from relay_compat._errors import RelayCompatError
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime.calls import calls
from relay_compat._runtime.session import Diagnostic, Session


class ManualSession(Session):
    """A subclass opens its exporter, and leaves on `self.window` how to stop it from getting further events."""

    is_flushable = True
    path: Path | None = None

    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, strip_credentials=True)
        self.name, self.line, self.table = name, calls(), prepared.destinations[0].table
        self.relay = self.line.relay
        self.window = ExitStack()

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def deliver(self) -> None:
        """Sends or writes what the exporter has been handed."""

    def shut(self) -> None:
        self.deliver()

    def start(self) -> None:
        subscribers = self.relay.subscribers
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
        self.relay.subscribers.deregister(self.name)
        exporter.register(self.name)

    def flush(self, deadline: Deadline) -> bool:
        is_in_time = super().flush(deadline)
        self.deliver()
        return is_in_time

    def stop(self, timeout: float) -> None:
        with self._undo:
            self.relay.subscribers.flush()
            self.shut()

    def diagnostics(self) -> list[Diagnostic]:
        return []

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return []  # Relay is given no document


class RoutedSession(ManualSession):
    """The sender does all the work."""

    def open(self) -> None:
        assert self.sending is not None
        self.window.callback(self.sending.unsubscribe)

    def deliver(self) -> None:
        pass
