"""Reads a document of any config version into the models."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import date, time
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError

from relay_compat import _files
from relay_compat._document import envelope, versions
from relay_compat._document.models import Config, Origin, Table
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._files import MAX_DEPTH, MAX_VALUES
from relay_compat._findings import Finding, error
from relay_compat._releases import meaning

T = TypeVar("T", bound=Table)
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
    # Built or changed in code, so its shape is the models'.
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
    if _files.is_yaml(name):
        from relay_compat._document.yaml_search import only_document

        return only_document(_files.read_text(name, _files.YAML_LIMIT), name)
    parse = _files.parse_json if Path(name).suffix.lower() == ".json" else _files.parse_toml
    return parse(_files.read_text(name, _files.DOCUMENT_LIMIT), name)


def from_data(data: Any, path: str | None = None, *, version: int | None = None) -> Config:
    """`version` is for a document that leaves its number out, and whose shape fits that one."""
    document = checked_document(data, path)
    settings = envelope.settings(document)
    version = version or versions.classify(settings, path)
    fields = {key: value for key, value in settings.items() if key != "version"}
    if holes := [*_holes(fields, Origin(path=path))]:
        raise ConfigError(holes)
    is_legacy = not meaning(version).has_typed_endpoints
    fields, places = versions.lift(fields, version) if is_legacy else _without_aliases(fields, path)
    try:
        config = Config.model_validate(fields)
    except ValidationError as problem:
        raise ConfigError(_explained(fault, places, path) for fault in problem.errors()[:50]) from None
    _note_origins(config, "", Origin("", path, version), places)
    config.number_tables()
    config._document = document
    if is_legacy:
        _check_switches(config)
        versions.settle(config)
    return config


def read_table(model: type[T], fields: dict[str, Any]) -> T:
    """Reads one table by itself, so that its findings name its own keys."""
    if holes := [*_holes(fields, Origin())]:
        raise ConfigError(holes)
    try:
        table = model.model_validate(fields)
    except ValidationError as problem:
        raise ConfigError(_explained(fault, {}, None) for fault in problem.errors()[:50]) from None
    _note_origins(table, "", Origin(), {})
    return table


def to_plain_data(data: Any, path: str | None = None, *, dates_as_text: bool = False) -> Any:
    """Copies whatever a caller passes into plain data, within limits."""
    seen = count()

    def copy(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise UnreadableError([error("input-too-deep", f"is nested deeper than {MAX_DEPTH} levels", path=path)])
        if next(seen) > MAX_VALUES:
            raise UnreadableError(
                [error("input-too-large", f"holds more than {MAX_VALUES} keys and values", path=path)]
            )
        if isinstance(value, Table):
            value = value.written()
        elif hasattr(value, "to_dict"):
            value = value.to_dict()
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                raise ConfigError([error("invalid-value", "has a key that is not text", path=path)])
            return {copy(key, depth): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        if isinstance(value, date | time) and dates_as_text:  # TOML has them; what code passes to Relay is JSON
            return value.isoformat()
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise ConfigError([error("invalid-value", "holds text that is not valid Unicode", path=path)])
        return value

    return copy(data, 0)


def checked_document(data: Any, path: str | None) -> envelope.Document:
    data = to_plain_data(data, path)
    if not isinstance(data, dict):
        raise ConfigError([error("invalid-value", f"a document is a table, not {type(data).__name__}", path=path)])
    document = envelope.whole(data)
    if faults := [*envelope.faults(document, path)]:
        raise ConfigError(faults)
    return document


def _without_aliases(fields: dict[str, Any], path: str | None) -> tuple[dict[str, Any], versions.Places]:
    fields.pop("openinference", None)  # only a null gets this far
    otlp = fields.get("opentelemetry")
    if not isinstance(otlp, dict) or "traces" not in otlp:
        return fields, {}
    if "endpoints" in otlp:
        message = "has both `traces` and `endpoints`, two names for one list"
        raise ConfigError([error("invalid-value", message, field="opentelemetry", path=path, hint="keep `endpoints`")])
    renamed = {"endpoints" if key == "traces" else key: value for key, value in otlp.items()}
    return fields | {"opentelemetry": renamed}, {"opentelemetry.endpoints": ("opentelemetry.traces", {})}


def _as_written(field: str, places: versions.Places) -> str:
    for start in (field.partition("]")[0] + "]", field.partition("[")[0]):
        if start in places:
            return places[start][0] + field[len(start) :]
    return field


def _note_origins(table: Table, field: str, root: Origin, places: versions.Places) -> None:
    table._origin = root._replace(field=_as_written(field, places), written=places.get(field, ("", {}))[1])
    for name, child in table.children():
        _note_origins(child, Origin(field).key(name), root, places)


def _explained(fault: Any, places: versions.Places, path: str | None) -> Finding:
    steps = list(fault["loc"])
    for start in (["atof", "sinks"], ["atif", "storage"], ["storage"]):
        if steps[: len(start)] == start:
            del steps[len(start) + 1 : len(start) + 2]  # pydantic names the union's tag as if it were a key
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:]
    wording = _WORDING.get(fault["type"])
    message = wording.format(**fault.get("ctx", {})) if wording else fault["msg"].removeprefix("Input ")
    return error("invalid-value", message, field=_as_written(field, places), path=path)


def _check_switches(config: Config) -> None:
    """A legacy section's switch and its lack of a type are the two things that the models can't check."""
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
        hint = _files.TEMPLATE_HINT
        yield error("unfilled-template", "holds an @@NAME@@ hole", field=origin.field, path=origin.path, hint=hint)
