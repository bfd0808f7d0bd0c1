"""Decides what the OTEL_* variables mean for a config, so that they mean the same on every release."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import unquote

from relay_compat._convert.dialect import follows_environment
from relay_compat._convert.draft import Draft
from relay_compat._convert.header_rules import check_headers
from relay_compat._convert.narrowing import BATCH_VARIABLES, lacks
from relay_compat._document import urls
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.hub import UNKNOWN_SERVICE, Config, Endpoint, Resource
from relay_compat._findings import warning

OTLP_PREFIX = "OTEL_EXPORTER_OTLP_"
IDENTITY_VARIABLES = ("OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES")
Variables = dict[str, str | None]  # what Relay sees in place of the real environment; None hides a variable


def apply_to_legacy_sections(draft: Draft, environ: Mapping[str, str]) -> set[str]:
    """Versions 1 and 2 take a missing endpoint, and more headers, from the environment. Gives the variables used."""
    used: set[str] = set()

    def first_set(*names: str) -> str | None:
        name = next((OTLP_PREFIX + name for name in names if environ.get(OTLP_PREFIX + name, "").strip()), None)
        used.update(filter(None, [name]))
        return name

    for endpoint in _endpoints(draft):
        if endpoint.origin.meaning.has_typed_endpoints:
            continue
        url = endpoint.endpoint
        if "endpoint" not in endpoint.model_fields_set and (name := first_set("TRACES_ENDPOINT", "ENDPOINT")):
            url = environ[name].strip()
            if not urls.split(url):
                draft.note("error", "invalid-url", endpoint, "endpoint", f"comes from {name}, which is not a URL")
            if endpoint.transport != "grpc":
                url = urls.with_path(url, "/") if "TRACES" in name else url.rstrip("/") + urls.TRACES_PATH
        endpoint.endpoint = url  # now written, so no release falls back on the variables or on a file's URL
        if name := first_set("TRACES_HEADERS", "HEADERS"):
            spellings = {header.lower(): header for header in endpoint.headers}
            pairs = _pairs(environ[name], decode=endpoint.transport == "grpc")
            endpoint.headers = endpoint.headers | {spellings.get(key.lower(), key): pairs[key] for key in pairs}
            check_headers(draft, endpoint)
    return used


def name_services(draft: Draft, environ: Mapping[str, str], untouchable: Collection[str]) -> None:
    """Version 4 takes the sender's identity from the environment and earlier ones don't, whatever the release does."""
    ambient = _pairs(environ.get("OTEL_RESOURCE_ATTRIBUTES", ""), decode=False)
    named = ambient.pop("service.name", f"{UNKNOWN_SERVICE}:{Path(sys.executable).resolve().name}")
    ambient = {key: value for key, value in ambient.items() if not key.startswith("telemetry.sdk.")}
    for table in {id(each.table): each.table for each in enabled_destinations(draft.config)}.values():
        if not isinstance(table, Resource) or table.origin.path in untouchable:
            continue
        if table.origin.meaning.names_service_from_environment:
            if table._is_unnamed:
                table.service_name = environ.get("OTEL_SERVICE_NAME") or named
            own = {"service.namespace": table.service_namespace, "service.version": table.service_version}
            if inherited := {key: value for key, value in ambient.items() if own.get(key) is None}:
                table.resource_attributes = inherited | table.resource_attributes
        elif follows_environment(draft.release) and table._is_unnamed:  # in service_name, it would count as no name
            table.resource_attributes = table.resource_attributes | {"service.name": UNKNOWN_SERVICE}


def batch_variables(draft: Draft) -> Variables:
    """A release without batch settings reads one set of variables for all endpoints, so the most generous wins."""
    variables: Variables = {}
    for name, variable in BATCH_VARIABLES.items():
        asking = [each for each in _endpoints(draft) if lacks(draft, each, name) and getattr(each, name)]
        values = {getattr(each, name) for each in asking}
        if asking:
            variables[variable] = str(min(values) if "delay" in name else max(values))
        if asking and (len(values) > 1 or len(asking) < len(_endpoints(draft))):
            message = f"Relay {draft.release} has one value for all endpoints; they get {variables[variable]}"
            draft.note("warning", "setting-shared", asking[0], name, message)
        for endpoint in asking:
            endpoint.unset(name)
    return variables


def hidden_variables(draft: Draft, environ: Mapping[str, str], used: Collection[str], env_exporters: bool) -> Variables:
    _report_switches(draft, environ, env_exporters)
    names = sorted(name for name in environ if name.startswith(OTLP_PREFIX))
    is_off = draft.config.opentelemetry is not None and not draft.config.opentelemetry.enabled
    may_export = env_exporters and follows_environment(draft.release) and not is_off
    if may_export and any(name.endswith("_ENDPOINT") and environ[name].strip() for name in names):
        message = "Relay adds exporters, which carry prompts, for OTEL_EXPORTER_OTLP_ENDPOINT"
        if _endpoints(draft) and any(name.endswith("_HEADERS") and environ[name] for name in names):
            message += "; where a headers variable applies too, they replace that signal's configured endpoints"
        draft.findings.append(warning("environment-exporters", message))
        return {}
    if unused := [name for name in names if name not in used and environ[name]]:
        message = f"{', '.join(unused)}: hidden from Relay, since the document alone says what goes where"
        hint = "put the URL in an endpoint, and name a header's variable in header_env"
        draft.findings.append(warning("environment-hidden", message, hint=hint))
    return dict.fromkeys([*names, *(name for name in IDENTITY_VARIABLES if name in environ)])


def is_read_later(config: Config) -> bool:
    """Such endpoints build an exporter for each new resource, long after start-up."""
    return any(getattr(each.table, "promote_resource_metadata_prefixes", None) for each in enabled_destinations(config))


def _report_switches(draft: Draft, environ: Mapping[str, str], env_exporters: bool) -> None:
    follows, has_otlp = (
        follows_environment(draft.release),
        any(isinstance(each.table, Resource) for each in enabled_destinations(draft.config)),
    )
    if has_otlp and environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        effect = "sends no OTLP data" if follows else "ignores it and exports; later releases obey it"
        draft.findings.append(warning("otel-sdk-disabled", f"OTEL_SDK_DISABLED is set: Relay {draft.release} {effect}"))
    if env_exporters and not follows:
        message = f"env_exporters has no effect: Relay {draft.release} has no exporters from the environment"
        draft.findings.append(warning("environment-exporters", message))


def _endpoints(draft: Draft) -> list[Endpoint]:
    return [
        each.table for each in enabled_destinations(draft.config) if isinstance(each.table, Endpoint) and each.has_entry
    ]


def _pairs(text: str, *, decode: bool) -> dict[str, str]:
    pairs = ((key.strip(), value.strip()) for key, _, value in (part.partition("=") for part in text.split(",")))
    return {key: unquote(value) if decode else value for key, value in pairs if key and value}
