"""The lockfiles of Python's tools and of Cargo."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from relay_compat._detect.evidence import PYTHON_PACKAGES, Ecosystem, Evidence, canonical
from relay_compat._detect.lock_entries import Entry, all_entries, relay_entries
from relay_compat._detect.texts import LOCK_LIMIT, listed, read_json, source_of, table
from relay_compat._document.files import read_bytes

_MARKER_KEYS = ("resolution-markers", "marker", "markers")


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
