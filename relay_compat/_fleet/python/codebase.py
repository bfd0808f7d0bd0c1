"""A project's Python files. Each is parsed only when a name leads to it."""

import ast
import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath

from relay_compat._detect.texts import LOCK_LIMIT, parse_python
from relay_compat._document.files import MIB, read_bytes
from relay_compat._errors import UnreadableError
from relay_compat._fleet.python.syntax import Syntax

_MOST_BYTES = MIB
# A name such as `close` stands in most files of a large project, and parsing takes a second for each MiB.
_MOST_FOR_ONE_NAME = MIB // 2
_MOST_FOLLOWED = 3 * MIB  # to the scan, files beyond this are outside the project


class Codebase(Syntax):
    def __init__(self, files: Sequence[str], folder: str, external: Sequence[str]) -> None:
        """`external` are packages that no file of the project stands for, even one of that name."""
        super().__init__()
        self._files, self._folder, self._external = files, PurePath(folder), external
        self._modules: dict[str, ast.Module | None] = {}
        self._followed = 0
        self._mentions: dict[str, list[str]] = {}

    def read(self, path: str) -> ast.Module:
        module = self._modules.get(path) or parse_python(read_bytes(path, _MOST_BYTES), path)
        if module not in self.paths:
            self._modules[path] = module
            self.add(module, path)
        return module

    def _read_if_possible(self, path: str) -> ast.Module | None:
        if path not in self._modules and path in self._contents and self._followed < _MOST_FOLLOWED:
            self._modules[path] = None
            with suppress(UnreadableError):
                self.read(path)
                self._followed += len(self._contents[path])
        return self._modules.get(path)

    def read_mentions(self, word: str, pattern: str) -> bool:
        """Parses the files that have `word`, and `pattern` too. False if they are too much, or one can't be read."""
        if word not in self._mentions:
            encoded = word.encode()
            self._mentions[word] = [path for path, data in self._contents.items() if encoded in data]
        unread = [path for path in self._mentions[word] if not self._modules.get(path)]
        found = [path for path in unread if re.search(pattern.encode(), self._contents[path])]
        if sum(len(self._contents[path]) for path in found) > _MOST_FOR_ONE_NAME:
            return False
        return None not in [self._read_if_possible(path) for path in found]

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        contents = {}
        for path in self._files:
            if path not in self._modules or self._modules[path] is None:
                with suppress(UnreadableError):  # the walk has reported it
                    contents[path] = read_bytes(path, LOCK_LIMIT)
        return contents

    def module_named(self, name: str, importer: ast.AST) -> ast.Module | None:
        """The file that `name`, such as `a.b` or `..a`, stands for in the file of the node `importer`."""
        parts = tuple(filter(None, name.split(".")))
        level = len(name) - len(name.lstrip("."))
        if not level and (not parts or parts[0] in sys.stdlib_module_names or parts[0] in self._external):
            return None
        here = PurePath(self.paths[self.module_of(importer)]).parts
        if level:
            path = self._by_parts.get((*here[:-level], *parts))
        else:
            found = [each for each in self._by_stem.get(parts[-1], ()) if self._is_importable(each, parts)]
            nearest = max(found, key=lambda each: len(set(enumerate(each)) & set(enumerate(here))), default=None)
            path = None if nearest is None else self._by_parts[nearest]
        return self._read_if_possible(path) if path else None

    def _is_importable(self, module: tuple[str, ...], name: tuple[str, ...]) -> bool:
        """No entry of `sys.path` lies inside a package."""
        entry = module[: -len(name)]
        return module[-len(name) :] == name and (entry not in self._by_parts or entry == self._folder.parts)

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], str]:
        return {module_parts(path): path for path in self._files}

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, ...]]]:
        found = defaultdict(list)
        for parts in filter(None, self._by_parts):
            found[parts[-1]].append(parts)
        return found


def module_parts(path: str) -> tuple[str, ...]:
    """("src", "a") for src/a.py and for src/a/__init__.py."""
    parts = tuple(path.removeprefix(f".{os.sep}").removesuffix(".py").split(os.sep))  # noqa: PTH206 - for speed
    parts = (os.sep, *parts[1:]) if parts[0] == "" else parts
    return parts[:-1] if parts[-1] == "__init__" else parts
