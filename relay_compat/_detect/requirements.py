"""pip's notation: one requirement, and files of them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from relay_compat._detect.evidence import PYTHON_PACKAGES, Clue, Evidence, Kind, canonical
from relay_compat._detect.ranges import pep440
from relay_compat._detect.texts import MANIFEST_LIMIT, logical_lines
from relay_compat._document.files import read_text
from relay_compat._errors import UnreadableError
from relay_compat._findings import warning
from relay_compat._releases import LINES

OURSELVES = "relay-compat"
# Not packaging's parser: it rejects a line whole, and we must still tell that `nemo-relay==${V}` is about Relay.
_NAMED = re.compile(r"(?P<name>\w[\w.-]*+)\s*(?:\[(?P<extras>[^]]*)\])?\s*(?P<rest>[<>=!~^(@\d].*|)", re.S)
_EDITABLE = re.compile(r"^(?:-e|--editable)[\s=]*")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
_ARCHIVE = re.compile(r"([\w.-]+?)-(\d[^-]*?)(?:-.+\.whl|\.tar\.gz|\.zip)")
_INCLUDE = re.compile(r"(?:-([rc])|--(r)equirement|--(c)onstraint)[\s=]*(.+)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTIONS = re.compile(r"\s--[a-z].*")
_LONGEST = 1000


def requirement(text: str, item: Evidence) -> Iterator[Evidence]:
    """`item`, completed from the requirement `text` if that is about Relay."""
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
    """A URL or a path, of which only an archive's file name tells a version."""
    path = re.sub(r"\.git@.*", "", re.split(r"[#?\[]", address)[0])  # a branch's name may hold a slash
    last = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
    archive = _ARCHIVE.fullmatch(last)
    told = _EGG.search(address) or archive
    repository = "subdirectory=" not in address and last.partition("@")[0].removesuffix(".git")
    package = name or canonical(told[1] if told else repository)
    if package in PYTHON_PACKAGES:
        source = "git" if address.startswith("git") else "URL" if address.startswith("http") else "path"
        yield item._replace(package=package).at(archive and archive[2], f"{source} source")


def implied_by_extras(extras: Iterable[str], item: Evidence) -> Iterator[Evidence]:
    """Each of our own extras installs the lines of the adapter that it is named for."""
    for extra in extras:
        if lines := [line.name for line in LINES.values() if line.adapter == f"adapters_{extra.strip()}"]:
            major, minor = lines[-1].split(".")
            yield item.within(f">={lines[0]},<{major}.{int(minor) + 1}", pep440)


def requirements_file(path: Path, condition: str | None = None) -> Iterator[Clue]:
    """What a requirements or constraints file says, with the files that it includes."""
    queue: list[tuple[Path, Evidence | None, Kind]]
    queue = [(path, None, "constraint" if "constraints" in path.name else "requirements")]
    seen = {os.path.realpath(path)}
    for file, includer, kind in queue:
        try:
            text = read_text(file, MANIFEST_LIMIT)
        except UnreadableError as problem:
            if includer is None:
                raise
            message = f"the included file {str(file)[:200]} can't be read: {problem.findings[0].message}"
            yield warning("include-not-read", message, path=includer.path, line=includer.line)
            continue
        for number, line in logical_lines(text):
            item = Evidence(kind, str(file), number, condition=condition)
            line = _COMMENT.sub("", line).strip()
            if not (include := _INCLUDE.fullmatch(line)):
                yield from requirement(_OPTIONS.sub("", line), item)
            elif "://" in include[4] or "\0" in include[4]:
                yield warning("include-not-read", "only includes of local files are read", path=item.path, line=number)
            else:
                included = Path(os.path.normpath(file.parent / include[4].strip("'\"").replace("\\", "/")))
                if (identity := os.path.realpath(included)) not in seen:
                    seen.add(identity)
                    queue.append((included, item, "constraint" if "c" in include.group(1, 3) else kind))
