"""Reads a document of any config version into the hub."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from relay_compat._document import envelope, files, legacy, versions
from relay_compat._document.hub import Config
from relay_compat._document.plain_data import to_plain_data
from relay_compat._document.table import Origin, Table
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error
from relay_compat._releases import meaning

_HOLE = re.compile(r"@@[A-Za-z_]\w*@@")
_TABLE = "should be a table"
_WORDING = {
    "missing": "is missing",
    "union_tag_not_found": "has no type",
    "union_tag_invalid": "should have the type {expected_tags}",
    "bool_type": "should be true or false, without quotes",
    "int_type": "should be a whole number, without quotes",
    "string_type": "should be text, in quotes",
    "list_type": "should be a list; in TOML, a list of tables takes [[double brackets]]",
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), _TABLE),
}


class HasToDict(Protocol):
    def to_dict(self) -> Any: ...


Source = str | os.PathLike[str] | Mapping[str, Any] | Config | HasToDict


def load(source: Source) -> Config:
    """Reads a path (TOML; JSON or YAML by its suffix), a mapping, a `Config` or one of Relay's own config objects."""
    if isinstance(source, str | os.PathLike):
        return read_document(source)
    if not isinstance(source, Config):
        return from_data(source)
    if source._document and (fresh := from_data(source._document, source.origin.path)).written() == source.written():
        return fresh
    # Built or changed in code, so its shape is the hub's.
    document = source._document or envelope.around({})
    if not envelope.component(document):
        document = document | {"components": [*document.get("components", ()), *envelope.around({})["components"]]}
    fresh = from_data(envelope.with_component(document, config=source.written()))
    _keep_meaning(source, fresh)
    return fresh


def _keep_meaning(old: Table, new: Table) -> None:
    """A table that was loaded keeps its config version, and what it left out stays left out."""
    new._origin = new.origin._replace(version=old.origin.version, written=old.origin.written)
    new.model_fields_set.intersection_update({*old.model_fields_set, *new.unknown})
    children = dict(new.children())
    for name, child in old.children():
        _keep_meaning(child, children[name])


def read_document(path: str | os.PathLike[str]) -> Config:
    return from_data(read_data(path), os.fspath(path))


def read_data(path: str | os.PathLike[str]) -> Any:
    name = os.fspath(path)
    # A document's text may hold secrets, so it isn't echoed as a file's name.
    if ("\n" in name or name.lstrip().startswith('{"')) and not os.path.isfile(name):
        raise ConfigError([error("invalid-value", "the source is a document's text; pass a path or a mapping")])
    if files.is_yaml(name):
        from relay_compat._document.in_yaml.search import only_document

        return only_document(files.read_text(name, files.YAML_LIMIT), name)
    parse = files.parse_json if Path(name).suffix.lower() == ".json" else files.parse_toml
    return parse(files.read_text(name, files.DOCUMENT_LIMIT), name)


def from_data(data: Any, path: str | None = None, *, version: int | None = None) -> Config:
    """`version` is for a document that leaves its number out, and whose shape fits that one."""
    document = checked_document(data, path)
    settings = envelope.settings(document)
    version = version or versions.classify(settings, path)
    fields = {key: value for key, value in settings.items() if key != "version"}
    if holes := [*_holes(fields, Origin(path=path))]:
        raise ConfigError(holes)
    is_legacy = not meaning(version).has_typed_endpoints
    fields, places = legacy.lift(fields, version) if is_legacy else _without_aliases(fields, path)
    try:
        config = Config.model_validate(fields)
    except ValidationError as problem:
        raise ConfigError(_explained(fault, places, path) for fault in problem.errors()[:50]) from None
    _note_origins(config, "", Origin("", path, version), places)
    config._document = document
    if is_legacy:
        _check_switches(config)
        legacy.settle(config)
    return config


def checked_document(data: Any, path: str | None) -> envelope.Document:
    data = to_plain_data(data, path)
    if not isinstance(data, dict):
        raise ConfigError([error("invalid-value", f"a document is a table, not {type(data).__name__}", path=path)])
    document = envelope.whole(data)
    if faults := [*envelope.faults(document, path)]:
        raise ConfigError(faults)
    return document


def _without_aliases(fields: dict[str, Any], path: str | None) -> tuple[dict[str, Any], legacy.Places]:
    fields.pop("openinference", None)  # only a null gets this far
    otlp = fields.get("opentelemetry")
    if not isinstance(otlp, dict) or "traces" not in otlp:
        return fields, {}
    if "endpoints" in otlp:
        message = "has both `traces` and `endpoints`, two names for one list"
        raise ConfigError([error("invalid-value", message, field="opentelemetry", path=path, hint="keep `endpoints`")])
    renamed = {"endpoints" if key == "traces" else key: value for key, value in otlp.items()}
    return fields | {"opentelemetry": renamed}, {"opentelemetry.endpoints": ("opentelemetry.traces", {})}


def _as_written(field: str, places: legacy.Places) -> str:
    for start in (field.partition("]")[0] + "]", field.partition("[")[0]):
        if start in places:
            return places[start][0] + field[len(start) :]
    return field


def _note_origins(table: Table, field: str, root: Origin, places: legacy.Places) -> None:
    table._origin = root._replace(field=_as_written(field, places), written=places.get(field, ("", {}))[1])
    for name, child in table.children():
        _note_origins(child, Origin(field).key(name), root, places)


def _explained(fault: Any, places: legacy.Places, path: str | None) -> Finding:
    steps = list(fault["loc"])
    if steps[1:2] in (["sinks"], ["storage"]):
        del steps[3:4]  # pydantic names the union's tag as if it were a key
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:]
    wording = _WORDING.get(fault["type"])
    message = wording.format(**fault.get("ctx", {})) if wording else fault["msg"].removeprefix("Input ")
    return error("invalid-value", message, field=_as_written(field, places), path=path)


def _check_switches(config: Config) -> None:
    """A legacy section's switch and its lack of a type are the two things that the hub can't check."""
    for endpoint in config.opentelemetry.endpoints if config.opentelemetry else ():
        origin = endpoint.origin
        if not isinstance(origin.written.get("enabled", False), bool):
            field, code, message = "enabled", "invalid-value", _WORDING["bool_type"]
        elif "type" in origin.written:
            field, code, message = "type", "mixed-dialects", "belongs to an entry of version 3's `endpoints` list"
        else:
            continue
        raise ConfigError([error(code, message, field=origin.key(field), path=origin.path)])


def _holes(value: Any, origin: Origin) -> Iterator[Finding]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _holes(item, origin._replace(field=origin.key(key)))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _holes(item, origin._replace(field=f"{origin.field}[{index}]"))
    elif isinstance(value, str) and _HOLE.search(value):
        hint = files.TEMPLATE_HINT
        yield error("unfilled-template", "holds an @@NAME@@ hole", field=origin.field, path=origin.path, hint=hint)
