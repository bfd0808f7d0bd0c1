"""Writes the JSON Schema of each config version from the models: `python schemas/generate.py`."""

import json
import re
from pathlib import Path
from typing import Any

from relay_compat._document import envelope, models, versions
from relay_compat._releases import CONFIG_VERSIONS, LINES, meaning, newest_writer, resolve

Schema = dict[str, Any]
PREFIX = "#/definitions/"
# What version 1 lacks. The models' marks start at 0.6, the oldest supported release.
NEW_IN_VERSION_2 = {
    "AtofStream": ("type", "header_env", "name"),
    "Endpoint": ("mark_projection", "mark_exclude_names", "attribute_mappings"),
}
SWITCH = {"type": "boolean", "default": False}


def schema(version: int) -> Schema:
    config = models.Config.model_json_schema(ref_template=PREFIX + "{model}")
    tables = {name: _table(name, table, version) for name, table in (config.pop("$defs") | {"Config": config}).items()}
    tables["Config"]["properties"] = {"version": {"const": version}, **tables["Config"]["properties"]}
    if version == 1:
        _flatten_atof(tables)
    if not meaning(version).has_typed_endpoints:
        _make_sections(tables)
    else:
        otlp = tables["OpenTelemetry"]["properties"]
        otlp["traces"] = otlp["endpoints"] | {"description": "Another name for `endpoints`, from Relay 0.8."}
    tables["Component"] = {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"type": "string"}, "enabled": {"type": "boolean"}, "config": {"type": "object"}},
        "if": {"properties": {"kind": {"const": envelope.KIND}}},
        "then": {"properties": {"config": _ref("Config")}},
    }
    root = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"NeMo Relay plugins.toml, with observability config version {version}",
        "type": "object",
        "properties": {
            "version": {"const": 1, "description": "Always 1. The number that moves is under [components.config]."},
            "components": {"type": "array", "items": _ref("Component")},
            "policy": _ref("Policy"),
        },
    }
    return root | {"definitions": {name: tables[name] for name in sorted(_reached(root, tables))}}


def text(version: int) -> str:
    return json.dumps(schema(version), indent=2) + "\n"


def _table(name: str, generated: Schema, version: int) -> Schema:
    """With the fields of the newest release that reads the version."""
    readers = [line.name for line in LINES.values() if version in line.reads]
    release, model = resolve(readers[-1]) if readers else newest_writer(version), getattr(models, name)
    properties = {key: _plain(value) for key, value in generated["properties"].items()}
    for key, since in model.introduced().items():
        properties[key]["description"] = f"From Relay {since.release}."
        has_version = version in versions.fitting({"opentelemetry": {key: True}} if name == "OpenTelemetry" else {})
        if not (release.since(since.release) and has_version):
            del properties[key]
    required = ["type"] * issubclass(model, models.Tagged) + generated.get("required", [])
    described = {"description": generated["description"]} if "description" in generated else {}
    return described | {"type": "object", "required": required, "properties": properties, "additionalProperties": False}


def _flatten_atof(tables: dict[str, Schema]) -> None:
    for name, keys in NEW_IN_VERSION_2.items():
        _drop(tables[name], *keys)
    _drop(tables["Atof"], "sinks")
    tables["Atof"]["properties"] |= {key: tables["AtofFile"]["properties"][key] for key in versions.V1_FILE_KEYS}
    tables["Atof"]["properties"]["endpoints"] = {"type": "array", "items": _ref("AtofStream")}


def _make_sections(tables: dict[str, Schema]) -> None:
    _drop(tables["Endpoint"], "type")
    for projection, name in versions.LEGACY_SECTIONS.items():
        defaults = versions.legacy_defaults(projection, None)
        own = {key: {"type": ["string", "null"], "default": value} for key, value in defaults.items()}
        properties = {"enabled": SWITCH, **tables["Endpoint"]["properties"], **own}
        description = f"Spans in the {projection} projection, sent to an OTLP collector."
        tables[name] = tables["Endpoint"] | {"description": description, "required": [], "properties": properties}
        tables["Config"]["properties"][name] = {"anyOf": [_ref(name), {"type": "null"}]}


def _drop(table: Schema, *keys: str) -> None:
    table["properties"] = {key: value for key, value in table["properties"].items() if key not in keys}
    table["required"] = [key for key in table["required"] if key not in keys]


def _plain(value: Any) -> Any:
    """Less what editors don't need, and what depends on pydantic's version."""
    if not isinstance(value, dict):
        return [*map(_plain, value)] if isinstance(value, list) else value
    needless = ("title", "discriminator", "exclusiveMaximum", *(("enum",) if "const" in value else ()))
    return {key: _plain(item) for key, item in value.items() if key not in needless}


def _ref(name: str) -> Schema:
    return {"$ref": PREFIX + name}


def _reached(start: Schema, tables: dict[str, Schema]) -> set[str]:
    names = set(re.findall(rf"{PREFIX}(\w+)", json.dumps(start)))
    return names.union(*(_reached(tables[name], tables) for name in names))


if __name__ == "__main__":
    for number in CONFIG_VERSIONS:
        Path(__file__).with_name(f"plugins-v{number}.json").write_text(text(number))
