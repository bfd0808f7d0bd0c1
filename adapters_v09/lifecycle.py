"""Starts and stops 0.9 to 0.11, where a handle owns the configuration for as long as it lives."""

import asyncio
import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relay_compat._registry import bind, installed
from relay_compat._runtime import session
from relay_compat._runtime.manual_exporters import ALL_SIGNALS, Manual

_CONFLICT = "conflict"
_NAME = "relay_compat.freeing"
_held: dict[int, Any] = {}
_closed: list[int] = []
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_held))  # nor is the interpreter's end such a place


def hold(relay: Any, subscriber: Any) -> Callable[[], None]:
    """Keeps one of Relay's OTLP subscribers alive, and gives the way to free it where that can't hang the process.

    From 0.9, freeing one waits for every queued event and managed call, and keeps the GIL meanwhile. If any of those
    needs Python, nothing ever moves again. Relay skips that wait only inside a subscriber, so the next event frees it.
    """
    key = id(subscriber)
    _held[key] = subscriber

    def free(event: object) -> None:
        relay.subscribers.deregister(_NAME)
        while _closed:
            del _held[_closed.pop()]

    def let_go() -> None:
        _closed.append(key)
        with suppress(RuntimeError):  # it is waiting for an event already
            relay.subscribers.register(_NAME, free)

    return let_go


MANUAL = Manual(ALL_SIGNALS, frozenset({"otlp"}), takes_allow_insecure=installed().since("0.11"), hold=hold)
if installed().since("0.11.2"):
    MANUAL = MANUAL._replace(diagnoses=MANUAL.diagnoses | {"atof stream"})


class Session(session.Session):
    relay = bind(__package__)
    reports_failures = frozenset({"atof file", "atif", "otlp"})
    if installed().since("0.11"):
        reports_failures |= {"atof stream"}
    _handle: Any
    _final: list[session.Diagnostic] | None = None

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[session.Diagnostic]:
        return list(cls.relay.plugin.validate_exact(document)["config"]["diagnostics"])

    def start(self) -> None:
        try:
            self._handle = asyncio.run(self.relay.plugin.initialize(self.prepared.document))
        except RuntimeError as problem:
            if str(problem).startswith(_CONFLICT):
                raise session.TakenError from None
            raise

    def stop(self, timeout: float) -> None:
        try:
            asyncio.run(self._handle.close())
        except BaseException:
            self._final = self.diagnostics()
            if self._handle.is_active:  # it stays so, and blocks the next start, until it is closed again
                try:
                    asyncio.run(self._handle.close())
                except RuntimeError:
                    self.is_unusable = self._handle.is_active
            raise

    def diagnostics(self) -> list[session.Diagnostic]:
        return self._final or session.listed(self._handle.report["config"])

    def dynamic_plugins(self) -> list[Any]:
        return list(self._handle.report["dynamic_plugins"])
