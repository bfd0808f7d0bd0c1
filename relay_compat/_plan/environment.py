"""Reads the OTEL_* variables as the OpenTelemetry specification says, so that they mean the same on every release."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from relay_compat._document import urls
from relay_compat._document.destinations import (
    SIGNALS,
    Destination,
    enabled_destinations,
    enabled_tables,
    leave_out_all,
)
from relay_compat._document.models import UNKNOWN_SERVICE, Config, Endpoint, Otlp, Resource, Spans, Table
from relay_compat._findings import Finding, info, warning
from relay_compat._plan.dialect import BATCH_VARIABLES, dialect_of, follows_environment, lacks
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Options
from relay_compat._plan.rules import check_headers
from relay_compat._releases import Release
from relay_compat._version import __version__

OTLP_PREFIX = "OTEL_EXPORTER_OTLP_"
DISABLED, SAMPLER, SAMPLER_ARGUMENT = "OTEL_SDK_DISABLED", "OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"
_PARENT_BASED, _BY_RATIO = "parentbased_", "traceidratio"
_FIXED_RATIOS = {"always_on": 1.0, "always_off": 0.0}
_COMPRESSIONS = ("gzip", "none")
_SPAN_EVENT_LIMIT, MOST_SPAN_EVENTS = "OTEL_SPAN_EVENT_COUNT_LIMIT", 65_536


class Sampling(NamedTuple):
    ratio: float = 1.0
    follows_parent: bool = True

    @property
    def is_partial(self) -> bool:
        return 0 < self.ratio < 1

    def for_relay(self, *, is_left_to_us: bool) -> str:
        """The value of OTEL_TRACES_SAMPLER that makes Relay do its share."""
        sampler = "always_on" if is_left_to_us or self.ratio == 1 else _BY_RATIO if self.ratio else "always_off"
        return _PARENT_BASED + sampler if self.follows_parent else sampler


def is_disabled(environ: Mapping[str, str]) -> bool:
    return _word(environ, DISABLED) == "true"


def sampling_of(environ: Mapping[str, str]) -> Sampling:
    """A value that isn't understood counts as unset."""
    sampler = _word(environ, SAMPLER)
    kind = sampler.removeprefix(_PARENT_BASED)
    if kind == _BY_RATIO:
        ratio = _ratio(environ)
        return Sampling(1.0 if ratio is None else ratio, kind != sampler)
    return Sampling(_FIXED_RATIOS[kind], kind != sampler) if kind in _FIXED_RATIOS else Sampling()


def compression_variable(destination: Destination, environ: Mapping[str, str]) -> str | None:
    """The one that counts for it. As with the service's name, only config version 4 asks the environment."""
    table = destination.table
    if not (isinstance(table, Otlp) and table.origin.meaning.names_service_from_environment):
        return None
    signal = destination.kind.upper() if destination.kind in SIGNALS else "TRACES"
    names = (f"{OTLP_PREFIX}{signal}_COMPRESSION", f"{OTLP_PREFIX}COMPRESSION")
    return next((name for name in names if _word(environ, name) in _COMPRESSIONS), None)


def is_compressed(destination: Destination, environ: Mapping[str, str]) -> bool:
    return _word(environ, compression_variable(destination, environ) or "") == "gzip"


def header_variables(environ: Mapping[str, str]) -> list[str]:
    return [name for name in environ if name.startswith(OTLP_PREFIX) and name.endswith("_HEADERS") and environ[name]]


def variable_faults(environ: Mapping[str, str]) -> Iterator[Finding]:
    kind = _word(environ, SAMPLER).removeprefix(_PARENT_BASED)
    if kind not in ("", _BY_RATIO, *_FIXED_RATIOS):
        yield warning("environment-ignored", f"{SAMPLER} names a sampler that Relay doesn't have; every trace is kept")
    if kind == _BY_RATIO and _word(environ, SAMPLER_ARGUMENT) and _ratio(environ) is None:
        yield warning("environment-ignored", f"{SAMPLER_ARGUMENT} is not a number from 0 to 1; every trace is kept")
    if _word(environ, DISABLED) not in ("", "true", "false"):
        yield warning("environment-ignored", f"{DISABLED} is neither true nor false, and so counts as false")


def raw_variable_faults(config: Config, release: Release, environ: Mapping[str, str]) -> list[Finding]:
    """Where Relay by itself wouldn't do as the variables say."""
    tables, hint = [each.table for each in enabled_destinations(config)], "relay_compat.activate does as it says"
    findings = []
    if any(isinstance(table, Spans) for table in tables) and sampling_of(environ).is_partial:
        message = f"by {SAMPLER_ARGUMENT}, Relay keeps no trace below a ratio of 0.5, and every one above 0.75"
        findings.append(warning("environment-ignored", message, hint=hint))
    if (
        any(isinstance(table, Resource) for table in tables)
        and is_disabled(environ)
        and not follows_environment(release)
    ):
        findings.append(warning("environment-ignored", f"Relay {release} ignores {DISABLED}, and exports", hint=hint))
    return findings


def _ratio(environ: Mapping[str, str]) -> float | None:
    try:
        ratio = float(_word(environ, SAMPLER_ARGUMENT))
    except ValueError:
        return None
    return ratio if 0 <= ratio <= 1 else None


def _word(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, "").strip().lower()


IDENTITY_VARIABLES = ("OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES")
LOOPBACK = "127.0.0.1"  # where the sender listens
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
            pairs = pairs_in(environ[name], decode=endpoint.transport == "grpc")
            endpoint.headers = endpoint.headers | {spellings.get(key.lower(), key): pairs[key] for key in pairs}
            check_headers(draft, endpoint)
    return used


def name_services(draft: Draft, environ: Mapping[str, str], untouchable: Collection[str]) -> None:
    """Version 4 takes the sender's identity from the environment and earlier ones don't, whatever the release does."""
    ambient = pairs_in(environ.get("OTEL_RESOURCE_ATTRIBUTES", ""), decode=True)
    named = ambient.pop("service.name", f"{UNKNOWN_SERVICE}:{Path(sys.executable).resolve().name}")
    ambient = {key: value for key, value in ambient.items() if not key.startswith("telemetry.sdk.")}
    for table in enabled_tables(draft.config):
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


def name_releases(tables: Iterable[Table], release: Release) -> None:
    """Puts what runs on each resource, so that a backend can show a rollout. A value that is there already stays."""
    ours = {
        "telemetry.distro.name": "relay-compat",
        "telemetry.distro.version": __version__,
        "nemo_relay.version": release.version,
    }
    for table in tables:
        if isinstance(table, Resource):
            table.resource_attributes = ours | table.resource_attributes


def batch_variables(draft: Draft, environ: Mapping[str, str]) -> Variables:
    """A release without batch settings reads one set of variables for all endpoints, so the most generous wins."""
    variables: Variables = {}
    queue_variable, queue_size = BATCH_VARIABLES["max_queue_size"], dialect_of(draft.release).safer_queue_size
    if queue_size and _endpoints(draft) and not environ.get(queue_variable):
        variables[queue_variable] = str(queue_size)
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


def hidden_variables(
    draft: Draft, environ: Mapping[str, str], used: Collection[str | None], options: Options
) -> Variables:
    """Relay sees none of OTEL_EXPORTER_OTLP_*: whatever they mean for it is in the config by now."""
    names = sorted(name for name in environ if name.startswith(OTLP_PREFIX))
    destinations = enabled_destinations(draft.config)
    used = {*used, *(compression_variable(each, environ) for each in destinations)}
    are_exporters = any(each.table.origin.field.startswith(OTLP_PREFIX) for each in destinations)
    if not are_exporters and (unused := [name for name in names if name not in used and environ[name]]):
        message = f"{', '.join(unused)}: hidden from Relay, since the document alone says what goes where"
        hint = "pass env_exporters=True, or give an endpoint its own URL, header_env, timeout_millis and tls"
        note = warning if _seem_meant_for_relay(draft, environ, options) else info
        draft.findings.append(note("environment-hidden", message, hint=hint))
    return dict.fromkeys([*names, *(name for name in IDENTITY_VARIABLES if name in environ)])


def _seem_meant_for_relay(draft: Draft, environ: Mapping[str, str], options: Options) -> bool:
    """Most often they are the application's own, for its OpenTelemetry SDK."""
    if options.written_for or options.env_exporters is not None:
        return False
    if any(name.startswith(OTLP_PREFIX) and name.endswith("_ENDPOINT") and environ[name] for name in environ):
        return not enabled_destinations(draft.config)
    return bool(_endpoints(draft))  # headers or TLS, with no other endpoint to belong to


def obey_switches(draft: Draft, environ: Mapping[str, str]) -> None:
    """OTEL_SDK_DISABLED stops every OTLP output, as it does by itself only from Relay 0.10."""
    otlp = [each for each in enabled_destinations(draft.config) if isinstance(each.table, Resource)]
    if otlp and is_disabled(environ):
        draft.findings.append(warning("otel-sdk-disabled", "OTEL_SDK_DISABLED is set, so no OTLP data is sent"))
        leave_out_all(draft.config, otlp)
    elif otlp:
        draft.findings += variable_faults(environ)


def sampler_variables(environ: Mapping[str, str]) -> Variables:
    """In the spelling that Relay understands."""
    return {SAMPLER: sampling_of(environ).for_relay(is_left_to_us=False)} if SAMPLER in environ else {}


def span_event_variables(destinations: Collection[Destination], environ: Mapping[str, str]) -> Variables:
    """Has Relay keep more than 128 events in the spans of these destinations, unless the user has set a limit."""
    if not any(isinstance(each.table, Spans) for each in destinations):
        return {}
    return {
        _SPAN_EVENT_LIMIT: _word(environ, _SPAN_EVENT_LIMIT) if limits_span_events(environ) else str(MOST_SPAN_EVENTS)
    }


def limits_span_events(environ: Mapping[str, str]) -> bool:
    return _word(environ, _SPAN_EVENT_LIMIT).isdecimal()


def lasting_variables(draft: Draft, routed: list[Destination], environ: Mapping[str, str]) -> Variables:
    """What has to stay changed until the close, and so is changed for the program's children too.

    A destination that promotes metadata builds an exporter for each new resource, which reads the environment again.
    Most of what it finds there does no harm on the way to the sender.
    """
    natives = [each for each in enabled_destinations(draft.config) if _promotes(each)]
    routed = [each for each in routed if _promotes(each)]
    variables: Variables = dict.fromkeys(header_variables(environ) if natives else ())
    for name, value in environ.items() if natives or routed else ():
        can_compress = follows_environment(draft.release) and value == "gzip" and not natives
        if name.startswith(OTLP_PREFIX) and name.endswith("_COMPRESSION") and not can_compress:
            variables[name] = None
    if routed and (sampling := sampling_of(environ)).is_partial:
        variables[SAMPLER] = sampling.for_relay(is_left_to_us=True)
    variables |= loopback_without_proxy(environ) if routed else {}
    if variables:
        message = f"for promote_resource_metadata_prefixes, Relay needs {', '.join(variables)} changed until the close"
        hint = "a child process inherits that, unless it is started with env=os.environ"
        draft.findings.append(warning("environment-changed", message, hint=hint))
    return variables


def loopback_without_proxy(environ: Mapping[str, str]) -> Variables:
    """Relay would send even what is meant for the sender to HTTP_PROXY."""
    has_proxy = any(environ.get(name) or environ.get(name.lower()) for name in ("HTTP_PROXY", "ALL_PROXY"))
    listed = environ.get("NO_PROXY", environ.get("no_proxy", ""))
    if not has_proxy or LOOPBACK in map(str.strip, listed.split(",")):
        return {}
    return {"NO_PROXY": f"{listed},{LOOPBACK}".lstrip(",")}


def _promotes(destination: Destination) -> bool:
    return bool(getattr(destination.table, "promote_resource_metadata_prefixes", None))


def _endpoints(draft: Draft) -> list[Endpoint]:
    return [
        each.table for each in enabled_destinations(draft.config) if isinstance(each.table, Endpoint) and each.has_entry
    ]


def pairs_in(text: str, *, decode: bool) -> dict[str, str]:
    pairs = ((key.strip(), value.strip()) for key, _, value in (part.partition("=") for part in text.split(",")))
    return {key: unquote(value) if decode else value for key, value in pairs if key and value}
