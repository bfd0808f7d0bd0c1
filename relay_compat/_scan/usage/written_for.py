"""The lines that a project says it was written for, by `written_for` or by `run --written-for`."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePath
from types import MappingProxyType
from typing import NamedTuple

from relay_compat._errors import DetectionError
from relay_compat._releases import Release, resolve
from relay_compat._scan.python.codebase import argument, is_spread
from relay_compat._scan.usage.calls import RelayCall


class WrittenFor(NamedTuple):
    line: Release | None = None
    packages: Mapping[str, Release] = MappingProxyType({})
    bare_scripts: frozenset[str] = frozenset()  # that are started without it
    is_auto: bool = False  # then `line` is filled in for each release that the project is judged on

    @classmethod
    def from_options(cls, values: Iterable[str]) -> "WrittenFor":
        """Reads the values of `--written-for`, and raises `DetectionError` where `run` would refuse them."""
        lines: dict[str, Release | None] = {}
        for package, _, text in (value.rpartition("=") for value in values if "$" not in value):
            line = None if text == "auto" else resolve(resolve(text).line.name)
            if lines.setdefault(package, line) != line:
                raise DetectionError("the same code is given two lines")
        packages = {package: line for package, line in lines.items() if package and line}
        return cls(lines.get(""), packages, is_auto="" in lines and not lines[""])

    @classmethod
    def from_call(cls, call: RelayCall) -> "WrittenFor | None":
        """None if a line is computed, or is none that we know."""
        line, packages = argument(call.node, 0, "line"), argument(call.node, None, "packages")
        names = call.flow.names
        match names.meanings(packages) if packages else [ast.Dict([], [])]:
            case [ast.Dict(keys, values)] if line or packages or not is_spread(call.node):
                with suppress(DetectionError):
                    lines = [resolve(names.text(value) or "") for value in values]
                    by_package = dict(zip((names.text(key) or "" for key in keys), lines, strict=True))
                    if names.text(line) == "auto":
                        return cls(None, by_package, is_auto=True)
                    return cls(resolve(names.text(line) or "") if line else None, by_package)
        return None

    @classmethod
    def merged(cls, all_said: Iterable["WrittenFor"]) -> "WrittenFor":
        said = list(all_said)
        packages = {package: line for each in said for package, line in each.packages.items()}
        line = next((each.line for each in said if each.line), None)
        return cls(line, packages, is_auto=not line and any(each.is_auto for each in said))

    @property
    def is_used(self) -> bool:
        return bool(self.line or self.packages or self.is_auto)

    @property
    def options(self) -> list[str]:
        values = ["auto"] if self.is_auto else [self.line.line.name] if self.line else []
        values += (f"{package}={release.line.name}" for package, release in self.packages.items())
        return [word for value in values for word in ("--written-for", value)]

    def with_auto_as(self, own: Release | None, installed: Release) -> "WrittenFor":
        """Fills in the line that `auto` would pick. Code that gets the installed line is adapted in no way."""
        if not self.is_auto:
            return self
        return self._replace(line=own if own and own.line != installed.line else None)

    def line_of(self, path: str) -> Release | None:
        """For a file, by its path below the project."""
        default = None if path in self.bare_scripts else self.line
        names = PurePath(path).with_suffix("").parts
        return next((self.packages[name] for name in names if name in self.packages), default)
