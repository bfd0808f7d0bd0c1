"""Finds the plugins.toml files that a release reads of its own accord."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from relay_compat._convert.dialect import Dialect, Scope
from relay_compat._document import envelope
from relay_compat._document.hub import Config
from relay_compat._document.reading import checked_document, read_data
from relay_compat._findings import Finding, warning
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
