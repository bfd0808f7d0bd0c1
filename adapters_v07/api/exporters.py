"""The manual span exporters' configs: one class a projection in 0.6, and one class with a type from 0.7."""

from dataclasses import dataclass
from typing import Any, ClassVar

from relay_compat._api import convert
from relay_compat._document import envelope
from relay_compat._registry import installed
from relay_compat._surface.api import INSTALLED, Api
from relay_compat._surface.exporters import SpanConfig, SpanSubscriber


@dataclass(kw_only=True)
class _UntypedConfig(SpanConfig):
    _section: ClassVar[str]
    service_name: str = "nemo-relay"

    def __setattr__(self, name: str, value: Any) -> None:
        if value is not None:  # the installed class checks a value as 0.6's did
            setattr(INSTALLED["OpenTelemetryConfig"]("full", ""), name, value)
        super().__setattr__(name, value)

    def _destination(self) -> dict[str, Any]:
        """It means what that section of a version 2 document does."""
        section = {"version": 2, self._section: {"enabled": True, **self._settings()}}
        settings = envelope.settings(convert(section, installed().version).document)
        allowed = {key: value for key, value in settings.items() if key == "insecure_http_hosts"}
        return dict(settings["opentelemetry"]["endpoints"][0], **allowed)


@dataclass(kw_only=True)
class OpenTelemetryConfig(_UntypedConfig):
    _section = "opentelemetry"
    instrumentation_scope: str = "nemo-relay-otel"


@dataclass(kw_only=True)
class OpenInferenceConfig(_UntypedConfig):
    _section = "openinference"
    instrumentation_scope: str = "nemo-relay-openinference"


class TypedConfig(SpanConfig):
    """Whatever else a later line's program sets on it is a setting of an endpoint, and is judged as one."""

    def __init__(self, otel_type: str, endpoint: str) -> None:
        super().__init__(endpoint=endpoint)
        self.type, self.service_name, self.instrumentation_scope = otel_type, "unknown_service", "opentelemetry"
        self.mark_projection, self.mark_exclude_names = "inherit", ["llm.chunk"]
        self.header_env: dict[str, str] = {}

    def set_header_from_env(self, key: str, variable: str) -> None:
        self.header_env[key] = variable

    def _destination(self) -> dict[str, Any]:
        return {key: value for key, value in self._settings().items() if key != "allow_insecure"}  # 0.6 allows all


def untyped(_below: Api, name: str) -> Any:
    return {"OpenTelemetryConfig": OpenTelemetryConfig, "OpenInferenceConfig": OpenInferenceConfig}.get(
        name, SpanSubscriber
    )


def typed(_below: Api, name: str) -> Any:
    return TypedConfig if name == "OpenTelemetryConfig" else SpanSubscriber
