"""Cargo's manifest."""

from collections.abc import Iterator
from pathlib import Path

from relay_compat._detect.evidence import Evidence, canonical
from relay_compat._detect.ranges import cargo
from relay_compat._detect.texts import line_of, read_toml, source_of, table

CRATE = "nemo-relay"
_SECTIONS = {"dependencies": None, "dev-dependencies": "dev", "build-dependencies": "build"}


def cargo_toml(path: Path, inherited: set[str] | None = None) -> Iterator[Evidence]:
    """What a manifest says; or, given the names that a member has `inherited`, what its workspace says of those."""
    text, data = read_toml(path)
    for keys, condition in _dependency_tables(data) if inherited is None else [(("workspace", "dependencies"), None)]:
        for name, wanted in table(data, *keys).items():
            entry = wanted if isinstance(wanted, dict) else {"version": wanted}
            is_relay = canonical(entry.get("package", name)) == CRATE and not entry.get("workspace")
            if is_relay and (inherited is None or name in inherited):
                item = Evidence("manifest", str(path), line_of(text, *keys, name), CRATE, "rust").when(condition)
                # Beside a path or a git source, Cargo still enforces a version.
                source = "version" not in entry and source_of(entry)
                yield item.unversioned(source) if source else item.within(entry.get("version", "*"), cargo)


def inherited_names(data: object) -> set[str]:
    tables = (table(data, *keys) for keys, _ in _dependency_tables(data))
    return {name for entries in tables for name in entries if table(entries, name).get("workspace")}


def _dependency_tables(data: object) -> Iterator[tuple[tuple[str, ...], str | None]]:
    yield ("workspace", "dependencies"), None
    for section, condition in _SECTIONS.items():
        yield (section,), condition
        for target in table(data, "target"):
            yield ("target", target, section), target
