"""Gives the program the release under test even where it puts its own site-packages first, as hermes-agent does."""

import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

RELEASE_VARIABLE = "RELAY_COMPAT_VERIFY_RELEASE"  # its folder
_RELAY = "nemo_relay"


class _Pin:
    def __init__(self, folder: str) -> None:
        self._path = [folder]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._path) if name == _RELAY else None

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """For a program that asks which version it has."""
        if re.sub(r"[-.]", "_", context.name or "").lower() != _RELAY:
            return ()
        return PathFinder.find_distributions(type(context)(name=context.name, path=self._path))


def pin(folder: str) -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Pin(folder))
