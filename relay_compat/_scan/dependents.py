"""The packages that a project depends on and that themselves require Relay, from its environment, locks and pins."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from relay_compat._detect.evidence import Evidence, canonical
from relay_compat._detect.parsing import LOCK_LIMIT, MANIFEST_LIMIT, listed, table
from relay_compat._detect.ranges import parse_version, pep440, poetry
from relay_compat._errors import UnreadableError
from relay_compat._files import parse_toml, read_text
from relay_compat._releases import DISTRIBUTION, Release

_SITES = ("lib/*/site-packages", "Lib/site-packages")
_TOML_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_REQUIRES = re.compile(r"(?m)^Requires-Dist: *(.*\S)")
_EXTRA = re.compile(r"""extra *== *["']([^"']+)""")
_WITH_EXTRAS = re.compile(r"(?<![\w.-])([\w.-]++) ?\[([\w., -]+)\]")
_OWN_SOURCES = ("editable", "virtual")  # how uv marks the project itself, and the other members of its workspace
_Extra = tuple[str, str]  # a package, and one of its extras


class Dependent(NamedTuple):
    name: str
    version: str
    path: str  # of the file that tells of it
    ranges: list[str]  # of Relay, of which one holds for this project
    files: list[str] | None = None  # its Python, if it is installed

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    def excludes(self, release: Release) -> bool:
        notation = poetry if Path(self.path).name == "poetry.lock" else pep440
        with suppress(ValueError):  # no installer would have taken it
            return bool(self.ranges) and not any(
                notation(each).allows(parse_version(release.version)) for each in self.ranges
            )
        return False


def find_dependents(evidence: Sequence[Evidence], pin_files: Sequence[str]) -> list[Dependent]:
    """What is installed outranks what is locked, and that outranks what is asked for."""
    asked = {extra: path for path in pin_files for extra in _extras_in(_text(path))}
    own = [item for item in evidence if item.package == DISTRIBUTION and item.ecosystem == "python"]
    locks = dict.fromkeys(item.path for item in own if Path(item.path).name in _TOML_LOCKS)
    environments = dict.fromkeys(item.path for item in own if item.kind == "installed")
    found = [
        *(each for path in locks for each in _locked(path)),
        *(each for path in environments for each in _installed(Path(path), set(asked))),
    ]
    if not locks and not environments:
        found = [Dependent(name, "", path, []) for (name, extra), path in asked.items() if extra.endswith("relay")]
    return list({each.name: each for each in found}.values())


def _installed(environment: Path, extras: set[_Extra]) -> Iterator[Dependent]:
    records = sorted(path for site in _SITES for path in environment.glob(f"{site}/*.dist-info/METADATA"))
    required = [(record, line) for record in records for line in _REQUIRES.findall(_text(record))]
    asking = [(record, line) for record, line in required if "[" in line]
    while (
        more := {each for record, line in asking if _holds(record, line, extras) for each in _extras_in(line)} - extras
    ):
        extras = extras | more
    of_relay = [(record, line, found) for record, line in required if (found := _range_of_relay(line)) is not None]
    for owner in dict.fromkeys(record for record, _, _ in of_relay):
        name, version = _identity(owner)
        if name != DISTRIBUTION and not _is_editable(owner):
            ranges = [found for record, line, found in of_relay if record == owner and _holds(record, line, extras)]
            yield Dependent(name, version, str(owner), list(dict.fromkeys(ranges)), _files(owner))


def _extras_in(text: str) -> list[_Extra]:
    pairs = _WITH_EXTRAS.findall(text)
    return [(canonical(name), canonical(extra.strip())) for name, extras in pairs for extra in extras.split(",")]


def _holds(record: Path, requirement: str, extras: set[_Extra]) -> bool:
    under = _EXTRA.findall(requirement)
    return not under or any((_identity(record)[0], canonical(extra)) in extras for extra in under)


def _identity(record: Path) -> tuple[str, str]:
    name, _, version = record.parent.stem.partition("-")
    return canonical(name), version


def _is_editable(record: Path) -> bool:
    """Then its source is a project of the fleet, with pins of its own, and its metadata may be out of date."""
    return bool(re.search(r'"editable": *true', _text(record.with_name("direct_url.json"))))


def _files(record: Path) -> list[str]:
    names = (line.rpartition(".py,")[0] for line in _text(record.with_name("RECORD")).splitlines())
    return [str(record.parent.parent / f"{name}.py") for name in names if name and not name.startswith(("..", "/"))]


def _locked(path: str) -> Iterator[Dependent]:
    """Only the entries that name Relay are parsed, since a lock is large."""
    for text in _text(path, LOCK_LIMIT).split("\n[[package]]")[1:]:
        with suppress(UnreadableError):  # the detector has reported it
            entry = table(parse_toml(f"[package]{text}", path), "package") if "relay" in text else {}
            ranges = _ranges_in(entry.get("dependencies"))
            has_an_extra = any(map(_ranges_in, table(entry, "optional-dependencies").values()))
            if (ranges or has_an_extra) and table(entry, "source").keys().isdisjoint(_OWN_SOURCES):
                yield Dependent(canonical(entry.get("name")), str(entry.get("version", "")), path, ranges)


def _ranges_in(dependencies: Any) -> list[str]:
    """Poetry has a table, PDM a list of requirements, and uv a list of bare names."""
    if isinstance(dependencies, dict):
        own = [each for name in dependencies if canonical(name) == DISTRIBUTION for each in listed(dependencies[name])]
        return [str(table(each).get("version", each)) for each in own]
    found = (_range_of_relay(str(table(each).get("name", each))) for each in listed(dependencies))
    return [each for each in found if each is not None]


def _range_of_relay(line: str) -> str | None:
    with suppress(InvalidRequirement):
        if "relay" in line.lower() and canonical((requirement := Requirement(line)).name) == DISTRIBUTION:
            return str(requirement.specifier)
    return None


def _text(path: Path | str, limit: int = MANIFEST_LIMIT) -> str:
    with suppress(UnreadableError):
        return read_text(path, limit)
    return ""
