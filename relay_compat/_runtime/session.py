"""One run of Relay's plugin host. Each adapter's `lifecycle` module has a `Session` of this shape."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar
from uuid import uuid4

from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding
from relay_compat._prepare.preparing import Prepared

Diagnostic = Mapping[str, Any]
OWN_KIND = "relay-compat"
_LOCKED = "mutation is in progress"


class TakenError(RelayCompatError):
    def __init__(self) -> None:
        super().__init__(
            "Relay was already initialized by other code in this process, and has one owner at a time; "
            "drop that call, or close it before relay_compat.activate"
        )


class Session(ABC):
    """`start` and `stop` block, and are called on a thread with no running loop."""

    # The sorts of destination whose failure the release is sure to report.
    reports_failures: ClassVar[frozenset[str]] = frozenset({"atof file"})
    relay: ClassVar[Any]

    def __init__(self, prepared: Prepared, *, strip_credentials: bool) -> None:
        self.prepared = prepared
        self.strip_credentials = strip_credentials
        self.is_unusable = False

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
        """From the exporters that relay-compat runs itself."""
        return []

    def is_replaced(self) -> bool:
        return False


def listed(report: Mapping[str, Any]) -> list[Diagnostic]:
    return [*report.get("diagnostics", ()), *report.get("runtime_diagnostics", ())]


class _Marker:
    """A component that does nothing, but whose diagnostic shows that the active configuration is still ours."""

    def validate(self, config: dict[str, str]) -> list[dict[str, str]]:
        return [{"level": "warning", "code": f"{OWN_KIND}.owner", "message": config["token"]}]

    def register(self, config: object, context: object) -> None:
        pass


class GlobalSession(Session):
    """For the releases with one configuration a process, which anyone may replace or clear."""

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
        self.refuse_if_taken()
        if OWN_KIND not in plugin.list_kinds():  # it stays, so that Relay can roll back a host's failed replacement
            plugin.register(OWN_KIND, _Marker())
        self._token = f"activated by relay-compat ({uuid4().hex})"
        marker = {"kind": OWN_KIND, "config": {"token": self._token}}
        asyncio.run(plugin.initialize(document | {"components": [*document["components"], marker]}))

    def stop(self, timeout: float) -> None:
        if self.is_replaced():
            return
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
