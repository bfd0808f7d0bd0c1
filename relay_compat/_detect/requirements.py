"""pip's requirements, wherever they stand: in files of their own, setup.cfg, setup.py or conda's environment.yml."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from relay_compat._detect.evidence import PYTHON_PACKAGES, Clue, Evidence, Kind, canonical
from relay_compat._detect.parsing import MANIFEST_LIMIT, logical_lines, parse_python, parse_yaml, read_for_pip
from relay_compat._detect.ranges import ANY, conda, pep440
from relay_compat._errors import UnreadableError
from relay_compat._files import decode, read_bytes, read_text
from relay_compat._findings import Finding, warning
from relay_compat._releases import LINES

OURSELVES = "relay-compat"
# Not packaging's parser: it rejects a line whole, and we must still tell that `nemo-relay==${V}` is about Relay.
_NAMED = re.compile(r"(?P<name>\w[\w.-]*+)\s*(?:\[(?P<extras>[^]]*)\])?\s*(?P<rest>[<>=!~^(@\d].*|)", re.S)
_EDITABLE = re.compile(r"^(?:-e|--editable)[\s=]*")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
_ARCHIVE = re.compile(r"([\w.-]+?)-(\d[^-]*?)(?:-.+\.whl|\.tar\.gz|\.zip)")
# What follows a repository's name. A branch's may hold a slash.
_REVISION = re.compile(r"(?i)\.git@.*|(?<=/nemo-relay)/(?:archive|tarball|zipball)/.*")
_INCLUDE = re.compile(r"(?:-([rc])|--(r)equirement|--(c)onstraint)[\s=]*(.+)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTIONS = re.compile(r"\s--[a-z].*")
_LONGEST = 1000
_SETUP_CFG_KEY = re.compile(r"^([\w.-]+)\s*[=:](?!=)")
# Other tools have files of these names too, and most environments need no parsing.
_MAY_NAME_RELAY = re.compile(rb"(?i)nemo.relay|relay.compat|[\s\"'\[]-(?:[rc]|-requirement|-constraint)\b")
_SPEC = re.compile(r"(?:\S*::)?(?P<name>[\w.-]++)\s*(?P<rest>.*)")
_IN_BRACKETS = re.compile(r"""\[.*?version=(?:["']([^"']*)|([^],]*)).*""")
_BUILD = re.compile(r"(?<=[\w*])(?:=|\s+)[\w*].*")


def requirement(text: str, item: Evidence) -> Iterator[Evidence]:
    """Yields `item`, completed from the requirement `text`, if that is about Relay."""
    wanted, _, marker = _EDITABLE.sub("", text.strip()[:_LONGEST]).partition(";")
    if "relay" not in wanted.lower() or wanted.startswith("-"):
        return
    wanted, item = wanted.strip(), item.when(marker.strip())
    named = None if _ARCHIVE.fullmatch(wanted) else _NAMED.fullmatch(wanted)
    name, rest = (canonical(named["name"]), named["rest"]) if named else (None, f"@{wanted}")
    if named and name == OURSELVES:
        yield from implied_by_extras((named["extras"] or "").split(","), item)
    elif rest.startswith("@"):
        yield from _located(rest[1:].strip(), name, item)
    elif name in PYTHON_PACKAGES:
        yield item._replace(package=name).within(rest.strip("() "), pep440)


def _located(address: str, name: str | None, item: Evidence) -> Iterator[Evidence]:
    """Reads a requirement that is a URL or a path, of which only an archive's file name tells a version."""
    path = _REVISION.sub("", re.split(r"[#?\[]", address)[0])
    last = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
    archive = _ARCHIVE.fullmatch(last)
    told = _EGG.search(address) or archive
    repository = "subdirectory=" not in address and last.partition("@")[0].removesuffix(".git")
    package = name or canonical(told[1] if told else repository)
    if package in PYTHON_PACKAGES:
        source = "git" if address.startswith("git") else "URL" if address.startswith("http") else "path"
        yield item._replace(package=package).at(archive and archive[2], f"{source} source")


def implied_by_extras(extras: Iterable[str], item: Evidence) -> Iterator[Evidence]:
    """Yields the range of Relay that each of relay-compat's own extras installs."""
    for extra in extras:
        if lines := [line.name for line in LINES.values() if line.adapter == f"adapters_{extra.strip()}"]:
            major, minor = lines[-1].split(".")
            yield item.within(f">={lines[0]},<{major}.{int(minor) + 1}", pep440)


def requirements_file(path: Path, condition: str | None = None) -> Iterator[Clue]:
    """Reads a requirements or constraints file, with the files that it includes."""
    kind: Kind = "constraint" if "constraints" in path.name else "requirements"
    return requirement_lines(path, logical_lines(read_for_pip(path)), kind, condition)


def overrides_file(path: Path) -> Iterator[Clue]:
    """Reads a file for `uv pip install --override`."""
    return (clue._replace(overrides=ANY) if isinstance(clue, Evidence) else clue for clue in requirements_file(path))


def requirement_lines(
    path: Path, lines: Iterable[tuple[int, str]], kind: Kind, condition: str | None = None
) -> Iterator[Clue]:
    queue, seen = [(path, lines, kind)], {os.path.realpath(path)}
    for file, file_lines, file_kind in queue:
        for number, line in file_lines:
            if not (line.lstrip().startswith("-") or "relay" in line.lower()):
                continue  # nearly every line, and a fleet has many
            line = _COMMENT.sub("", line).strip()
            if not (include := _INCLUDE.fullmatch(line)):
                yield from requirement(
                    _OPTIONS.sub("", line), Evidence(file_kind, str(file), number, condition=condition)
                )
            elif "://" in include[4] or "\0" in include[4]:
                yield warning("include-not-read", "only includes of local files are read", path=str(file), line=number)
            else:
                included = Path(
                    os.path.normpath(file.parent / include[4].strip("'\"").removeprefix("file:").replace("\\", "/"))
                )
                is_constraint = "c" in include.group(1, 3) or file_kind == "constraint"
                if (identity := os.path.realpath(included)) in seen:
                    continue
                seen.add(identity)
                try:
                    text = read_for_pip(included)
                    queue.append((included, logical_lines(text), "constraint" if is_constraint else "requirements"))
                except UnreadableError as problem:
                    yield not_read(str(included), problem.findings[0].message, str(file), number)


def not_read(included: str, cause: str, path: str, line: int) -> Finding:
    message = f"the included file {included[:200]} can't be read: {cause}"
    return warning("include-not-read", message, path=path, line=line)


def setup_cfg(path: Path) -> Iterator[Clue]:
    """Reads setup.cfg by line, since configparser doesn't tell where a value stands."""
    section = key = ""
    for number, line in enumerate(read_text(path, MANIFEST_LIMIT).splitlines(), 1):
        if line.startswith("["):
            section, key = line.strip("[] "), ""
        elif start := _SETUP_CFG_KEY.match(line):
            key, line = start[1], line[start.end() :]
        is_extra = section == "options.extras_require"
        if is_extra or (section, key) == ("options", "install_requires"):
            item = Evidence("manifest", str(path), number).when(is_extra and f"extra {key}")
            value = line.partition("#")[0].strip()
            if value.startswith("file:"):
                includes = [(number, f"-r {name.strip()}") for name in value.removeprefix("file:").split(",")]
                yield from requirement_lines(path, includes, "manifest", item.condition)
            else:
                yield from requirement(value, item)


def setup_py(path: Path) -> Iterator[Evidence]:
    """Reads the strings that `install_requires` and `extras_require` hold, directly or through one variable."""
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


def environment_yml(path: Path) -> Iterator[Clue]:
    data = read_bytes(path, MANIFEST_LIMIT)
    if b"dependencies" not in data or not _MAY_NAME_RELAY.search(data):
        return
    root = parse_yaml(decode(data, str(path)), str(path))
    for entry in root.get("dependencies").entries:
        spec = _SPEC.fullmatch((entry.text or "").strip())
        if spec and canonical(spec["name"]) in PYTHON_PACKAGES:
            version = _BUILD.sub("", _IN_BRACKETS.sub(r"\1\2", spec["rest"][:500]))
            yield Evidence("manifest", str(path), entry.line, canonical(spec["name"])).within(version, conda)
        for_pip = [(line.line, line.text or "") for line in entry.get("pip").entries]
        yield from requirement_lines(path, for_pip, "manifest")
