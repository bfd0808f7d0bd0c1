"""Finds the destinations in what a program hands to Relay, as plain data.

The models won't serve here: a document must reach Relay with its faults intact, so that what would break does break.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from relay_compat._document import envelope, versions
from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import (
    Atif,
    AtofFile,
    AtofStream,
    Endpoint,
    HttpStorage,
    S3Storage,
    SignalEndpoint,
    SpanFile,
    Table,
)
from relay_compat._plan.environment import OTLP_PREFIX
from relay_compat._verify.conformance import PROJECTIONS

Settings = dict[str, Any]
_TEXT_KEYS = (
    *("endpoint", "url", "transport", "endpoint_url", "bucket", "key_prefix"),
    *("output_directory", "filename", "filename_template", "format"),
)


class Entry(NamedTuple):
    written: Settings  # the table itself, to be changed in place
    destination: Destination


def observability(document: object) -> list[Settings]:
    """The components that are Relay's observability plugin, and well enough formed to start."""
    return [
        part
        for part in _listed(document, "components")
        if part.get("kind") == envelope.KIND and isinstance(part.get("config"), dict)
    ]


def entries(settings: Settings, merged: Settings, has_sections: bool, environ: Mapping[str, str]) -> Iterator[Entry]:
    """Those of one layer. A list's entry stands alone, but a section means what all the layers, `merged`, make of it.

    `has_sections` tells whether the release takes `opentelemetry` itself for a destination.
    """
    for sink in _listed(settings.get("atof"), "sinks"):
        yield Entry(sink, described("atof", AtofStream if sink.get("type") == "stream" else AtofFile, sink))
    for storage in _listed(settings.get("atif"), "storage"):
        yield Entry(storage, described("atif", S3Storage if storage.get("type") == "s3" else HttpStorage, storage))
    if isinstance(atif := settings.get("atif"), dict):
        yield Entry(atif, described("atif", Atif, _table(merged, "atif")))
    otlp = _table(settings, "opentelemetry")
    for key, model in (("endpoints", Endpoint), ("traces", Endpoint), ("file_sinks", SpanFile)):
        yield from (Entry(each, described(_projection(each), model, each)) for each in _listed(otlp, key))
    for signal in SIGNALS:
        yield from (
            Entry(each, described(signal, SignalEndpoint, each)) for each in _listed(otlp.get(signal), "endpoints")
        )
    for kind, name in versions.LEGACY_SECTIONS.items():
        if isinstance(section := settings.get(name), dict) and (has_sections or "endpoint" in section):
            yield Entry(section, described(kind, Endpoint, _as_section(kind, _table(merged, name), environ)))


def of_exporter(kind: str, settings: Settings, environ: Mapping[str, str]) -> Destination:
    """Given the attributes of a manual exporter's config object."""
    if kind == "atof":
        return described(kind, AtofStream if settings["sink_type"] == "stream" else AtofFile, settings)
    if kind in SIGNALS:
        return described(kind, SignalEndpoint, settings)
    if "output_directory" in settings:
        return described(_projection(settings), SpanFile, settings)
    return described(
        _projection(settings, kind), Endpoint, settings if "type" in settings else _as_section(kind, settings, environ)
    )


def running(merged: Settings) -> Settings:
    """Without the sections that are off."""
    return {
        name: running(value) if isinstance(value, dict) else value
        for name, value in merged.items()
        if not isinstance(value, dict) or value.get("enabled") is True
    }


def described(kind: str, model: type[Table], written: Mapping[str, Any]) -> Destination:
    """Only where it is; whatever else is written, or is wrong, plays no part."""
    known = {key: written[key] for key in _TEXT_KEYS if key in model.model_fields and isinstance(written.get(key), str)}
    required: Settings = {name: "" for name, field in model.model_fields.items() if field.is_required()}
    if written.get("capture_content") is False:
        known["capture_content"] = False
    if kind in PROJECTIONS:
        known["type"] = kind
    follows_traces = kind in SIGNALS and model is Endpoint
    return Destination(kind, model.model_construct(**(required | known)), (), None if follows_traces else [], True)


def _projection(written: Mapping[str, Any], default: str = "full") -> str:
    return written["type"] if written.get("type") in PROJECTIONS else default


def _as_section(kind: str, written: Settings, environ: Mapping[str, str]) -> Settings:
    """An old section or exporter with no endpoint takes one from the environment, or else a default."""
    url = written.get("endpoint") or url_from_environment("traces", written.get("transport"), environ)
    return written | {"endpoint": versions.legacy_url(kind, written | {"endpoint": url})}


def url_from_environment(signal: str, transport: object, environ: Mapping[str, str]) -> str | None:
    if own := environ.get(f"{OTLP_PREFIX}{signal.upper()}_ENDPOINT", "").strip():
        return own
    if not (shared := environ.get(f"{OTLP_PREFIX}ENDPOINT", "").strip()):
        return None
    return shared if transport == "grpc" else f"{shared.rstrip('/')}/v1/{signal}"


def _table(holder: Settings, key: str) -> Settings:
    return holder[key] if isinstance(holder.get(key), dict) else {}


def _listed(holder: object, key: str) -> list[Settings]:
    items = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
