"""Lifts config versions 1 and 2 into the hub's shape, keeping what they meant."""

from typing import Any

from relay_compat._document import urls
from relay_compat._document.hub import Config
from relay_compat._document.versions import V1_FILE_KEYS

SECTIONS = {"full": "opentelemetry", "openinference": "openinference"}
_SCOPES = {"full": "nemo-relay-otel", "openinference": "nemo-relay-openinference"}
Places = dict[str, tuple[str, Any]]  # a hub field: where its table stood, and as it was written


def defaults(projection: str, transport: object) -> dict[str, str]:
    """What a section means by the keys that it leaves out, where the hub means something else."""
    url = "http://localhost:4317" if transport == "grpc" else f"http://localhost:4318{urls.TRACES_PATH}"
    return {"endpoint": url, "service_name": "nemo-relay", "instrumentation_scope": _SCOPES[projection]}


def meant_url(projection: str, section: dict[str, Any]) -> Any:
    """A section's URL, spelled so that later versions post to the same path."""
    url = section.get("endpoint")
    if url in (None, ""):
        return defaults(projection, section.get("transport"))["endpoint"]
    return urls.with_path(url, "/") if isinstance(url, str) and section.get("transport") != "grpc" else url


def lift(settings: dict[str, Any], version: int) -> tuple[dict[str, Any], Places]:
    """Values of the wrong type are left for the hub to report."""
    lifted, places = dict(settings), Places()
    if version == 1 and isinstance(lifted.get("atof"), dict):
        lifted["atof"] = _lift_atof(lifted["atof"], places)
    endpoints: list[Any] = []
    projections = {name: projection for projection, name in SECTIONS.items()}
    for name in settings:  # in the document's order, so that a migration moves no section
        if not (projection := projections.get(name)) or (section := lifted.pop(name)) is None:
            continue
        places[f"opentelemetry.endpoints[{len(endpoints)}]"] = (name, section)
        if isinstance(section, dict):
            written = {key: value for key, value in section.items() if value is not None}
            meant = {"type": projection, "endpoint": meant_url(projection, section)}
            section = defaults(projection, section.get("transport")) | written | meant
        endpoints.append(section)
    if endpoints:
        lifted["opentelemetry"] = {"endpoints": endpoints}
    elif "opentelemetry" in settings:
        lifted["opentelemetry"] = None
    return lifted, places


def settle(config: Config) -> None:
    """Turns each section's switch into the hub's single one, and marks the filled-in defaults as not written."""
    if not (otlp := config.opentelemetry):
        return
    for endpoint in otlp.endpoints:
        written = (key for key, value in endpoint.origin.written.items() if value is not None)
        endpoint.model_fields_set.intersection_update({"type", *written})
        if endpoint.unknown.pop("enabled", False):
            otlp.enabled = True
        elif "enabled" in endpoint.origin.written and "enabled" not in otlp.model_fields_set:
            otlp.enabled = False

    def is_listed(written: Any) -> bool:
        return bool(written.get("enabled") if otlp.enabled else written.keys() - {"enabled"})

    otlp._dormant = tuple(endpoint for endpoint in otlp.endpoints if not is_listed(endpoint.origin.written))
    otlp.endpoints = [endpoint for endpoint in otlp.endpoints if is_listed(endpoint.origin.written)]
    if not otlp.endpoints:
        otlp.unset("endpoints")


def _lift_atof(section: dict[str, Any], places: Places) -> dict[str, Any]:
    lifted = {key: value for key, value in section.items() if key not in (*V1_FILE_KEYS, "endpoints")}
    if section.get("enabled") is not True and lifted == section:
        return lifted
    # Version 1 always writes its file, even where only streams are listed.
    file = {key: section[key] for key in V1_FILE_KEYS if key in section}
    places["atof.sinks[0]"] = ("atof", file)
    sinks: list[Any] = [{"type": "file", **file}]
    streams = section.get("endpoints") or []
    for index, stream in enumerate(streams if isinstance(streams, list) else [None]):
        places[f"atof.sinks[{index + 1}]"] = (f"atof.endpoints[{index}]", stream)
        sinks.append({"type": "stream", **stream} if isinstance(stream, dict) else stream)
    return lifted | {"sinks": sinks}
