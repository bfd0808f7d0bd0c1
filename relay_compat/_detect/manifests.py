"""Python's manifests in TOML: pyproject.toml, uv.toml, Pipfile and a script's header."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, Clue, Evidence, canonical
from relay_compat._detect.locks import toml_lock
from relay_compat._detect.parsing import MANIFEST_LIMIT, line_of, listed, read_toml, source_of, table
from relay_compat._detect.ranges import ANY, poetry
from relay_compat._detect.requirements import OURSELVES, implied_by_extras, requirement, requirements_file
from relay_compat._detect.verdict import with_overrides_applied
from relay_compat._errors import UnreadableError
from relay_compat._files import parse_toml, read_bytes

# Where dependencies stand, and the condition under which they hold. "*" is any name, and fills "{}".
_REQUIREMENT_LISTS = {
    "project.dependencies": "",
    "project.optional-dependencies.*": "extra {}",
    "dependency-groups.*": "group {}",
    "tool.uv.dev-dependencies": "group dev",
    "tool.uv.constraint-dependencies": "",
    "tool.pdm.dev-dependencies.*": "group {}",
    "tool.hatch.envs.*.dependencies": "environment {}",
    "tool.hatch.envs.*.extra-dependencies": "environment {}",
}
_UV_OVERRIDES = "tool.uv.override-dependencies"
_FILE_LISTS = {
    "tool.setuptools.dynamic.dependencies.file": "",
    "tool.setuptools.dynamic.optional-dependencies.*.file": "extra {}",
}
_POETRY_TABLES = {
    "tool.poetry.dependencies": "",
    "tool.poetry.dev-dependencies": "group dev",
    "tool.poetry.group.*.dependencies": "group {}",
}
_CONDITION_KEYS = ("markers", "python", "python_version", "platform", "sys_platform")
_OPENING = b"# /// script"
_COMMENTS = re.compile(r"(?m)^# /// script[ \t]*\n((?:#.*\n)*+)")
_CLOSING = re.compile(r"(?m)^# ///[ \t]*$")


def pyproject(path: Path) -> Iterator[Clue]:
    text, data = read_toml(path)
    yield from _for_uv(path, text, data, _REQUIREMENT_LISTS)
    yield from _pdm_overrides(path, text, data)
    yield from _dependency_tables(path, text, data, _POETRY_TABLES)
    for _, files, condition in _sections(data, _FILE_LISTS):
        for file in filter(str.isprintable, map(str, listed(files))):
            yield from requirements_file(path.parent / file, condition)


def script_metadata(path: Path, text: str, data: dict[str, Any]) -> Iterator[Evidence]:
    return _for_uv(path, text, data, {"dependencies": "", "tool.uv.constraint-dependencies": ""})


def uv_toml(path: Path) -> Iterator[Evidence]:
    text, data = read_toml(path)
    yield from _overrides(path, text, data, "override-dependencies")
    for item in _listed_requirements(path, text, data, {"constraint-dependencies": ""}):
        yield item._replace(kind="constraint")


def for_uv_members(path: Path) -> Iterator[Evidence]:
    """Reads what a uv workspace's root decides for its members."""
    text, data = read_toml(path)
    yield from _overrides(path, text, data, _UV_OVERRIDES)
    yield from _listed_requirements(path, text, data, {"tool.uv.constraint-dependencies": ""})
    for package, source in _uv_sources(data).items():
        yield Evidence("manifest", str(path), package=package, source=source, overrides=ANY)


def _for_uv(path: Path, text: str, data: dict[str, Any], places: dict[str, str]) -> Iterator[Evidence]:
    sources = _uv_sources(data)
    for item in (*_overrides(path, text, data, _UV_OVERRIDES), *_listed_requirements(path, text, data, places)):
        yield item.taken_from(sources.get(item.package))


def _uv_sources(data: dict[str, Any]) -> dict[str, str]:
    return {
        canonical(name): source
        for name, entries in table(data, "tool", "uv", "sources").items()
        for entry in listed(entries)
        if canonical(name) in PYTHON_PACKAGES and (source := source_of(table(entry)))
    }


def _overrides(path: Path, text: str, data: dict[str, Any], place: str) -> Iterator[Evidence]:
    return (item._replace(overrides=ANY) for item in _listed_requirements(path, text, data, {place: ""}))


def _pdm_overrides(path: Path, text: str, data: dict[str, Any]) -> Iterator[Evidence]:
    """Reads PDM's overrides, each of which is a version, a range or a URL."""
    for name, wanted in table(data, "tool", "pdm", "resolution", "overrides").items():
        if canonical(name) in PYTHON_PACKAGES:
            item = Evidence("manifest", str(path), line_of(text, "overrides", name), canonical(name), overrides=ANY)
            yield from (
                requirement(f"{name} @ {wanted}", item) if "://" in str(wanted) else [item.within(wanted, poetry)]
            )


def pipfile(path: Path) -> Iterator[Evidence]:
    text, data = read_toml(path)
    groups = {name: "group {}" for name in data if name not in ("packages", "scripts")}
    return _dependency_tables(path, text, data, {"packages": "", **groups})


def _sections(data: dict[str, Any], places: dict[str, str]) -> Iterator[tuple[list[str], Any, str | None]]:
    """Yields the keys, value and condition of each of `places` that is in `data`."""
    for place, condition in places.items():
        above, _, below = (part.strip(".").split(".") for part in place.partition("*"))
        for name in table(data, *above) if "*" in place else [above.pop()]:
            keys = [*above, name, *filter(None, below)]
            if value := table(data, *keys[:-1]).get(keys[-1]):
                yield keys, value, condition.format(name) or None


def _listed_requirements(path: Path, text: str, data: dict[str, Any], places: dict[str, str]) -> Iterator[Evidence]:
    for keys, entries, condition in _sections(data, places):
        for entry in filter(lambda entry: isinstance(entry, str), listed(entries)):
            for item in requirement(entry, Evidence("manifest", str(path)).when(condition)):
                yield item._replace(line=line_of(text, *keys, entry.partition(";")[0].strip()))


def _dependency_tables(path: Path, text: str, data: dict[str, Any], places: dict[str, str]) -> Iterator[Evidence]:
    """Reads tables from a name to a range, a table, or a list of tables. Poetry's ranges include pip's."""
    for keys, entries, condition in _sections(data, places):
        for name in filter(lambda name: canonical(name) in (*PYTHON_PACKAGES, OURSELVES), table(entries)):
            item = Evidence("manifest", str(path), line_of(text, *keys, name)).when(condition)
            for choice in listed(entries[name]):
                entry = choice if isinstance(choice, dict) else {"version": choice}
                stated = item.when(
                    entry.get("optional") and "optional",
                    *(f"{key} {entry[key]}" for key in _CONDITION_KEYS if key in entry),
                )
                if canonical(name) == OURSELVES:
                    yield from implied_by_extras(map(str, listed(entry.get("extras"))), stated)
                    continue
                stated = stated._replace(package=canonical(name)).within(entry.get("version", "*"), poetry)
                yield stated.taken_from(source_of(entry))


def script(path: Path) -> list[Clue]:
    return script_header(path, read_bytes(path, MANIFEST_LIMIT))


def script_header(path: Path, data: bytes) -> list[Clue]:
    """Reads a script's own dependencies (PEP 723), and the lock that `uv lock --script` puts beside it."""
    if _OPENING not in data:
        return []
    source = b"\n".join([*data.splitlines(), b""]).decode("utf-8-sig", "replace")
    comments = _COMMENTS.search(source)
    if not comments or "relay" not in comments[1].lower() or not (closing := _CLOSING.search(comments[1])):
        return []
    lines_above = "\n" * source.count("\n", 0, comments.start(1))  # so that each line keeps its number
    text = lines_above + re.sub(r"(?m)^# ?", "", comments[1][: closing.start()])
    lock = path.with_name(f"{path.name}.lock")
    try:
        asked = list(script_metadata(path, text, parse_toml(text, str(path))))
        return with_overrides_applied([*asked, *(toml_lock(lock) if lock.is_file() else ())])
    except UnreadableError as problem:
        return list(problem.findings)
