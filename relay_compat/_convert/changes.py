"""Says what moving to another config version changes in a file, beyond the fields that it drops."""

from relay_compat._config import legacy, outer, urls
from relay_compat._config.destinations import Destination, destinations
from relay_compat._config.hub import AtofFile, Endpoint, Resource, SpanFile
from relay_compat._config.table import NEWEST_VERSION
from relay_compat._config.versions import FIRST_TYPED_VERSION
from relay_compat._convert.dialect import follows_environment
from relay_compat._convert.draft import Draft

PID = "{pid}"


def describe_changes(draft: Draft) -> None:
    config, target = draft.config, draft.release.line.writes
    settings = outer.settings(config._document)
    if settings.get("version", target) != target:
        draft.note("info", "setting-rewritten", config, "version", f"becomes {target}, for Relay {draft.release}")
    if config.opentelemetry and "traces" in (settings.get("opentelemetry") or ()):
        message = "is renamed, since Relay can't merge `traces` with another layer's `endpoints`"
        draft.note("info", "setting-rewritten", config.opentelemetry, "traces", message)
    for destination in destinations(config):
        table = destination.table
        if destination.kind == "atof" and table.origin.version == 1:
            draft.note("info", "setting-rewritten", table, "", f"becomes a {table.type} entry of atof.sinks")
        if isinstance(table, AtofFile | SpanFile) and PID in (table.filename or ""):
            message = f"only relay_compat.activate fills in {PID}; Relay alone takes it literally"
            draft.note("warning", "needs-activate", table, "filename", message)
        if isinstance(table, Endpoint) and destination.holder is not None:
            _describe_endpoint(draft, destination, target >= FIRST_TYPED_VERSION)
        if isinstance(table, Resource) and table._is_unnamed and destination.live and destination.holder is not None:
            _describe_service_name(draft, table)


def _describe_endpoint(draft: Draft, destination: Destination, to_typed: bool) -> None:
    endpoint: Endpoint = destination.table
    if (endpoint.origin.version >= FIRST_TYPED_VERSION) == to_typed:
        return
    new = f"the {endpoint.type} entry of opentelemetry.endpoints" if to_typed else f"[{legacy.SECTIONS[endpoint.type]}]"
    draft.note("info", "setting-rewritten", endpoint, "", f"becomes {new}")
    for key in ("service_name", "instrumentation_scope"):
        if key not in endpoint.model_fields_set:
            message = f"is written out as '{getattr(endpoint, key)}', since the default changes"
            draft.note("info", "default-written", endpoint, key, message)
    url = endpoint.endpoint if "endpoint" in endpoint.model_fields_set else None
    if url and to_typed and url == legacy.meant_url(endpoint.type, dict(endpoint.origin.written)):
        url = endpoint.origin.written.get("endpoint")
    if not url:
        message = (
            f"is written out as Relay's default, {endpoint.endpoint}; OTEL_EXPORTER_OTLP_ENDPOINT no longer applies"
        )
        draft.note("warning", "default-written", endpoint, "endpoint", message, "put the collector's URL here")
    elif url != destination.url:
        message = f"becomes {destination.target}, since the path of a bare origin changes"
        hint = f"most collectors listen at {urls.TRACES_PATH}" if to_typed else None
        draft.note("warning" if to_typed else "info", "default-written", endpoint, "endpoint", message, hint)
    if endpoint.transport != "grpc" and url and urls.PLACEHOLDER.fullmatch(url):
        message = f"if it expands to a bare origin, version 2 posts to / and later versions to {urls.TRACES_PATH}"
        draft.note("warning", "unexpanded-placeholder", endpoint, "endpoint", message, "give its value a path")


def _describe_service_name(draft: Draft, table: Resource) -> None:
    if follows_environment(draft.release) and table.origin.version < NEWEST_VERSION:
        message = f"is unset; on Relay {draft.release} that means OTEL_SERVICE_NAME, else unknown_service:<executable>"
        draft.note("warning", "service-name-changes", table, "service_name", message, "name the service")
