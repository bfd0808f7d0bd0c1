"""Cargo's manifest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import Evidence, canonical
from relay_compat._detect.parsing import line_of, read_toml, source_of, table
from relay_compat._detect.ranges import ANY, cargo

CRATE = "nemo-relay"
_SECTIONS = {"dependencies": None, "dev-dependencies": "dev", "build-dependencies": "build"}


def cargo_toml(path: Path, inherited: set[str] | None = None) -> Iterator[Evidence]:
    """Reads a manifest; or, given the names that a member has `inherited`, what its workspace says of those."""
    text, data = read_toml(path)
    for keys, condition in _dependency_tables(data) if inherited is None else [(("workspace", "dependencies"), None)]:
        for name, wanted in table(data, *keys).items():
            entry = wanted if isinstance(wanted, dict) else {"version": wanted}
            is_relay = canonical(entry.get("package", name)) == CRATE and not entry.get("workspace")
            if is_relay and (inherited is None or name in inherited):
                item = Evidence("manifest", str(path), line_of(text, *keys, name), CRATE, "rust").when(condition)
                yield _stated(item, entry)
    yield from _patches(path, text, data)


def _stated(item: Evidence, entry: dict[str, Any]) -> Evidence:
    """Reads one dependency. Beside a path or a git source, Cargo still enforces a version."""
    source = source_of(entry)
    if source and "version" not in entry:
        return item.unversioned(source)
    item = item.within(entry.get("version", "*"), cargo)
    return item._replace(source=item.source or source)


def _patches(path: Path, text: str, data: dict[str, Any]) -> Iterator[Evidence]:
    for keys in (*(("patch", registry) for registry in table(data, "patch")), ("replace",)):
        for name in table(data, *keys):
            entry = table(data, *keys, name)
            if canonical(entry.get("package", name.partition(":")[0])) == CRATE:
                line = line_of(text, keys[0], name)
                yield _stated(Evidence("manifest", str(path), line, CRATE, "rust", overrides=ANY), entry)


def inherited_names(data: object) -> set[str]:
    tables = (table(data, *keys) for keys, _ in _dependency_tables(data))
    return {name for entries in tables for name in entries if table(entries, name).get("workspace")}


def _dependency_tables(data: object) -> Iterator[tuple[tuple[str, ...], str | None]]:
    yield ("workspace", "dependencies"), None
    for section, condition in _SECTIONS.items():
        yield (section,), condition
        for target in table(data, "target"):
            yield ("target", target, section), target
