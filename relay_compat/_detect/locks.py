"""The lockfiles of Python's tools and of Cargo."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, Ecosystem, Evidence, canonical
from relay_compat._detect.parsing import LOCK_LIMIT, listed, read_json, source_of, table
from relay_compat._errors import UnreadableError
from relay_compat._files import decode, parse_toml, read_bytes

Entry = dict[str, Any]

_WORTH_CUTTING = 16 * 1024
_CHARACTER_ESCAPE = re.compile(rb"\\[uUx]")
# A name that may be Relay's, or a merge conflict. Each pass over a lock counts, so one pattern finds both,
# and the lists of wheels, which are most of a lock and can be passed over.
_TELLING_LINE = re.compile(
    rb"""\n[ \t"']*+(?:<<<<<<<|>>>>>>>|name[ \t"']*+=.*?(?:(?i:nemo)|"{3}|'{3})|(?P<wheels>wheels = \[))"""
)
_LONGEST_STRING = 16 * 1024  # no tool writes a multi-line one into a lock at all
_MARKER_KEYS = ("resolution-markers", "marker", "markers")


def relay_entries(data: bytes, path: str, array: str) -> list[Entry]:
    """Finds the entries of the array of tables `array` that are named for one of Relay's packages."""
    entries = by_short_cut(data, array) if len(data) > _WORTH_CUTTING else None
    return by_full_parse(data, path, array) if entries is None else entries


def all_entries(data: bytes, path: str, array: str) -> list[Entry]:
    return [entry for entry in listed(parse_toml(decode(data, path), path).get(array)) if isinstance(entry, dict)]


def by_full_parse(data: bytes, path: str, array: str) -> list[Entry]:
    return [entry for entry in all_entries(data, path, array) if canonical(entry.get("name")) in PYTHON_PACKAGES]


def by_short_cut(data: bytes, array: str) -> list[Entry] | None:
    """Parses only Relay's entries, since the rest would be nearly all of a scan's cost.

    Gives None where only the full parse can tell.
    """
    header = f"\n[[{array}]]".encode()
    top = data.find(header) + 1
    if not top or (b"\\" in data and _CHARACTER_ESCAPE.search(data)):
        return None
    spans = list(_telling_entries(data, header, top))
    if any(_may_be_quoted(data, span.start) for span in spans):
        return None
    try:
        last_line = data[-4096:].rstrip().rpartition(b"\n")[2]
        if last_line != b"]":
            all_entries(last_line, "", array)  # raises if the file was cut short
        return [entry for span in (slice(top), *spans) for entry in by_full_parse(data[span], "", array)]
    except UnreadableError:
        return None


def _telling_entries(data: bytes, header: bytes, position: int) -> Iterator[slice]:
    while line := _TELLING_LINE.search(data, position):
        position = line.end()
        if not line["wheels"]:
            position = data.find(header, position) + 1 or len(data)
            yield slice(data.rfind(header, 0, line.end()) + 1, position)
        elif (end := data.find(b"]", position)) < 0:
            yield slice(data.rfind(header, 0, position) + 1, len(data))  # the file was cut short
            return
        elif data.find(b"<", position, end) < 0:
            position = end


def _may_be_quoted(data: bytes, header: int) -> bool:
    """Whether a header may be only text in a multi-line string, which would have opened shortly before it."""
    start = max(0, header - _LONGEST_STRING)
    return any(data.find(quotes, start, header) >= 0 for quotes in (b'"""', b"'''"))


def toml_lock(path: Path, array: str = "package", ecosystem: Ecosystem = "python") -> Iterator[Evidence]:
    for entry in relay_entries(read_bytes(path, LOCK_LIMIT), str(path), array):
        yield _locked(Evidence("lock", str(path), package=canonical(entry["name"]), ecosystem=ecosystem), entry)


def pipfile_lock(path: Path) -> Iterator[Evidence]:
    _, lock = read_json(path, LOCK_LIMIT)
    for category in lock:
        for name in table(lock, category):
            if canonical(name) in PYTHON_PACKAGES:
                item = Evidence("lock", str(path), package=canonical(name))
                yield _locked(item.when(category != "default" and f"group {category}"), table(lock, category, name))


def _locked(item: Evidence, entry: Entry) -> Evidence:
    markers = (marker for key in _MARKER_KEYS for marker in listed(entry.get(key)) if isinstance(marker, str))
    return item.when(" or ".join(markers)).at(str(entry.get("version", "")).lstrip("="), _source(item, entry))


def _source(item: Evidence, entry: Entry) -> str | None:
    if item.ecosystem == "rust":  # Cargo writes "git+..." or "registry+..."
        return source_of({str(entry.get("source")).partition("+")[0]: True})
    if kind := table(entry, "source").get("type"):  # Poetry gives another index a `url` too
        return source_of({str(kind): True})
    return source_of(entry | table(entry, "source"))


def leads_to_relay(path: Path, member: object) -> bool:
    """Whether a workspace's lock has `member` depend on Relay, through any number of other packages."""
    return canonical(member) in _dependents(read_bytes(path, LOCK_LIMIT), str(path))


@lru_cache(maxsize=2)  # a workspace's members are asked about one after another
def _dependents(data: bytes, path: str) -> frozenset[str]:
    users = defaultdict(list)
    for entry in all_entries(data, path, "package"):
        groups = (*table(entry, "optional-dependencies").values(), *table(entry, "dev-dependencies").values())
        for needed in (needed for group in (entry.get("dependencies"), *groups) for needed in listed(group)):
            name = table(needed).get("name") or str(needed).partition(" ")[0]  # uv has tables, Cargo "name version"
            users[canonical(name)].append(canonical(entry.get("name")))
    reached = list(PYTHON_PACKAGES)
    for name in reached:
        reached += users.pop(name, [])
    return frozenset(reached)
