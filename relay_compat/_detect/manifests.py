"""Python's manifests: pyproject.toml, Pipfile, setup.cfg and setup.py."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, Clue, Evidence, canonical
from relay_compat._detect.ranges import poetry
from relay_compat._detect.requirements import OURSELVES, implied_by_extras, requirement, requirements_file
from relay_compat._detect.texts import MANIFEST_LIMIT, line_of, listed, parse_python, read_toml, source_of, table
from relay_compat._document.files import read_bytes, read_text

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
_OVERRIDE_LISTS = {"tool.uv.override-dependencies": ""}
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
_SETUP_CFG_KEY = re.compile(r"^([\w.-]+)\s*[=:](?!=)")


def pyproject(path: Path) -> Iterator[Clue]:
    text, data = read_toml(path)
    sources = {canonical(name): listed(source) for name, source in table(data, "tool", "uv", "sources").items()}
    overrides = list(_listed_requirements(path, text, data, _OVERRIDE_LISTS))
    overridden = {item.package for item in overrides}
    declared = _listed_requirements(path, text, data, _REQUIREMENT_LISTS)
    yield from overrides
    for item in (item for item in declared if item.package not in overridden):
        # uv takes the source whatever version it holds.
        source = next(filter(None, (source_of(table(entry)) for entry in sources.get(item.package, ()))), None)
        yield item.unversioned(source) if source else item
    yield from _dependency_tables(path, text, data, _POETRY_TABLES)
    for _, files, condition in _sections(data, _FILE_LISTS):
        for file in filter(str.isprintable, map(str, listed(files))):
            yield from requirements_file(path.parent / file, condition)


def pipfile(path: Path) -> Iterator[Evidence]:
    text, data = read_toml(path)
    groups = {name: "group {}" for name in data if name not in ("packages", "scripts")}
    return _dependency_tables(path, text, data, {"packages": "", **groups})


def setup_cfg(path: Path) -> Iterator[Evidence]:
    """Read by line, since configparser doesn't tell where a value stands."""
    section = key = ""
    for number, line in enumerate(read_text(path, MANIFEST_LIMIT).splitlines(), 1):
        if line.startswith("["):
            section, key = line.strip("[] "), ""
        elif start := _SETUP_CFG_KEY.match(line):
            key, line = start[1], line[start.end() :]
        is_extra = section == "options.extras_require"
        if is_extra or (section, key) == ("options", "install_requires"):
            item = Evidence("manifest", str(path), number).when(is_extra and f"extra {key}")
            yield from requirement(line.partition("#")[0], item)


def setup_py(path: Path) -> Iterator[Evidence]:
    """The strings that `install_requires` and `extras_require` hold, directly or through one variable."""
    source = read_bytes(path, MANIFEST_LIMIT)
    nodes = list(ast.walk(parse_python(source, str(path)))) if b"relay" in source.lower() else []
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for keyword in nodes:
        if isinstance(keyword, ast.keyword) and keyword.arg in ("install_requires", "extras_require"):
            names = {node.id for node in ast.walk(keyword) if isinstance(node, ast.Name)}
            values = [keyword.value, *(variables[name] for name in sorted(names & variables.keys()))]
            for node in (
                node for value in values for node in ast.walk(value) if isinstance(node, ast.List | ast.Tuple)
            ):
                for entry in node.elts:
                    if isinstance(entry, ast.Constant):
                        item = Evidence("manifest", str(path), entry.lineno)
                        yield from requirement(str(entry.value), item.when(keyword.arg == "extras_require" and "extra"))


def _sections(data: dict[str, Any], places: dict[str, str]) -> Iterator[tuple[list[str], Any, str | None]]:
    """The keys, value and condition of each of `places` that is in `data`."""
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
    """Tables from a name to a range, to a table, or to a list of tables. Poetry's ranges include pip's."""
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
                stated, source = stated._replace(package=canonical(name)), source_of(entry)
                yield stated.unversioned(source) if source else stated.within(entry.get("version", "*"), poetry)
