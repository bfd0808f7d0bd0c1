"""Says what moving to another config version changes in a file, beyond the fields that it drops."""

from relay_compat._convert.dialect import follows_environment
from relay_compat._convert.draft import Draft
from relay_compat._document import envelope, legacy, urls
from relay_compat._document.destinations import Destination, destinations
from relay_compat._document.hub import AtofFile, Endpoint, Resource, SpanFile
from relay_compat._releases import meaning

PID = "{pid}"


def describe_changes(draft: Draft) -> None:
    config, target = draft.config, draft.release.line.writes
    settings = envelope.settings(config._document)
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
        if isinstance(table, Endpoint) and destination.has_entry:
            _describe_endpoint(draft, destination, meaning(target).has_typed_endpoints)
        if isinstance(table, Resource) and table._is_unnamed and destination.is_enabled and destination.has_entry:
            _describe_service_name(draft, table)


def _describe_endpoint(draft: Draft, destination: Destination, to_typed: bool) -> None:
    endpoint: Endpoint = destination.table
    if (endpoint.origin.meaning.has_typed_endpoints) == to_typed:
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
    if follows_environment(draft.release) and not table.origin.meaning.names_service_from_environment:
        message = f"is unset; on Relay {draft.release} that means OTEL_SERVICE_NAME, else unknown_service:<executable>"
        draft.note("warning", "service-name-changes", table, "service_name", message, "name the service")
