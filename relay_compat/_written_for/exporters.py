"""Relay's manual span exporter in another line's form, or with less content, by way of `open_exporter`."""

import os
from abc import ABCMeta
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from relay_compat._document.models import UNKNOWN_SERVICE, SpanFile, Tls
from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._findings import has_errors
from relay_compat._plan.content import gained, hidden_by_variables
from relay_compat._plan.options import DEFAULT_OPTIONS
from relay_compat._plan.single import prepare_destination
from relay_compat._registry import installed
from relay_compat._releases import Line, resolve
from relay_compat._runtime.exporters import Exporter, open_with
from relay_compat._runtime.owner import OWNER
from relay_compat._runtime.starting import prepare_here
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


def endpoint_of_section(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Gives what a section of a version 2 document means, the environment's part and plain HTTP included."""
    section = from_data({"version": 2, name: {"enabled": True, **settings}})
    prepared = prepare_here([section], DEFAULT_OPTIONS._replace(is_stand_in=True), with_files=False)
    if has_errors(prepared.findings):
        raise ConfigError(prepared.findings)
    return _allowing_http(prepared.destinations[0].table.written())


def _allowing_http(endpoint: dict[str, Any]) -> dict[str, Any]:
    return endpoint | {"insecure_http_hosts": [urlsplit(endpoint["endpoint"]).hostname]}


class SpanSubscriber:
    _line: Line | None = None  # whose content is the limit

    def __init__(self, config: Any) -> None:
        self._open: dict[str, Exporter] = {}
        line = self._line.name if self._line else None
        self._options = OWNER.chosen_options._replace(written_for=line, is_stand_in=True)
        try:
            self._destination = self._destination_of(config)
            prepare_destination(self._destination, installed(), self._options, os.environ)
        except ConfigError as problem:
            raise RefusedDocumentError(problem.findings) from None

    def _destination_of(self, config: Any) -> Any:
        return config._destination()

    def register(self, name: str) -> None:
        with in_relays_terms():
            self._open[name] = open_with(self._destination, self._options, os.environ, name)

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


class _Limited(SpanSubscriber, metaclass=ABCMeta):
    """Takes one of Relay's own configs. Where there is no content to keep back, it gives Relay's own exporter."""

    _line: Line
    _native: type

    def __new__(cls, config: Any) -> Any:
        new_content = gained(getattr(config, "type", "full"), resolve(cls._line.name), installed())
        if new_content or hidden_by_variables("traces", os.environ):
            return super().__new__(cls)
        return cls._native(config)

    def _destination_of(self, config: Any) -> Any:
        values = {name: getattr(config, name, None) for name in dir(config) if not name.startswith("_")}
        settings = {name: value for name, value in values.items() if value is not None and not callable(value)}
        if "type" not in settings:
            return endpoint_of_section(type(config).__name__.removesuffix("Config").lower(), settings)
        if "output_directory" in settings:
            return SpanFile(**settings)
        if tls := settings.get("tls"):
            settings["tls"] = {key: path for key in Tls.model_fields if (path := getattr(tls, key, None))}
        is_before_0_10 = not resolve(self._line.name).since("0.10")  # any host will do, and this name is taken as one
        if is_before_0_10 and settings["service_name"] == UNKNOWN_SERVICE:
            settings["resource_attributes"] = {"service.name": UNKNOWN_SERVICE} | settings["resource_attributes"]
        return _allowing_http(settings) if settings.pop("allow_insecure", False) or is_before_0_10 else settings


class _LimitedWithDiagnostics(_Limited):
    def runtime_diagnostics(self) -> Any:
        """Our errors, in the form of Relay's."""
        errors = (
            each for exporter in self._open.values() for each in exporter.report.findings if each.severity == "error"
        )
        entries = {each.code: SimpleNamespace(code=each.code, message=each.message, count=1) for each in errors}
        return SimpleNamespace(entries=[*entries.values()], get=entries.get)


def limited(native: type, line: Line) -> type:
    """Gives the class that stands in for one of Relay's manual span exporters."""
    base = _LimitedWithDiagnostics if resolve(line.name).since("0.8") else _Limited
    stand_in = ABCMeta(native.__name__, (base,), {"_native": native, "_line": line})
    ABCMeta.register(stand_in, native)  # for `isinstance`
    return stand_in
