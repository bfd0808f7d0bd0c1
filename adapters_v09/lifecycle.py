"""Starts and stops 0.9 to 0.11, where a handle owns the configuration for as long as it lives."""

import asyncio
from typing import Any

from relay_compat._registry import bind, installed
from relay_compat._runtime import session

_CONFLICT = "conflict"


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
