"""Relay's own span and ATOF exporters."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Any

from relay_compat._convert.narrowing import BATCH_VARIABLES
from relay_compat._document.hub import Remote
from relay_compat._findings import warning
from relay_compat._prepare.credentials import inline_headers
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime.manual.session import ManualSession
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings, configured, diagnostics_of, manual
from relay_compat._runtime.session import Diagnostic


class _NativeSession(ManualSession):
    _exporter: Any = None

    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, name)
        self.reports_failures |= manual().diagnoses
        if isinstance(self.table, Remote):  # most manual exporters take only values
            for header in self.table.header_file:
                self.note(warning("header-file-read-once", "is read once, on opening", field=f"header_file.{header}"))
            inline_headers(self.table, os.environ)

    @abstractmethod
    def _build(self, settings: Settings) -> Any: ...

    def open(self) -> None:
        known = {key: value for key, value in self.table.written().items() if key not in self.table.unknown}
        settings = {key: value for key, value in known.items() if value is not None}
        if manual().takes_allow_insecure:  # `prepare` has refused a host that isn't among these
            settings["allow_insecure"] = bool(self.prepared.config.insecure_http_hosts)
        self._exporter = self._build(settings)
        self.subscribe(self._exporter)

    def deliver(self) -> None:
        self._exporter.force_flush()

    def shut(self) -> None:
        try:
            self.deliver()  # not every release's shutdown tells of a failure
        finally:
            self._exporter.shutdown()


class SpanSession(_NativeSession):
    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, name)
        for key, variable in BATCH_VARIABLES.items():  # the only way to a manual exporter's batching
            if value := getattr(self.table, key):
                prepared.outputs.variables[variable] = str(value)
            self.table.unset(key)

    def _build(self, settings: Settings) -> Any:
        if settings.pop("tls", None):
            tls = self.table.tls
            settings["tls"] = self.relay.OpenTelemetryTlsConfig(
                tls.certificate, tls.client_certificate, tls.private_key
            )
        settings.pop("capture_content", None)  # it is true, or the sender would have the endpoint
        return OtlpSubscriber(self.relay, "traces", settings)

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._exporter.diagnostics()]


class AtofSession(_NativeSession):
    def _build(self, settings: Settings) -> Any:
        relay = self.relay
        settings["sink_type"] = settings.pop("type")
        if settings.pop("name", None):
            self.note(warning("setting-dropped", "has effect only under activate; left out", field="name"))
        if "mode" in settings:
            settings["mode"] = getattr(relay.AtofExporterMode, settings["mode"].title())
        exporter = relay.AtofExporter(configured(relay.AtofExporterConfig(), settings))
        self.path = exporter.path and Path(exporter.path).absolute()
        return exporter

    def diagnostics(self) -> list[Diagnostic]:
        return [*diagnostics_of(self._exporter)] if "atof stream" in manual().diagnoses else []
