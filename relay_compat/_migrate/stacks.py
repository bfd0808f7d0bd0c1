"""Tells which of the files on a command line are layers of one another."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay_compat._convert.dialect import Scope
from relay_compat._errors import UnreadableError
from relay_compat._findings import error
from relay_compat._prepare.discovery import PROJECT_FILE, locate

Stack = dict[Scope, str]
# By shape, so that a machine's files can be migrated from a checkout or an image.
_PATTERNS: dict[Scope, str] = {
    "project": str(PROJECT_FILE),
    "user": ".config/nemo-relay/plugins.toml",
    "system": "etc/nemo-relay/plugins.toml",
}
SHARED: tuple[Scope, ...] = ("user", "system")


def arrange(arguments: Sequence[str], environ: Mapping[str, str]) -> tuple[dict[str, Scope | None], list[Stack]]:
    """The files to migrate, each once, and the stacks that they are in. Only a folder brings in unnamed ones."""
    named: dict[str, str] = {}
    of_folders = set()
    for argument in arguments:
        is_folder = os.path.isdir(argument)  # noqa: PTH112 - never raises
        path = _project_file(argument) if is_folder else argument
        path = named.setdefault(os.path.realpath(path), path)
        of_folders |= {path} if is_folder else set()
    ambient: Stack = {scope: str(found) for scope in SHARED if (found := locate(scope, environ, Path()))}
    ambient = {scope: named.get(os.path.realpath(path), path) for scope, path in ambient.items()}
    scopes = {path: "project" if path in of_folders else _scope_of(path, ambient) for path in named.values()}
    rivals = {scope: [path for path in scopes if scopes[path] == scope] for scope in _PATTERNS}
    # Two files of one scope belong to two machines, and nothing says which goes with which.
    shared: Stack = {scope: rivals[scope][0] for scope in SHARED if len(rivals[scope]) == 1}
    stacks: list[Stack] = [
        {**(ambient if path in of_folders else {}), **shared, "project": path} for path in rivals["project"]
    ]
    return scopes, [stack for stack in stacks or [shared] if len(stack) > 1 or of_folders & {*stack.values()}]


def _scope_of(path: str, ambient: Stack) -> Scope | None:
    shaped = (
        scope for scope in _PATTERNS if ambient.get(scope) == path or Path(path).absolute().match(_PATTERNS[scope])
    )
    return next(shaped, None)


def _project_file(folder: str) -> str:
    if found := locate("project", {}, Path(folder).resolve()):
        return str(found.relative_to(Path.cwd()) if found.is_relative_to(Path.cwd()) else found)
    message = f"is a folder with no {PROJECT_FILE} in or above it"
    raise UnreadableError([error("unreadable-file", message, path=folder, hint="name the document itself")])
