"""The classes that write OTLP settings: version 2's sections, and version 3's list of typed endpoints."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from relay_compat._surface.api import Api
from relay_compat._surface.config_classes import to_settings, with_defaults, with_fields, without_fields

MarkProjection = Literal["inherit", "event", "tool"]


class _Written:
    def to_dict(self: Any) -> dict[str, Any]:
        return dict(to_settings({each.name: getattr(self, each.name) for each in fields(self)}))


# Programs may pass these by position, so the order is Relay's.
@dataclass
class OtlpConfig(_Written):
    enabled: bool = False
    mark_projection: MarkProjection = "inherit"
    mark_exclude_names: list[str] = field(default_factory=["llm.chunk"].copy)
    transport: str = "http_binary"
    endpoint: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    resource_attributes: dict[str, str] = field(default_factory=dict)
    service_name: str = "nemo-relay"
    service_namespace: str | None = None
    service_version: str | None = None
    instrumentation_scope: str | None = None
    timeout_millis: int = 3000
    attribute_mappings: list[dict[str, str]] = field(default_factory=list)


@dataclass
class OpenTelemetryEndpointConfig(_Written):
    type: str
    endpoint: str
    mark_projection: MarkProjection = "inherit"
    mark_exclude_names: list[str] = field(default_factory=["llm.chunk"].copy)
    attribute_mappings: list[dict[str, str]] = field(default_factory=list)
    transport: str = "http_binary"
    service_name: str = "unknown_service"
    service_namespace: str | None = None
    service_version: str | None = None
    instrumentation_scope: str = "opentelemetry"
    timeout_millis: int = 3000
    headers: dict[str, str] = field(default_factory=dict)
    header_env: dict[str, str] = field(default_factory=dict)
    resource_attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class OpenTelemetrySectionConfig(_Written):
    enabled: bool = False
    endpoints: list[OpenTelemetryEndpointConfig] = field(default_factory=list)


def otlp_section(_below: Api, name: str) -> Any:
    return OtlpConfig if name.endswith("OtlpConfig") else MarkProjection


def typed_endpoints(_below: Api, name: str) -> Any:
    return OpenTelemetrySectionConfig if name.endswith("SectionConfig") else OpenTelemetryEndpointConfig


def version_2(below: Api, name: str) -> Any:
    return with_fields(with_defaults(below[name], version=2), {"openinference": None}, position=4)


def version_3(below: Api, name: str) -> Any:
    return without_fields(with_defaults(below[name], version=3), "openinference")
