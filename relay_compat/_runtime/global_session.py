"""The lifecycle of the releases with one configuration a process, which anyone may replace or clear."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any
from uuid import uuid4

from relay_compat._runtime.session import OWN_KIND, Diagnostic, Session, TakenError, listed

_LOCKED = "mutation is in progress"


class _Marker:
    """A component that does nothing, but whose diagnostic shows that the active configuration is still ours."""

    def validate(self, config: dict[str, str]) -> list[dict[str, str]]:
        return [{"level": "warning", "code": f"{OWN_KIND}.owner", "message": config["token"]}]

    def register(self, config: object, context: object) -> None:
        pass


class GlobalSession(Session):
    _token = ""
    _final: Mapping[str, Any] | None = None

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return list(cls.relay.plugin.validate(document)["diagnostics"])

    def refuse_if_taken(self) -> None:
        if self.relay.plugin.report() is not None:
            raise TakenError

    def start(self) -> None:
        plugin, document = self.relay.plugin, self.prepared.document
        if OWN_KIND not in plugin.list_kinds():  # it stays, so that Relay can roll back a host's failed replacement
            plugin.register(OWN_KIND, _Marker())
        self._token = f"activated by relay-compat ({uuid4().hex})"
        marker = {"kind": OWN_KIND, "config": {"token": self._token}}
        with ExitStack() as undo:
            if policy := self.prepared.redaction:
                from relay_compat._runtime import redaction

                undo.callback(redaction.install(policy))
            asyncio.run(plugin.initialize(document | {"components": [*document["components"], marker]}))
            self._redacting = undo.pop_all()

    def stop(self, timeout: float) -> None:
        with self._redacting:  # until the last event has gone
            if not self.is_replaced():
                self._clear()

    def _clear(self) -> None:
        plugin = self.relay.plugin
        self.relay.subscribers.flush()
        self._final = plugin.report()
        try:
            plugin.clear()
        except BaseException:
            self._final = plugin.report() or self._final  # drops are counted only now
            try:
                plugin.clear()
            except RuntimeError as again:
                self.is_unusable = _LOCKED in str(again)
            raise

    def diagnostics(self) -> list[Diagnostic]:
        return listed(self._final or ({} if self.is_replaced() else self.relay.plugin.report() or {}))

    def is_replaced(self) -> bool:
        report = self.relay.plugin.report() or {"diagnostics": ()}
        return self._final is None and all(each["message"] != self._token for each in report["diagnostics"])
