"""Reads `[[plugins.dynamic]]` for a program that starts them itself, as only 0.7 and 0.8 can.

Such a program reads its file first, and takes its usual start if there are none. That much works on any release.
"""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relay_compat._written_for.api import Api


@dataclass
class DynamicPluginActivationSpec:
    plugin_id: str
    kind: str
    manifest_ref: str
    environment_ref: str | None = None
    config: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


def supply(below: Api, name: str) -> Any:
    if name.endswith("Spec"):
        return DynamicPluginActivationSpec
    theirs = below["plugin.DynamicPluginActivationSpec"]
    spec_class = theirs if isinstance(theirs, type) else DynamicPluginActivationSpec

    def load_dynamic_plugin_activation_specs(plugin_config_path: str | os.PathLike[str]) -> list[Any]:
        path = Path(plugin_config_path).resolve()
        plugins = _of_type(dict, _read(path).get("plugins", {}), "'plugins' must be a table", path)
        entries = _of_type(list, plugins.get("dynamic", []), "'plugins.dynamic' must be an array of tables", path)
        specs = [spec_class(**_described(entry, path)) for entry in entries]
        if len({spec.plugin_id for spec in specs}) < len(specs):
            raise ValueError(f"{path}: two dynamic plugins have the same id")
        return specs

    return load_dynamic_plugin_activation_specs


def _described(entry: Any, path: Path) -> dict[str, Any]:
    _of_type(dict, entry, "each of 'plugins.dynamic' must be a table", path)
    manifest = (
        path.parent / _of_type(str, entry.get("manifest"), "a plugin's manifest must be a path", path)
    ).resolve()
    identity = _of_type(dict, _read(manifest).get("plugin"), "'plugin' must be a table", manifest)
    return {
        "plugin_id": _of_type(str, identity.get("id"), "'plugin.id' must be text", manifest).strip(),
        "kind": _of_type(str, identity.get("kind"), "'plugin.kind' must be text", manifest),
        "manifest_ref": str(manifest),
        "config": _of_type(dict, entry.get("config", {}), "a plugin's config must be a table", path),
    }


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except tomllib.TOMLDecodeError as problem:
        raise ValueError(f"{path}: {problem}") from None


def _of_type(kind: type, value: Any, rule: str, path: Path) -> Any:
    if not isinstance(value, kind) or value == "":
        raise ValueError(f"{path}: {rule}")
    return value
