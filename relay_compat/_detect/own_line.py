"""Tells which release each file of a running program was written for, by what its package or its project requires.

    a file of a distribution that requires Relay    that distribution's range
    any other installed file                        whatever the program that uses it gets
    any other source file                           its project's pins, or else what all those distributions allow

A range gives the installed release if it allows that, and otherwise the nearest line that it allows.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from relay_compat._errors import UnreadableError
from relay_compat._installed import Installed, distributions_in
from relay_compat._releases import DISTRIBUTION, SUPPORTED, Release, nearest_release

if TYPE_CHECKING:  # `packaging` is loaded only once something requires Relay
    from relay_compat._detect.evidence import Clue, Evidence
    from relay_compat._detect.ranges import Range

_SITES = {"site-packages", "dist-packages"}
_OURS = (DISTRIBUTION, "relay-compat")
_EXTRA = re.compile(r"""extra *== *["']([^"']+)["']""")
_NAME_AND_URL = re.compile(r"^[\w.-]+\s*(\[.*?\])?\s*(@.*)?")
_OVERRIDE_FILE = re.compile(r"[-_./\\]overrides?\.(txt|in)$")  # such as requirements-override.txt

Need = Sequence["Range"]  # at least one of these holds


def release_for(needs: Iterable[Need], installed: Release) -> Release | None:
    """Gives the release that meets every need and is nearest to the installed one, or None if no supported one does."""
    from relay_compat._detect.ranges import parse_version

    needs = list(needs)

    def allows(release: Release) -> bool:
        return all(any(each.allows(parse_version(release.version)) for each in need) for need in needs)

    named = (str(bound) for need in needs for each in need for bound in each.bounds)
    return nearest_release(allows, installed, named)


class Requirer(Protocol):
    @property
    def needs(self) -> list[Need]: ...

    @property
    def is_optional(self) -> bool: ...


def release_of_project(clues: "Sequence[Clue]", packages: Sequence[Requirer], installed: Release) -> Release | None:
    """Gives the release of a project's own code, by what its files say and its packages require."""
    return _by_pins(_pins_in(clues), packages, installed)


class RequiringPackage:
    """An installed distribution that requires Relay, always or by an extra."""

    def __init__(self, distribution: Installed, always: Need, by_extras: Need) -> None:
        self._distribution = distribution
        self.is_optional = not always
        self.needs: list[Need] = [[each] for each in always] or [by_extras]

    def __str__(self) -> str:
        return self._distribution.label

    @property
    def requirement(self) -> str:
        ranges = " and ".join(" or ".join(each.written for each in need) for need in self.needs)
        return f"{self} requires {DISTRIBUTION} {ranges}"

    @cached_property
    def places(self) -> frozenset[str]:
        return frozenset(self._distribution.places)

    @property
    def packages(self) -> set[str]:
        """The top-level names by which it is imported."""
        return self._distribution.top_level_names

    def owns(self, file: Path) -> bool:
        for place in (file, *file.parents):
            if place.name in _SITES:  # an editable project may have an environment in its folder
                break
            if str(place) in self.places:
                return True
        return False


def requiring_packages(folders: Iterable[Path]) -> list[RequiringPackage]:
    """Lists the distributions that require Relay. One in an earlier folder hides a later one of the same name."""
    visible: dict[str, Installed] = {}
    for folder in filter(os.path.exists, dict.fromkeys(folders)):
        for each in distributions_in(folder):
            visible.setdefault(each.key, each)
    found = (_requiring(each) for name, each in visible.items() if name not in _OURS)
    return list(filter(None, found))


def _requiring(distribution: Installed) -> RequiringPackage | None:
    if not (lines := distribution.requirements_of(DISTRIBUTION)):
        return None
    from relay_compat._detect.ranges import pep440

    always: list[Range] = []
    by_extras: list[Range] = []
    for line in lines:
        requirement, _, marker = line.partition(";")
        extra = _EXTRA.search(marker)
        with suppress(ValueError):  # no installer would have taken it
            allowed = pep440(_NAME_AND_URL.sub("", requirement).strip("() "))
            if _holds(marker.strip(), extra[1] if extra else ""):
                (by_extras if extra else always).append(allowed)
    return RequiringPackage(distribution, always, by_extras) if always or by_extras else None


def _holds(marker: str, extra: str) -> bool:
    if not marker or _EXTRA.fullmatch(marker):
        return True
    from packaging.markers import Marker  # only now, since it takes a fifth of the time that `auto` may

    return Marker(marker).evaluate({"extra": extra})


class _Pins(NamedTuple):
    asked: list[Need]  # by manifests and requirements files
    recorded: list[Need]  # by locks, constraints, overrides and Dockerfiles, which may be the means of a move
    evidence: "list[Evidence]"  # of those that are asked, or else of the others


class OwnLines:
    """Answers for one process. `program` is its script, if it has one."""

    def __init__(self, installed: Release, folders: Iterable[Path], program: str | None) -> None:
        self._installed = installed
        self._program = _real(program if program and os.path.isfile(program) else "__main__")
        self._folder_at_start = _real("__main__").parent
        self._searched: set[Path] = set()
        self.packages: list[RequiringPackage] = []
        self.search(folders)

    def search(self, folders: Iterable[Path]) -> None:
        """Adds the packages of the folders that it hasn't searched yet."""
        new = [folder for folder in folders if folder not in self._searched]
        self.packages = [*self.packages, *requiring_packages(new)]
        self._searched.update(new)

    def release_of(self, file: str | None) -> Release | None:
        """Gives a file's release, or None if nothing tells. Code that has no file is the program's."""
        source = self._source_of(file)
        if isinstance(source, RequiringPackage):
            return release_for(source.needs, self._installed)
        return _by_pins(source, self.packages, self._installed)

    def why_unknown(self, file: str | None) -> str:
        """Says why `release_of` gives None."""
        source = self._source_of(file)
        if isinstance(source, RequiringPackage):
            return f"{source.requirement}, which is none of {SUPPORTED}"
        if source is None:
            return f"it has no pin of {DISTRIBUTION}, and its packages' ranges name no one line"
        unsupported = [item for item in source.evidence if not release_for([[_range_of(item)]], self._installed)]
        if unsupported:
            return f"{unsupported[0].place} pins {DISTRIBUTION} {unsupported[0].says}, which is none of {SUPPORTED}"
        pins = ", ".join(f"{item.says} in {item.place}" for item in source.evidence)
        return f"its pins of {DISTRIBUTION} disagree: {pins}"

    def _source_of(self, file: str | None) -> RequiringPackage | _Pins | None:
        path = _real(file) if file else self._program
        if owner := next((each for each in self.packages if each.owns(path)), None):
            return owner
        if not _is_installed(path):
            return _pins_of_script(path) or _pins_around(path.parent)
        if path != self._program:
            return self._source_of(None)
        return _pins_around(self._folder_at_start)  # such as gunicorn, serving the project there


def _by_pins(pins: _Pins | None, packages: Sequence[Requirer], installed: Release) -> Release | None:
    asked, recorded, _ = pins or ([], [], [])
    needs = asked or _shared_needs(packages, installed)
    for need in recorded:
        if release_for([*needs, need], installed):
            needs = [*needs, need]
    return release_for(needs, installed) if needs else None


def _shared_needs(packages: Sequence[Requirer], installed: Release) -> list[Need]:
    """Code with no pin of its own has run with what its packages allow. An extra may not be one that is in use."""
    for counted in (packages, [each for each in packages if not each.is_optional]):
        needs = [need for each in counted for need in each.needs]
        if not needs or release_for(needs, installed):
            return needs
    return []


def _real(file: str) -> Path:
    """Resolves the folder only: an installer may link each file to its cache."""
    folder, name = os.path.split(file)
    try:
        return Path(os.path.realpath(folder), name)
    except OSError:  # the working directory is gone
        return Path(os.sep, name)


def _is_installed(path: Path) -> bool:
    return not _SITES.isdisjoint(path.parts) or path.parent == _real(sys.executable).parent


def _pins_of_script(path: Path) -> _Pins | None:
    from relay_compat._detect.manifests import script

    with suppress(UnreadableError):
        return _pins_in(script(path))
    return None


@cache
def _pins_around(folder: Path) -> _Pins | None:
    from relay_compat._detect.project import clues_around, clues_in, list_folder

    def clues_of(each: Path) -> "list[Clue] | None":
        """Leaves out other scripts' headers, and environments, which say only what is installed."""
        with suppress(UnreadableError):
            listing = list_folder(each)
            clues = _telling(clues_in(listing))
            return clues if clues or listing.is_project else None
        return None

    return _pins_in(clues_around(folder, clues_of))


def _telling(clues: Iterable["Clue"]) -> "list[Clue]":
    return [clue for clue in clues if getattr(clue, "kind", "installed") != "installed"]


def _pins_in(clues: "Sequence[Clue]") -> _Pins | None:
    from relay_compat._detect.evidence import Evidence
    from relay_compat._detect.verdict import claims_of, declared

    def claims(*kinds: str) -> "list[Sequence[Evidence]]":
        return [
            each.evidence for each in claims_of([item for item in evidence if _kind(item) in kinds]) if each.narrows
        ]

    def needs(groups: "list[Sequence[Evidence]]") -> list[Need]:
        return [[*map(_range_of, group)] for group in groups]

    locked = (clue for clue in clues if isinstance(clue, Evidence) and clue.kind == "lock")
    evidence = [*declared(clues), *(item for item in locked if item.package == DISTRIBUTION)]
    evidence = [item for item in evidence if item.ecosystem == "python"]
    asked, recorded = claims("manifest", "requirements"), claims("lock", "constraint", "override", "dockerfile")
    pins = _Pins(needs(asked), needs(recorded), [item for group in asked or recorded for item in group])
    return pins if any(pins) else None


def _kind(item: "Evidence") -> str:
    return "override" if _OVERRIDE_FILE.search(item.path) else item.kind


def _range_of(item: "Evidence") -> "Range":
    from relay_compat._detect.ranges import pep440

    return item.range or pep440(f"=={item.version}")
