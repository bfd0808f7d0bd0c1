"""Tells which config version a document is written in, from its number and its shape."""

from collections.abc import Iterator
from typing import Any

from relay_compat._errors import ConfigError
from relay_compat._findings import error
from relay_compat._releases import CONFIG_VERSIONS, HUB_VERSION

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
    stated = settings.get("version", HUB_VERSION)
    if type(stated) is not int or stated not in CONFIG_VERSIONS:
        cause = f"{stated} is unknown" if type(stated) is int else "should be a whole number, without quotes"
        message = f"{cause}; relay-compat reads config versions 1 to {CONFIG_VERSIONS[-1]}"
        raise ConfigError([error("unknown-config-version", message, field="version", path=path)])
    if allowed := fitting(settings):
        return max((version for version in allowed if version <= HUB_VERSION), default=allowed[0])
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
