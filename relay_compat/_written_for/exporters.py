"""Relay's manual span exporter in another line's form, by way of `open_exporter`."""

import os
from dataclasses import dataclass, field
from typing import Any

from relay_compat._errors import ConfigError
from relay_compat._plan.single import prepare_destination
from relay_compat._registry import installed
from relay_compat._runtime.exporters import Exporter, open_with
from relay_compat._runtime.owner import OWNER
from relay_compat._written_for.documents import RefusedDocumentError, in_relays_terms

_CHECKED_WHEN_SET = ("headers", "resource_attributes", "attribute_mappings")


@dataclass(kw_only=True, repr=False)
class SpanConfig:
    """The settings that every line has. A line's subclass gives the defaults, and says what they describe."""

    endpoint: str | None = None
    transport: str = "http_binary"
    service_namespace: str | None = None
    service_version: str | None = None
    timeout_millis: int = 3000
    headers: dict[str, str] = field(default_factory=dict)
    resource_attributes: dict[str, str] = field(default_factory=dict)
    attribute_mappings: list[dict[str, str]] = field(default_factory=list)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _CHECKED_WHEN_SET:
            setattr(self._installed_config(), name, value)
        super().__setattr__(name, value)

    def _installed_config(self) -> Any:
        """One of the installed release's own, which checks a value as every line's does."""
        raise NotImplementedError

    def set_header(self, key: str, value: str) -> None:
        self.headers[key] = value

    def set_resource_attribute(self, key: str, value: str) -> None:
        self.resource_attributes[key] = value

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def _destination(self) -> dict[str, Any]:
        """As `open_exporter` takes it."""
        return self._settings()


class SpanSubscriber:
    def __init__(self, config: SpanConfig) -> None:
        self._open: dict[str, Exporter] = {}
        try:
            self._destination = config._destination()
            prepare_destination(self._destination, installed(), OWNER.chosen_options, os.environ)
        except ConfigError as problem:
            raise RefusedDocumentError(problem.findings) from None

    def register(self, name: str) -> None:
        with in_relays_terms():
            self._open[name] = open_with(self._destination, OWNER.chosen_options, os.environ, name)

    def deregister(self, name: str) -> bool:
        exporter = self._open.pop(name, None)
        if exporter:
            exporter.close()
        return exporter is not None

    def force_flush(self) -> None:
        for exporter in self._open.values():
            exporter.flush()

    def shutdown(self) -> None:
        for exporter in self._open.values():
            exporter.close()
