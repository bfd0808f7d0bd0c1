"""Finds a project's dependencies that themselves require Relay, in its environment, locks and pins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from relay_compat._detect.environments import site_folders
from relay_compat._detect.evidence import Evidence, canonical
from relay_compat._detect.own_line import Need, release_for
from relay_compat._detect.parsing import LOCK_LIMIT, listed, table, text_if_readable
from relay_compat._detect.ranges import Range, parse_version, pep440, poetry
from relay_compat._detect.requirements import OURSELVES
from relay_compat._errors import UnreadableError
from relay_compat._files import parse_toml
from relay_compat._installed import Installed, distributions_in
from relay_compat._releases import DISTRIBUTION, Release

_TOML_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_UNDER_EXTRA = re.compile(r"""extra *== *["']([^"']+)""")
_ON_SOME_MACHINES = re.compile(r"\b(python|platform|sys|os|implementation)[_.]")
_WITH_EXTRAS = re.compile(r"(?<![\w.-])([\w.-]++) ?\[([\w., -]+)\]")
_OWN_SOURCES = ("editable", "virtual")  # how uv marks the project itself, and the other members of its workspace
_Extra = tuple[str, str]  # a package, and one of its extras


class Dependent(NamedTuple):
    """A package that requires Relay, always or by an extra."""

    name: str
    version: str
    path: str  # of the file that tells of it
    ranges: Sequence[Range] = ()  # of Relay, of which one holds for this project
    optional_ranges: Sequence[Range] = ()  # under extras that the project doesn't ask for
    files: list[str] | None = None  # its Python, if it is installed
    plain_ranges: Sequence[Range] = ()  # those under no extra, which are all that `auto` goes by if there are any

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def requirement(self) -> str:
        return f"{self} requires nemo-relay {' or '.join(each.written for each in self.ranges)}"

    @property
    def is_optional(self) -> bool:
        return not self.ranges

    @property
    def needs(self) -> list[Need]:
        return [need for need in [self.plain_ranges or self.ranges or self.optional_ranges] if need]

    def excludes(self, release: Release) -> bool:
        return bool(self.ranges) and not any(each.allows(parse_version(release.version)) for each in self.ranges)

    def own_release(self, installed: Release) -> Release | None:
        """Gives the release that `--written-for auto` takes it to be for."""
        return release_for(self.needs, installed)

    def allowed_release(self, installed: Release) -> Release | None:
        """Gives the nearest release that it allows, with the extras that are asked for."""
        return release_for([self.ranges] if self.ranges else [], installed)

    def line_to_give(self, installed: Release) -> str | None:
        """Gives the value of `--written-for` that serves it, if any does."""
        allowed = self.allowed_release(installed)
        return allowed and ("auto" if allowed == self.own_release(installed) else allowed.line.name)

    def allows_line_of(self, release: Release) -> bool:
        allowed = self.allowed_release(release)
        return self.is_optional or bool(allowed and allowed.line == release.line)


def find_dependents(evidence: Sequence[Evidence], pin_files: Sequence[str]) -> list[Dependent]:
    """Lists them by the best source: what is installed outranks what is locked, and that outranks what is asked for."""
    asked = {extra: path for path in pin_files for extra in _extras_in(text_if_readable(path))}
    everything = (each for item in evidence for each in (item, *item.replaces))
    own = [item for item in everything if item.package == DISTRIBUTION and item.ecosystem == "python"]
    locks = dict.fromkeys(item.path for item in own if Path(item.path).name in _TOML_LOCKS)
    environments = dict.fromkeys(item.path for item in own if item.kind == "installed")
    found = [
        *(each for path in locks for each in _locked(path)),
        *(each for path in environments for each in _installed(Path(path), set(asked))),
    ]
    if not locks and not environments:
        found = [Dependent(name, "", path) for (name, extra), path in asked.items() if extra.endswith("relay")]
    return list({each.name: each for each in found if each.name != OURSELVES}.values())


def _installed(environment: Path, asked: set[_Extra]) -> Iterator[Dependent]:
    """Reads an environment. An editable package is left out: its source is a project with pins of its own."""
    everything = [each for site in site_folders(environment) for each in distributions_in(site)]
    requiring = {
        each: lines
        for each in everything
        if each.key not in (DISTRIBUTION, OURSELVES)
        if (lines := [line for line in each.requirements_of(DISTRIBUTION) if _range_of_relay(line)])
        if not each.is_editable
    }
    if any(_UNDER_EXTRA.search(line) for lines in requiring.values() for line in lines):
        asked = _with_implied_extras(asked, everything)
    for each, lines in requiring.items():
        name = canonical(each.name)
        in_force = [line for line in lines if _holds(name, line, asked)]
        optional = [line for line in lines if line not in in_force]
        files = each.python_files
        if files is None and not in_force:  # nothing shows that it uses Relay here
            continue
        plain = _ranges_in([line for line in lines if not _UNDER_EXTRA.search(line)])
        by_extras = [*filter(None, map(_range_of_relay, optional))]
        yield Dependent(name, each.version, str(each.metadata_folder), _ranges_in(in_force), by_extras, files, plain)


def _with_implied_extras(asked: set[_Extra], installed: Iterable[Installed]) -> set[_Extra]:
    """Adds the extras that the installed packages ask of each other."""
    lines = [(canonical(each.name), line) for each in installed for line in each.requirements if "[" in line]
    while True:
        implied = {extra for name, line in lines if _holds(name, line, asked) for extra in _extras_in(line)}
        if implied <= asked:
            return asked
        asked = asked | implied


def _extras_in(text: str) -> list[_Extra]:
    pairs = _WITH_EXTRAS.findall(text)
    return [(canonical(name), canonical(extra.strip())) for name, extras in pairs for extra in extras.split(",")]


def _holds(package: str, requirement: str, asked: set[_Extra]) -> bool:
    extras = _UNDER_EXTRA.findall(requirement)
    return not extras or any((package, canonical(extra)) in asked for extra in extras)


def _locked(path: str) -> Iterator[Dependent]:
    """Reads a lock. Only the entries that name Relay are parsed, since a lock is large."""
    entries = text_if_readable(path, LOCK_LIMIT).split("\n[[package]]")[1:]
    for text in (text for text in entries if "relay" in text):
        with suppress(UnreadableError):  # the detector has reported it
            entry = table(parse_toml(f"[package]{text}", path), "package")
            ranges = _ranges_in(entry.get("dependencies"))
            has_an_extra = any(map(_ranges_in, table(entry, "optional-dependencies").values()))
            if (ranges or has_an_extra) and table(entry, "source").keys().isdisjoint(_OWN_SOURCES):
                yield Dependent(canonical(entry.get("name")), str(entry.get("version", "")), path, ranges)


def _ranges_in(dependencies: Any) -> list[Range]:
    """Picks Relay's ranges from Poetry's table, from a list of requirements, or from uv's list of bare names."""
    if isinstance(dependencies, dict):
        own = [each for name in dependencies if canonical(name) == DISTRIBUTION for each in listed(dependencies[name])]
        with suppress(ValueError):
            return [poetry(str(table(each).get("version", each))) for each in own]
        return [pep440("*")]
    lines = (str(table(each).get("name", each)) for each in listed(dependencies))
    ranges = {line: found for line in lines if (found := _range_of_relay(line))}
    # Those under no marker but an extra all hold. Of the others, any one may.
    always = [found.written for line, found in ranges.items() if not _ON_SOME_MACHINES.search(line.partition(";")[2])]
    with suppress(ValueError):
        if always:
            return [pep440(",".join(each for each in dict.fromkeys(always) if each != "*"))]
    return list(dict.fromkeys(ranges.values()))


def _range_of_relay(line: str) -> Range | None:
    with suppress(InvalidRequirement, ValueError):  # no installer would have taken it
        if "relay" in line.lower() and canonical((requirement := Requirement(line)).name) == DISTRIBUTION:
            return pep440(str(requirement.specifier))
    return None
