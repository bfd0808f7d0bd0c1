"""One run of Relay's plugin host. Each adapter's `lifecycle` module has a `Session` of this shape."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from relay_compat._deadline import Deadline
from relay_compat._document.hub import Spans
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime import unfinished

if TYPE_CHECKING:
    from relay_compat._runtime.sending import Sending

Diagnostic = Mapping[str, Any]
OWN_KIND = "relay-compat"
_UNDO_SECONDS = 2
_WINDING_UP_SECONDS = 0.2
_LEAST_SECONDS = 1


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

    def __init__(self, prepared: Prepared, *, strip_credentials: bool) -> None:
        self.prepared = prepared
        self.strip_credentials = strip_credentials
        self.is_unusable = False
        self._noted: list[Finding] = []

    def begin(self) -> None:
        """Starts Relay and the sender, or leaves nothing running."""
        self.refuse_if_taken()
        with ExitStack() as undo:
            if routes := self.prepared.outputs.routes:
                from relay_compat._runtime.sending import Sending

                self.sending = Sending(self.relay, routes, self.is_replaced)
                undo.callback(self.sending.close)
            self._began = time.time()
            self.start()
            undo.callback(self.stop, _UNDO_SECONDS)
            if self.sending:
                self.sending.subscribe()  # only now are the document's sanitizers in place
            undo.pop_all()

    def flush(self, deadline: Deadline) -> bool:
        """Whether all that can be pushed out was dealt with in time."""
        self.relay.subscribers.flush()
        return self.sending is None or self.sending.flush(deadline)

    def expect_end(self, timeout: float) -> None:
        """For each caller who waits for `end`. The sender gives up early enough for its losses to be in the report."""
        if self.sending:
            self.sending.begin_closing(Deadline(max(timeout * 0.9 - _WINDING_UP_SECONDS, timeout / 2)))

    def end(self, timeout: float) -> None:
        """The sender's threads deliver while Relay closes, so a hung collector of one doesn't cost the other's time."""
        with ExitStack() as steps:
            if sending := self.sending:
                steps.callback(sending.close)
                steps.callback(sending.finish)
            steps.callback(self.stop, timeout)
            if sending:
                waited = Deadline(timeout)
                self.relay.subscribers.flush()  # from 0.7 this waits for calls in flight, whose ends we must still get
                sending.stop_feeding()
                self.expect_end(max(timeout, _LEAST_SECONDS) if waited.has_passed() else 0)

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
        return [*self._noted, *(self.sending.findings() if self.sending else ())]

    def note(self, finding: Finding) -> None:
        if finding not in self._noted:
            self._noted.append(finding)

    def note_unfinished(self) -> None:
        """Call this on the thread that closes."""
        if any(isinstance(each.table, Spans) for each in self.prepared.destinations):
            self._noted += unfinished.seen_from_here(self.relay, self._began, self.calls_left_behind)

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
