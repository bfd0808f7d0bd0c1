"""Config version 2: one `opentelemetry` and one `openinference` section, and layers that replace each other's lists."""

from collections.abc import Iterator, Mapping
from typing import Any

from relay_compat._document import urls, versions
from relay_compat._document.destinations import Destination, destinations
from relay_compat._document.models import METADATA, Endpoint
from relay_compat._plan.dialect import ACTIVATE_HINT, Dialect
from relay_compat._plan.draft import Draft


def _one_endpoint_a_section(draft: Draft) -> None:
    taken: dict[str, Destination] = {}
    for destination in _endpoints(draft):
        kind = destination.kind
        if kind not in DIALECT.projections:
            cause = f"Relay {draft.release} has no {kind} projection"
            draft.drop_destination("unsupported-by-release", destination, "type", cause, ACTIVATE_HINT)
        elif taken.setdefault(kind, destination) is not destination:
            cause = f"is a second {kind} endpoint, and Relay {draft.release} takes one"
            draft.drop_destination("unsupported-by-release", destination, "", cause, ACTIVATE_HINT)


def _literal_atif_template(draft: Draft) -> None:
    atif = draft.config.atif
    if not atif or not atif.origin.meaning.has_typed_endpoints or METADATA not in atif.filename_template:
        return
    cause = f"Relay {draft.release} doesn't fill in {{metadata...}}, so trajectories would get other names"
    draft.drop_atif_template("unsupported-by-release", atif, cause)


def _write(draft: Draft) -> dict[str, Any]:
    settings = draft.config.written()
    if not (otlp := draft.config.opentelemetry):
        return settings
    switch = {key: value for key, value in settings.pop("opentelemetry").items() if key != "endpoints"}
    for endpoint in (*otlp.endpoints, *otlp._dormant):
        written = endpoint.origin.written
        if endpoint.origin.meaning.has_typed_endpoints:
            settings[versions.LEGACY_SECTIONS[endpoint.type]] = _section(endpoint) | switch
        else:
            is_on = otlp.enabled and any(endpoint is listed for listed in otlp.endpoints)
            own_switch = {"enabled": is_on} if is_on or "enabled" in written else {}
            settings.setdefault(versions.LEGACY_SECTIONS[endpoint.type], own_switch | _section(endpoint))
    if switch and not settings.keys() & set(versions.LEGACY_SECTIONS.values()):
        # An enabled section with no endpoint would send to Relay's default one.
        settings["opentelemetry"] = switch | {"enabled": False}
    return settings


def _section(endpoint: Endpoint) -> dict[str, Any]:
    section = endpoint.written(versions.legacy_defaults(endpoint.type, endpoint.transport))
    del section["type"]
    written = dict(endpoint.origin.written)
    if "endpoint" in written and versions.legacy_url(endpoint.type, written) == endpoint.endpoint:
        section["endpoint"] = written["endpoint"]
    elif "endpoint" in section and endpoint.transport != "grpc":
        section["endpoint"] = urls.with_path(endpoint.endpoint, urls.TRACES_PATH)
    return section


def _beyond_plugin(wanted: list[Destination], forced: Mapping[str, Any]) -> Iterator[Destination]:
    """Relay keeps one endpoint a section: gRPC first, for which we need an extra, and none that would inherit."""
    taken = set()
    endpoints = (each for each in wanted if isinstance(each.table, Endpoint))
    for destination in sorted(endpoints, key=lambda each: each.table.transport != "grpc"):
        endpoint, name = destination.table, versions.LEGACY_SECTIONS.get(destination.kind)
        if name and name not in taken and (endpoint.transport == "grpc" or _covers(endpoint, forced.get(name))):
            taken.add(name)
        else:
            yield destination


def _covers(endpoint: Endpoint, forced: object) -> bool:
    """Whether the endpoint overrides all of a discovered file's section, headers included."""
    section = _section(endpoint)
    return not isinstance(forced, dict) or all(
        key in section and (not isinstance(value, dict) or value.keys() <= section[key].keys())
        for key, value in forced.items()
        if key in Endpoint.model_fields
    )


def _endpoints(draft: Draft) -> list[Destination]:
    return [each for each in destinations(draft.config) if isinstance(each.table, Endpoint)]


DIALECT = Dialect(
    scopes=("system", "project", "user"),
    projections=("full", "openinference"),
    adds_to=lambda kind, name: (kind, name) == ("pricing", "sources"),
    steps=(_one_endpoint_a_section, _literal_atif_template),
    write=_write,
    skips_disabled_files=False,
    safer_queue_size=32_768,
    beyond_plugin=_beyond_plugin,
)
