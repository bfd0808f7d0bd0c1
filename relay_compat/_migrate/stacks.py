"""Tells which of the files on a command line are layers of one another."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay_compat._convert.dialect import Scope
from relay_compat._errors import DetectionError, UnreadableError
from relay_compat._findings import error
from relay_compat._prepare.discovery import PROJECT_FILE, locate
from relay_compat._releases import Release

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
    ambient: Stack = {scope: named.get(os.path.realpath(path), path) for scope, path in _ambient(environ).items()}
    scopes = {path: "project" if path in of_folders else _scope_of(path, ambient) for path in named.values()}
    rivals = {scope: [path for path in scopes if scopes[path] == scope] for scope in _PATTERNS}
    # Two files of one scope belong to two machines, and nothing says which goes with which.
    shared: Stack = {scope: rivals[scope][0] for scope in SHARED if len(rivals[scope]) == 1}
    stacks: list[Stack] = [
        {**(ambient if path in of_folders else {}), **shared, "project": path} for path in rivals["project"]
    ]
    return scopes, [stack for stack in stacks or [shared] if len(stack) > 1 or of_folders & {*stack.values()}]


def by_release(arguments: Sequence[str], environ: Mapping[str, str]) -> dict[Release, list[str]]:
    """Each project's files go to its own release, and a user or system file along with them."""
    from relay_compat._detect import detected_release
    from relay_compat._detect.own_release import OwnReleases

    own, ambient = OwnReleases(), _ambient(environ)
    shared = [argument for argument in arguments if _scope_of(argument, ambient) in SHARED]
    groups: dict[Release, list[str]] = {}
    meant_for: dict[str, Release] = {}
    for argument in filter(lambda argument: argument not in shared, arguments):
        is_folder = os.path.isdir(argument)  # noqa: PTH112 - never raises
        release = detected_release(None, Path(argument)) if is_folder else own.of(argument)
        groups.setdefault(release, []).append(argument)
        for path in (*shared, _project_file(argument) if is_folder else argument):
            if (other := meant_for.setdefault(os.path.realpath(path), release)) != release:
                raise DetectionError(f"{path} serves projects on Relay {other} and {release}")
    return groups if len(groups) > 1 else {next(iter(groups), None) or detected_release(None): list(arguments)}


def _ambient(environ: Mapping[str, str]) -> Stack:
    return {scope: str(found) for scope in SHARED if (found := locate(scope, environ, Path()))}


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
