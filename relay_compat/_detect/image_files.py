"""Tells which of the project's files a path inside a Docker image is."""

import os
import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from relay_compat._detect.workspaces import folders_above

_MOST_SOURCES = 50  # that are tried for one place in the image


class ImageFiles:
    def __init__(self, dockerfile: Path) -> None:
        self.dockerfile, self.workdir = dockerfile, "/"
        self.copies: dict[str, list[str]] = {}  # to each place in the image, from the build's context

    def enter(self, folder: str) -> None:
        self.workdir = self._absolute(folder)

    def copy(self, words: list[str]) -> None:
        paths = [word for word in words if not word.startswith("--")]
        if paths and not any(word.startswith("--from") for word in words):
            self.copies.setdefault(self._absolute(paths[-1]), []).extend(paths[:-1])

    def mount(self, words: list[str]) -> None:
        for word in words:
            if word.startswith("--mount="):
                keys = dict(part.partition("=")[::2] for part in word.removeprefix("--mount=").split(","))
                target = keys.get("target") or keys.get("dst") or keys.get("destination")
                if target and keys.get("type", "bind") == "bind" and "from" not in keys:
                    self.copy([keys.get("source") or keys.get("src") or ".", target])

    def find(self, path: str) -> Path | None:
        """The build's context isn't written down. It is taken to be the nearest folder that has the file."""
        sources = [*self._sources(self._absolute(path)), path]
        for context in self._contexts():
            for source in sources:
                if os.path.isfile(found := os.path.normpath(context / source.lstrip("/"))):
                    return Path(found)
        return None

    def _contexts(self) -> Iterator[Path]:
        yield self.dockerfile.parent
        yield from folders_above(self.dockerfile.parent)

    def _sources(self, wanted: str) -> Iterator[str]:
        yield from self._copied_to(wanted)
        for folder in PurePosixPath(wanted).parents:
            below = posixpath.relpath(wanted, folder)
            for source in self._copied_to(str(folder)):
                yield posixpath.join(source, below)
                if fnmatchcase(below, posixpath.basename(source)):
                    yield posixpath.join(posixpath.dirname(source), below)

    def _copied_to(self, place: str) -> Iterator[str]:
        """The last copy wins."""
        return reversed(self.copies.get(place, [])[-_MOST_SOURCES:])

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))[:4096]
