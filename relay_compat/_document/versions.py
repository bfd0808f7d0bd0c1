"""Tells which config version a document is in, and lifts versions 1 and 2 into the models' shape."""

from collections.abc import Iterator
from typing import Any

from relay_compat._document import urls
from relay_compat._document.models import Config
from relay_compat._errors import ConfigError
from relay_compat._findings import error
from relay_compat._releases import CONFIG_VERSIONS, MODELS_VERSION

V1_FILE_KEYS = ("output_directory", "filename", "mode")
_SECTION_KEYS = (
    *("endpoint", "transport", "headers", "header_env", "timeout_millis", "resource_attributes"),
    *("service_name", "service_namespace", "service_version", "instrumentation_scope"),
    *("mark_projection", "mark_exclude_names", "attribute_mappings"),
)
_END = CONFIG_VERSIONS.stop
# The fields that give a dialect away, with the versions that have them.
_MARKERS = {
    **{f"atof.{key}": range(1, 2) for key in (*V1_FILE_KEYS, "endpoints")},
    "atof.sinks": range(2, _END),
    **{f"opentelemetry.{key}": range(1, 3) for key in _SECTION_KEYS},
    "openinference": range(1, 3),
    **{f"opentelemetry.{key}": range(3, _END) for key in ("endpoints", "traces")},
    **{f"opentelemetry.{key}": range(4, _END) for key in ("logs", "metrics", "file_sinks")},
    "insecure_http_hosts": range(4, _END),
}


def markers(settings: dict[str, Any], *, nulls: bool = False) -> Iterator[tuple[str, range]]:
    for field, versions in _MARKERS.items():
        section, _, key = field.rpartition(".")
        table = settings.get(section) if section else settings
        if isinstance(table, dict) and key in table and (nulls or table[key] is not None):
            yield field, versions


def fitting(settings: dict[str, Any]) -> list[int]:
    """The versions that both the number, if there is one, and the shape allow."""
    shape = [versions for _, versions in markers(settings)]
    numbered = (version for version in CONFIG_VERSIONS if settings.get("version", version) == version)
    return [version for version in numbered if all(version in versions for versions in shape)]


def classify(settings: dict[str, Any], path: str | None) -> int:
    stated = settings.get("version", MODELS_VERSION)
    if type(stated) is not int or stated not in CONFIG_VERSIONS:
        cause = f"{stated} is unknown" if type(stated) is int else "should be a whole number, without quotes"
        message = f"{cause}; relay-compat reads config versions 1 to {CONFIG_VERSIONS[-1]}"
        raise ConfigError([error("unknown-config-version", message, field="version", path=path)])
    if allowed := fitting(settings):
        return max((version for version in allowed if version <= MODELS_VERSION), default=allowed[0])
    shape = dict(markers(settings))
    if by_shape := fitting({key: value for key, value in settings.items() if key != "version"}):
        shape = {field: versions for field, versions in shape.items() if stated not in versions}
        code, opening = "version-contradicts-shape", f"says version {stated}, but has"
        hint = f"set version = {by_shape[-1]}, then let `relay-compat migrate` change it"
    else:
        code, opening, hint = "mixed-dialects", "mixes", "keep the fields of one config version"
    message = f"{opening} {', '.join(f'{field} ({_named(versions)})' for field, versions in shape.items())}"
    raise ConfigError([error(code, message, field=next(iter(shape)), path=path, hint=hint)])


def _named(versions: range) -> str:
    return f"version {versions[0]}" if len(versions) == 1 else f"versions {versions[0]} to {versions[-1]}"


LEGACY_SECTIONS = {"full": "opentelemetry", "openinference": "openinference"}
_SCOPES = {"full": "nemo-relay-otel", "openinference": "nemo-relay-openinference"}
Places = dict[str, tuple[str, Any]]  # a model's field: where its table stood, and as it was written


def legacy_defaults(projection: str, transport: object) -> dict[str, str]:
    """What a section means by the keys that it leaves out, where the models mean something else."""
    url = "http://localhost:4317" if transport == "grpc" else f"http://localhost:4318{urls.TRACES_PATH}"
    return {"endpoint": url, "service_name": "nemo-relay", "instrumentation_scope": _SCOPES[projection]}


def legacy_url(projection: str, section: dict[str, Any]) -> Any:
    """A section's URL, spelled so that later versions post to the same path."""
    url = section.get("endpoint")
    if url in (None, ""):
        return legacy_defaults(projection, section.get("transport"))["endpoint"]
    return urls.with_path(url, "/") if isinstance(url, str) and section.get("transport") != "grpc" else url


def lift(settings: dict[str, Any], version: int) -> tuple[dict[str, Any], Places]:
    """Values of the wrong type are left for the models to report."""
    lifted, places = dict(settings), Places()
    if version == 1 and isinstance(lifted.get("atof"), dict):
        lifted["atof"] = _lift_atof(lifted["atof"], places)
    endpoints: list[Any] = []
    projections = {name: projection for projection, name in LEGACY_SECTIONS.items()}
    for name in settings:  # in the document's order, so that a migration moves no section
        if not (projection := projections.get(name)) or (section := lifted.pop(name)) is None:
            continue
        places[f"opentelemetry.endpoints[{len(endpoints)}]"] = (name, section)
        if isinstance(section, dict):
            written = {key: value for key, value in section.items() if value is not None}
            meant = {"type": projection, "endpoint": legacy_url(projection, section)}
            section = legacy_defaults(projection, section.get("transport")) | written | meant
        endpoints.append(section)
    if endpoints:
        lifted["opentelemetry"] = {"endpoints": endpoints}
    elif "opentelemetry" in settings:
        lifted["opentelemetry"] = None
    return lifted, places


def settle(config: Config) -> None:
    """Turns each section's switch into the models' single one, and marks the filled-in defaults as not written."""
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
