"""Relay's own span and ATOF exporters, whose config objects have an attribute for each setting that they know."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from relay_compat._convert.narrowing import BATCH_VARIABLES
from relay_compat._findings import warning
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime.manual.session import ManualSession
from relay_compat._runtime.session import Diagnostic


class _NativeSession(ManualSession):
    _exporter: Any = None

    @abstractmethod
    def _build(self, settings: dict[str, Any]) -> Any: ...

    def open(self) -> None:
        settings = {key: value for key, value in self.table.written().items() if key not in self.table.unknown}
        self._exporter = self._build({key: value for key, value in settings.items() if value is not None})
        if hasattr(self._exporter, "runtime_diagnostics"):
            self.reports_failures |= {"otlp", "atof stream"}  # type: ignore[misc]
        self.subscribe(self._exporter)

    def deliver(self) -> None:
        self._exporter.force_flush()

    def shut(self, timeout: float) -> None:
        try:
            self.deliver()  # not every release's shutdown tells of a failure
        finally:
            self._exporter.shutdown()

    def diagnostics(self) -> list[Diagnostic]:
        said = self._exporter.runtime_diagnostics().entries if hasattr(self._exporter, "runtime_diagnostics") else ()
        return [{"code": each.code, "message": each.message, "count": each.count} for each in said]

    def _configured(self, config: Any, settings: dict[str, Any]) -> Any:
        if hasattr(config, "allow_insecure"):  # `prepare` has refused a host that isn't among these
            config.allow_insecure = bool(self.prepared.config.insecure_http_hosts)
        for key, value in settings.items():
            if hasattr(config, key):
                setattr(config, key, value)
            else:
                self.note(warning("setting-dropped", "has effect only under activate; left out", field=key))
        return config


class SpanSession(_NativeSession):
    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, name)
        for key, variable in BATCH_VARIABLES.items():  # the only way to a manual exporter's batching
            if value := getattr(self.table, key):
                prepared.outputs.variables[variable] = str(value)
            self.table.unset(key)

    def _build(self, settings: dict[str, Any]) -> Any:
        relay = self.line.relay
        if "tls" in settings:
            tls = self.table.tls
            settings["tls"] = relay.OpenTelemetryTlsConfig(tls.certificate, tls.client_certificate, tls.private_key)
        config = relay.OpenTelemetryConfig(settings.pop("type"), settings.pop("endpoint"))
        return relay.OpenTelemetrySubscriber(self._configured(config, settings))


class AtofSession(_NativeSession):
    def _build(self, settings: dict[str, Any]) -> Any:
        relay = self.line.relay
        settings["sink_type"] = settings.pop("type")
        if "mode" in settings:
            settings["mode"] = getattr(relay.AtofExporterMode, settings["mode"].title())
        exporter = relay.AtofExporter(self._configured(relay.AtofExporterConfig(), settings))
        self.path = exporter.path and Path(exporter.path).absolute()
        return exporter
