"""The manual span exporters' configs: one class a projection in 0.6, and one class with a type from 0.7."""

from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._findings import has_errors
from relay_compat._plan.options import DEFAULT_OPTIONS
from relay_compat._runtime.starting import prepare_here
from relay_compat._written_for.api import INSTALLED, Api
from relay_compat._written_for.exporters import SpanConfig, SpanSubscriber


@dataclass(kw_only=True, repr=False)
class _UntypedConfig(SpanConfig):
    _section: ClassVar[str]
    service_name: str = "nemo-relay"

    def _installed_config(self) -> Any:
        return INSTALLED["OpenTelemetryConfig"]("full", "")

    def _destination(self) -> dict[str, Any]:
        """It means what that section of a version 2 document does, the environment's part and plain HTTP included."""
        section = from_data({"version": 2, self._section: {"enabled": True, **self._settings()}})
        prepared = prepare_here([section], DEFAULT_OPTIONS, with_files=False)
        if has_errors(prepared.findings):
            raise ConfigError(prepared.findings)
        endpoint: dict[str, Any] = prepared.destinations[0].table.written()
        return endpoint | {"insecure_http_hosts": [urlsplit(endpoint["endpoint"]).hostname]}


@dataclass(kw_only=True, repr=False)
class OpenTelemetryConfig(_UntypedConfig):
    _section = "opentelemetry"
    instrumentation_scope: str = "nemo-relay-otel"


@dataclass(kw_only=True, repr=False)
class OpenInferenceConfig(_UntypedConfig):
    _section = "openinference"
    instrumentation_scope: str = "nemo-relay-openinference"


class TypedOpenTelemetryConfig(SpanConfig):
    """Whatever else a later line's program sets on it is a setting of an endpoint, and is judged as one."""

    def __init__(self, otel_type: str, endpoint: str) -> None:
        super().__init__(endpoint=endpoint)
        self.type, self.service_name, self.instrumentation_scope = otel_type, "unknown_service", "opentelemetry"
        self.mark_projection, self.mark_exclude_names = "inherit", ["llm.chunk"]
        self.header_env: dict[str, str] = {}

    def set_header_from_env(self, key: str, variable: str) -> None:
        self.header_env[key] = variable

    def _installed_config(self) -> Any:
        return INSTALLED["OpenTelemetryConfig"]()

    def _destination(self) -> dict[str, Any]:
        return {key: value for key, value in self._settings().items() if key != "allow_insecure"}  # 0.6 allows all


def untyped(_below: Api, name: str) -> Any:
    configs = {"OpenTelemetryConfig": OpenTelemetryConfig, "OpenInferenceConfig": OpenInferenceConfig}
    return configs.get(name, SpanSubscriber)


def typed(_below: Api, name: str) -> Any:
    return TypedOpenTelemetryConfig if name == "OpenTelemetryConfig" else SpanSubscriber
