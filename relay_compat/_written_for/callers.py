"""Tells which line the code that is reading a name from Relay was written for."""

import sys
from types import FrameType
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._releases import LINES, Line

OWN_PACKAGES = frozenset({"nemo_relay", "relay_compat", *(line.adapter for line in LINES.values())})
_IMPORT_SYSTEM = {"importlib", "_frozen_importlib"}
# These read and write names for their caller: importlib, inspect, mock and the like.
_GO_BETWEENS = sys.stdlib_module_names | _IMPORT_SYSTEM | {"_pytest", "mock", "pytest_mock", "wrapt"}

# By top-level package. None as a key is all other code; as a line, it is the installed API as it is.
Lines = dict[str | None, Line | None]
_lines: Lines = dict.fromkeys(OWN_PACKAGES)


def with_assigned(wanted: Lines) -> Lines:
    """Gives all packages' lines, as if these were assigned too. Raises for one that has another line already."""
    for package, line in wanted.items():
        if (earlier := _lines.get(package)) and earlier != line:
            whose = f"the package {package}" if package else "this process"
            raise RelayCompatError(
                f"{whose} is already written for Relay {earlier.name}, and can't change; "
                "to give one package a line of its own, use written_for(packages={...})"
            )
    return _lines | wanted


def assign(wanted: Lines) -> None:
    _lines.update(with_assigned(wanted))


def package_of(namespace: dict[str, Any]) -> str:
    """Names a module's top-level package. Under `python -m`, only `__package__` tells it."""
    return str(namespace.get("__package__") or namespace.get("__name__")).partition(".")[0]


def line_of_caller() -> Line | None:
    """Finds the line of the code that is reading a name. Call it right from the method that Python calls for that."""
    frame: FrameType | None = sys._getframe(1).f_back
    is_native = True  # so far: Relay's native code, on a thread of its own, has no frame but those of an import
    while frame:
        package = package_of(frame.f_globals)
        if package in _lines:
            return _lines[package]
        if package not in _GO_BETWEENS:
            return _lines.get(None)
        frame, is_native = frame.f_back, is_native and package in _IMPORT_SYSTEM
    return None if is_native else _lines.get(None)
