"""The packages that a project depends on and that themselves require Relay, from its environment and its locks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from relay_compat._detect.evidence import Evidence, canonical
from relay_compat._detect.texts import LOCK_LIMIT, MANIFEST_LIMIT, listed, table
from relay_compat._document.files import parse_toml, read_text
from relay_compat._errors import UnreadableError
from relay_compat._releases import DISTRIBUTION

_SITES = ("lib/*/site-packages", "Lib/site-packages")
_REQUIRES = re.compile(r"(?m)^Requires-Dist: *(.*\S)")
_EXTRA = re.compile(r"""extra *== *["']([^"']+)""")
_OWN_SOURCES = ("editable", "virtual")  # how uv marks the project itself, and the other members of its workspace


class Dependent(NamedTuple):
    name: str
    version: str
    path: str  # of its metadata, or of the lock
    ranges: list[str]  # of Relay, that hold for this project
    files: list[str] | None  # its Python; None if it isn't installed

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def find_dependents(evidence: Sequence[Evidence], pin_files: Sequence[str]) -> list[Dependent]:
    """What is installed outranks what is locked."""
    places = {item.path: item.kind for item in evidence if item.package == DISTRIBUTION and item.ecosystem == "python"}
    found: dict[str, Dependent] = {}
    for path, kind in sorted(places.items(), key=lambda place: place[1] != "installed"):
        with suppress(UnreadableError):  # the detector has reported it
            if kind == "installed":
                found = {each.name: each for each in _installed(Path(path), pin_files)} | found
            elif kind == "lock" and Path(path).name in ("uv.lock", "poetry.lock", "pdm.lock"):
                found = {each.name: each for each in _locked(path)} | found
    return list(found.values())


def _installed(environment: Path, pin_files: Sequence[str]) -> Iterator[Dependent]:
    records = sorted(path for site in _SITES for path in environment.glob(f"{site}/*.dist-info/METADATA"))
    required = {record: _REQUIRES.findall(_text(record)) for record in records}
    asked = "\n".join(map(_text, pin_files))
    for record, lines in required.items():
        name, version = _identity(record)
        own = [(line, each) for line in lines if "relay" in line.lower() and (each := _of_relay(line))]
        if own and name != DISTRIBUTION and not _is_editable(record):
            ranges = [str(each.specifier) for line, each in own if _holds(line, name, required, asked)]
            yield Dependent(name, version, str(record), ranges, _files(record))


def _holds(line: str, owner: str, required: dict[Path, list[str]], asked: str, depth: int = 5) -> bool:
    """A requirement under an extra holds if the project asks for that, or a requirement that holds does."""
    if not (extra := _EXTRA.search(line)):
        return True
    asks = re.compile(
        rf"(?i)(?<![\w-]){_any_spelling(owner)}\W[^\n\]]*?(?<![\w-]){_any_spelling(extra[1])}(?![\w-])[^\n\[]*\]"
    )
    return bool(asks.search(asked)) or any(
        depth and _holds(other, _identity(record)[0], required, asked, depth - 1)
        for record, lines in required.items()
        for other in filter(asks.match, lines)
    )


def _any_spelling(name: str) -> str:
    return "[-_.]".join(map(re.escape, canonical(name).split("-")))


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
    for text in read_text(path, LOCK_LIMIT).split("\n[[package]]")[1:]:
        if "nemo-relay" in text or "nemo_relay" in text:
            entry = table(parse_toml(f"[package]{text}", path), "package")
            ranges = _ranges_in(entry.get("dependencies"))
            is_optional = any(map(_ranges_in, table(entry, "optional-dependencies").values()))
            if (ranges or is_optional) and table(entry, "source").keys().isdisjoint(_OWN_SOURCES):
                yield Dependent(canonical(entry.get("name")), str(entry.get("version", "")), path, ranges, None)


def _ranges_in(dependencies: Any) -> list[str]:
    """Poetry has a table, PDM a list of requirements, and uv a list of bare names."""
    if isinstance(dependencies, dict):
        own = [
            each for name, value in dependencies.items() if canonical(name) == DISTRIBUTION for each in listed(value)
        ]
        return [
            str(each.get("version", "") if isinstance(each, dict) else each)
            for each in own
            if not table(each).get("optional")
        ]
    lines = [each.get("name") if isinstance(each, dict) else each for each in listed(dependencies)]
    return [str(each.specifier) for each in map(_of_relay, map(str, lines)) if each]


def _of_relay(line: str) -> Requirement | None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None
    return requirement if canonical(requirement.name) == DISTRIBUTION else None


def _text(path: Path | str) -> str:
    try:
        return read_text(path, MANIFEST_LIMIT)
    except UnreadableError:
        return ""
