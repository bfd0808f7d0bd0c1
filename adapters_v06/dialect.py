"""Config version 2: one `opentelemetry` and one `openinference` section, and layers that replace each other's lists."""

from collections.abc import Mapping
from typing import Any

from relay_compat._convert.dialect import Dialect
from relay_compat._convert.draft import Draft
from relay_compat._convert.gen_ai_content import warn_of_gen_ai_content
from relay_compat._document import legacy, urls
from relay_compat._document.destinations import Destination, destinations, leave_out
from relay_compat._document.hub import METADATA, Endpoint
from relay_compat._releases import resolve

_SUPPLIED_GEN_AI_FOLLOWS = resolve("0.7.3")
_ACTIVATE_HINT = "relay_compat.activate supplies it"


def _one_endpoint_a_section(draft: Draft) -> None:
    taken: dict[str, Destination] = {}
    for destination in _endpoints(draft):
        kind, is_grpc = destination.kind, destination.table.transport == "grpc"
        if kind not in DIALECT.projections:
            cause = f"Relay {draft.release} has no {kind} projection"
            draft.drop_destination("unsupported-by-release", destination, "type", cause, _ACTIVATE_HINT)
        elif taken.setdefault(kind, destination) is not destination:
            cause = f"is a second {kind} endpoint{' over gRPC' * is_grpc}, and Relay {draft.release} takes one"
            hint = "use http_binary, which relay_compat.activate supplies" if is_grpc else _ACTIVATE_HINT
            draft.drop_destination("unsupported-by-release", destination, "", cause, hint)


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
            settings[legacy.SECTIONS[endpoint.type]] = _section(endpoint) | switch
        else:
            is_on = otlp.enabled and any(endpoint is listed for listed in otlp.endpoints)
            own_switch = {"enabled": is_on} if is_on or "enabled" in written else {}
            settings.setdefault(legacy.SECTIONS[endpoint.type], own_switch | _section(endpoint))
    if switch and not settings.keys() & set(legacy.SECTIONS.values()):
        # An enabled section with no endpoint would send to Relay's default one.
        settings["opentelemetry"] = switch | {"enabled": False}
    return settings


def _section(endpoint: Endpoint) -> dict[str, Any]:
    section = endpoint.written(legacy.defaults(endpoint.type, endpoint.transport))
    del section["type"]
    written = dict(endpoint.origin.written)
    if "endpoint" in written and legacy.meant_url(endpoint.type, written) == endpoint.endpoint:
        section["endpoint"] = written["endpoint"]
    elif "endpoint" in section and endpoint.transport != "grpc":
        section["endpoint"] = urls.with_path(endpoint.endpoint, urls.TRACES_PATH)
    return section


def _supply(draft: Draft, forced: Mapping[str, Any]) -> list[Endpoint]:
    """Leaves Relay one endpoint a section: gRPC first, which only it can send, and none that would inherit."""
    warn_of_gen_ai_content(draft, _SUPPLIED_GEN_AI_FOLLOWS)
    taken, supplied = set(), []
    for destination in sorted(_endpoints(draft), key=lambda each: each.table.transport != "grpc"):
        endpoint, name = destination.table, legacy.SECTIONS.get(destination.kind)
        if name and (endpoint.transport == "grpc" or (name not in taken and _covers(endpoint, forced.get(name)))):
            taken.add(name)
        elif destination.is_enabled:
            supplied.append(endpoint)
            leave_out(draft.config, destination)
    return supplied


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
    supply=_supply,
)
