"""The manual span exporters' configs: one class a projection in 0.6, and one class with a type from 0.7."""

from dataclasses import dataclass
from typing import Any, ClassVar

from relay_compat._written_for.api import INSTALLED, Api
from relay_compat._written_for.exporters import SpanConfig, SpanSubscriber, endpoint_of_section


@dataclass(kw_only=True, repr=False)
class _UntypedConfig(SpanConfig):
    _section: ClassVar[str]
    service_name: str = "nemo-relay"

    def _installed_config(self) -> Any:
        return INSTALLED["OpenTelemetryConfig"]("full", "")

    def _destination(self) -> dict[str, Any]:
        return endpoint_of_section(self._section, self._settings())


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
