"""Finds installed distributions by their metadata, without importing them."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib_metadata import PathDistribution

# What importlib_metadata raises for a missing or garbled file differs between its releases.
_UNREADABLE = (OSError, ValueError, TypeError, AttributeError)


class InstalledVersion(NamedTuple):
    version: str
    folder: Path  # the one on the path


class Installed:
    """One distribution in a folder such as site-packages. Metadata that can't be read counts as missing."""

    def __init__(self, distribution: "PathDistribution", folder: Path) -> None:
        self._distribution, self._folder = distribution, folder
        self.entry = str(distribution._path).rpartition(os.sep)[2]  # such as "pip-24.0.dist-info"

    @property
    def metadata_folder(self) -> Path:
        return self._folder / self.entry

    @cached_property
    def name(self) -> str:
        return self._header("Name") or self.metadata_folder.stem.partition("-")[0]

    @cached_property
    def version(self) -> str:
        return self._header("Version")

    @property
    def requirements(self) -> list[str]:
        with suppress(*_UNREADABLE):
            return self._distribution.requires or []
        return []

    @property
    def key(self) -> str:
        """Its normalized name, by its folder. Reading `name` parses the metadata, which takes a millisecond."""
        return re.sub(r"[_.]+", "-", self.entry.rpartition(".")[0].partition("-")[0]).lower()

    @property
    def label(self) -> str:
        """Its name and version, by its folder."""
        return " ".join([self.key, *self.metadata_folder.stem.split("-")[1:2]])

    def requirements_of(self, name: str) -> list[str]:
        """Lists what it requires of one distribution, without parsing the rest of its metadata."""
        word = name.rpartition("-")[2]
        if headers := self._text("METADATA").partition("\n\n")[0]:
            lines = re.findall(r"(?im)^Requires-Dist:\s*(.+)", headers) if word in headers.lower() else []
        else:  # an egg-info
            lines = self.requirements if self.mentions(word) else []
        return [line for line in lines if re.match(name.replace("-", "[-_.]+") + r"(?![\w.-])", line, re.I)]

    @property
    def places(self) -> list[str]:
        """The real paths of the files that it installed, or else of the folders that hold them."""
        site = os.path.realpath(self.metadata_folder.parent)
        names = self._recorded or [name + end for name in self.top_level_names for end in ("", ".py")]
        places = [os.path.normpath(f"{site}/{name}") for name in names]
        if self._text("direct_url.json") and self.is_editable:
            from urllib.parse import urlsplit
            from urllib.request import url2pathname

            places.append(os.path.realpath(url2pathname(urlsplit(self._distribution.origin.url).path)))
        return places

    @property
    def top_level_names(self) -> set[str]:
        recorded = {name.partition("/")[0].removesuffix(".py") for name in self._recorded if name.endswith(".py")}
        names = {*filter(str.isidentifier, recorded), *self._text("top_level.txt").split()}
        return names or {self.key.replace("-", "_")}

    @cached_property
    def _recorded(self) -> list[str]:
        """The names in RECORD. The library's `files` looks for each on disk, which would slow a program's start."""
        return [line.rsplit(",", 2)[0].strip('"') for line in self._text("RECORD").splitlines() if line]

    @property
    def python_files(self) -> list[str] | None:
        """Those that it installed beside its metadata, or None if it keeps no list."""
        with suppress(*_UNREADABLE):
            if (files := self._distribution.files) is not None:
                own = (file for file in files if file.suffix == ".py" and file.parts[0] not in ("..", "/"))
                return [str(self.metadata_folder.parent / file) for file in own]
        return None

    @property
    def is_editable(self) -> bool:
        with suppress(*_UNREADABLE):  # most have no direct_url.json
            return bool(self._distribution.origin.dir_info.editable)
        return False

    def mentions(self, word: str) -> bool:
        """Whether its requirements may have that word. This is many times faster than parsing them."""
        with suppress(*_UNREADABLE):
            texts = map(self._distribution.read_text, ("METADATA", "PKG-INFO", "requires.txt"))
            return any(word in text.lower() for text in texts if text)
        return False

    def _text(self, name: str) -> str:
        with suppress(*_UNREADABLE):
            return self._distribution.read_text(name) or ""
        return ""

    def _header(self, key: str) -> str:
        with suppress(*_UNREADABLE):
            if (metadata := self._distribution.metadata) and key in metadata:
                return str(metadata[key])
        return ""


def distributions_in(folder: Path, name: str | None = None) -> list[Installed]:
    """Lists the distributions in a folder, or only those of one name."""
    from importlib_metadata import DistributionFinder, MetadataPathFinder

    context = DistributionFinder.Context(name=name, path=[os.fspath(folder.absolute())])  # type: ignore[no-untyped-call]
    found = (Installed(each, folder) for each in MetadataPathFinder().find_distributions(context))
    return sorted(found, key=lambda each: each.entry)


def versions_in(folders: Iterable[Path], name: str) -> list[InstalledVersion]:
    """Lists each version of a distribution that the folders hold, with the first folder that has it."""
    found: dict[str, Path] = {}
    for folder in folders:
        for each in distributions_in(folder, name):
            if each.version:
                found.setdefault(each.version, folder)
    return sorted(map(InstalledVersion._make, found.items()))


def in_interpreter(name: str) -> list[InstalledVersion]:
    """Lists the versions on this interpreter's path. Metadata beside the importable package hides any other."""
    package = package_folder(name)
    if package:
        # Loading importlib_metadata takes 15 to 35 ms, up to 7% of `activate`. A wheel's folder names its version.
        wheels = list(package.parent.glob(f"{package.name}-*.dist-info/METADATA"))
        if len(wheels) == 1:
            return [InstalledVersion(wheels[0].parent.stem.partition("-")[2], package.parent)]
        if beside := versions_in([package.parent], name):
            return beside
    return versions_in(map(Path, sys.path), name)


def package_folder(name: str) -> Path | None:
    """Gives the folder that importing the distribution's package would load."""
    spec = find_spec(name.replace("-", "_"))
    return Path(spec.origin).parent if spec and spec.origin else None
