"""Tells which line the code that is reading a name from Relay was written for."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._releases import LINES, Line, Release

AUTO = "auto"
OWN_PACKAGES = frozenset({"nemo_relay", "relay_compat", *(line.adapter for line in LINES.values())})
_IMPORT_SYSTEM = {"importlib", "_frozen_importlib"}
# These read and write names for their caller: importlib, inspect, mock and the like.
_GO_BETWEENS = {
    *sys.stdlib_module_names,
    *_IMPORT_SYSTEM,
    *("_pytest", "importlib_metadata", "mock", "pkg_resources", "pytest_mock", "wrapt"),
}

# A release; or for `auto`, a function that gives the release of a file; or None for the installed API as it is.
Assignment = Release | Callable[[str | None], Release] | None
# By top-level package. None is all other code.
Assignments = dict[str | None, Assignment]
_assigned: Assignments = dict.fromkeys(OWN_PACKAGES)
_fallback: Assignment = None  # for all other code, unless the program goes on to name its line


def with_assigned(wanted: Assignments) -> Assignments:
    """Gives all packages' lines, as if these were assigned too. Raises for one that has another line already.

    `auto` gives way to a named line, since a fleet may set it for a program that names its own.
    """
    named = {package: each for package, each in _assigned.items() if isinstance(each, Release)}
    for package, assignment in wanted.items():
        if (earlier := named.get(package)) and isinstance(assignment, Release) and earlier.line != assignment.line:
            whose = f"the package {package}" if package else "this process"
            raise RelayCompatError(
                f"{whose} is already written for Relay {earlier.line.name}, and can't change; "
                "to give one package a line of its own, use written_for(packages={...})"
            )
    return _assigned | wanted | named


def assign(wanted: Assignments) -> None:
    _assigned.update(with_assigned(wanted))


def fall_back_to(release: Release) -> None:
    global _fallback
    _fallback = release


def package_of(namespace: dict[str, Any]) -> str:
    """Names a module's top-level package. Under `python -m`, only `__package__` tells it."""
    return str(namespace.get("__package__") or namespace.get("__name__")).partition(".")[0]


def release_in(namespace: dict[str, Any], assignment: Assignment) -> Release | None:
    """Gives the release that an assignment means for a module."""
    if not callable(assignment):
        return assignment
    file = namespace.get("__file__")
    return assignment(file if isinstance(file, str) else None)


def line_of_caller() -> Line | None:
    """Finds the line of the code that is reading a name. Call it right from the method that Python calls for that."""
    release = _release_of(sys._getframe(1).f_back)
    return release.line if release else None


def release_of_caller() -> Release | None:
    """The same, with the patch that the code is to see."""
    return _release_of(sys._getframe(1).f_back)


def _release_of(frame: FrameType | None) -> Release | None:
    is_native = True  # so far: Relay's native code, on a thread of its own, has no frame but those of an import
    while frame:
        package = package_of(frame.f_globals)
        if package in _assigned:
            return release_in(frame.f_globals, _assigned[package])
        if package not in _GO_BETWEENS:
            return release_in(frame.f_globals, _assigned.get(None, _fallback))
        frame, is_native = frame.f_back, is_native and package in _IMPORT_SYSTEM
    return None if is_native else release_in({}, _assigned.get(None, _fallback))
