"""Finds the plugins.toml files that a release reads of its own accord, and merges layers exactly as it does."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from relay_compat._document import envelope
from relay_compat._document.destinations import SIGNAL_LISTS
from relay_compat._document.models import Config
from relay_compat._document.reading import checked_document, read_data
from relay_compat._findings import Finding, warning
from relay_compat._plan.dialect import Dialect, Scope
from relay_compat._releases import Release

PROJECT_FILE = Path(".nemo-relay", "plugins.toml")
USER_VARIABLE = "XDG_CONFIG_HOME"
_FILE = Path("nemo-relay", "plugins.toml")


class Layer(NamedTuple):
    document: envelope.Document
    path: str | None
    scope: Scope | None = None  # None for what code passes
    config: Config | None = None  # the document, if it has been read already


def locate(scope: Scope, environ: Mapping[str, str], start: Path) -> Path | None:
    """That scope's file, if it exists. Only the nearest project file counts."""
    if scope == "project":
        candidates = [folder / PROJECT_FILE for folder in (start, *start.parents)]
    elif scope == "system":
        candidates = [Path(environ.get("PROGRAMDATA", "/etc") if os.name == "nt" else "/etc", _FILE)]
    else:
        home = environ.get("HOME") or environ.get("USERPROFILE")
        folder = environ.get(USER_VARIABLE) or (home and Path(home, ".config"))
        candidates = [start / folder / _FILE] if folder else []
    return next(filter(os.path.exists, candidates), None)


def discover(dialect: Dialect, environ: Mapping[str, str], start: Path) -> list[Layer]:
    """Weakest first."""
    found = {path.resolve(): (path, scope) for scope in dialect.scopes if (path := locate(scope, environ, start))}
    return [Layer(checked_document(read_data(path), str(path)), str(path), scope) for path, scope in found.values()]


def ignored_project_file(release: Release, path: str | None) -> Finding:
    message = f"Relay {release} doesn't read this file of its own accord"
    return warning("project-file-ignored", message, path=path, hint="pass it to relay_compat.activate, or delete it")


def same_file(one: str | Path | None, other: str | Path | None) -> bool:
    return bool(one and other) and Path(str(one)).resolve() == Path(str(other)).resolve()


def merge(layers: Iterable[Layer], dialect: Dialect) -> envelope.Document:
    """`layers` are weakest first."""
    merged: envelope.Document = {"components": []}
    for document, _, scope, _ in layers:
        parts = list(merged["components"])
        slots = {part["kind"]: index for index, part in enumerate(parts)}
        for part in document.get("components", ()):
            if scope is None:
                part = {"enabled": True, **part}
            elif dialect.skips_disabled_files and part.get("enabled") is False:
                continue
            if (slot := slots.pop(part["kind"], None)) is None:
                parts.append(part)
                continue
            adds_to = partial(dialect.adds_to, part["kind"])
            config = deep_merge(parts[slot].get("config", {}), part.get("config", {}), adds_to)
            parts[slot] = parts[slot] | part | {"config": config}
        merged = deep_merge(merged, document) | {"components": parts}
    return merged


def deep_merge(weaker: Any, stronger: Any, adds_to: Callable[[str], bool] = lambda _: False, name: str = "") -> Any:
    if isinstance(weaker, dict) and isinstance(stronger, dict):
        return weaker | {
            key: deep_merge(weaker.get(key), value, adds_to, f"{name}.{key}" if name else key)
            for key, value in stronger.items()
        }
    if isinstance(weaker, list) and isinstance(stronger, list) and adds_to(name):
        return stronger + weaker if stronger or name not in SIGNAL_LISTS else []
    return stronger
