"""A project, and the sorting of a folder's files into those of its lists that bear on Relay."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from relay_compat._detect.evidence import Clue, Evidence
from relay_compat._detect.project import Listing, is_pin_file
from relay_compat._detect.scripts import script_header
from relay_compat._detect.texts import LOCK_LIMIT
from relay_compat._document.files import is_yaml, read_bytes
from relay_compat._document.yaml_signs import may_hold_document
from relay_compat._errors import UnreadableError
from relay_compat._fleet import other_code

PROJECT_FILE = Path(".nemo-relay", "plugins.toml")
_LAUNCHER = re.compile(r".*\.(sh|env|service)|\.env.*|Procfile|Makefile|[Jj]ustfile")
_LOCK = re.compile(r"(.*[-.])?(py)?lock(\..*)?")
_MAY_BE_DOCUMENT = re.compile(r".*\.toml|.*(plugin|relay|observability|telemetry).*\.json", re.I)
_KIND = re.compile(rb"""^(?![ \t]*#).*kind["']?\s*[=:]\s*["']observability["']""", re.I | re.M)


@dataclass(slots=True)
class Project:
    root: Path
    folder: Path  # or the file, for a script that names its own dependencies
    clues: list[Clue] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # Python files that name Relay or relay-compat
    python_files: list[str] = field(default_factory=list)  # all of them
    other_code: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    launchers: list[str] = field(default_factory=list)  # files that may say how it is started
    inherited: str | None = None  # the project file that Relay finds in a folder above

    @property
    def pins_relay(self) -> bool:
        return any(isinstance(clue, Evidence) for clue in self.clues)


def sort_files(listing: Listing, project: Project) -> Iterator[Project]:
    """Gives each script that has an environment of its own, with the documents beside it that it names."""
    folder = "" if listing.folder == Path() else os.path.join(listing.folder, "")  # noqa: PTH118 - pathlib is slow
    scripts, known = [], len(project.documents)
    for name in listing.files:
        path = folder + name
        try:
            if not name.endswith(".py"):
                _sort_other_file(name, path, project)
            elif found := _sort_python(path, project):
                scripts.append(found)
        except UnreadableError as problem:
            project.clues += problem.findings
    for script, source in scripts:
        yield replace(
            script, documents=[path for path in project.documents[known:] if Path(path).name.encode() in source]
        )


def _sort_python(path: str, project: Project) -> tuple[Project, bytes] | None:
    source = read_bytes(path, LOCK_LIMIT)
    project.python_files.append(path)
    if b"relay" not in source:  # as for nearly every file, so one search is all that it costs
        return None
    sources = [path] if names_relay(source) else []
    if clues := script_header(Path(path), source):
        return Project(project.root, Path(path), clues, sources, project.python_files), source
    project.sources += sources
    return None


def _sort_other_file(name: str, path: str, project: Project) -> None:
    if is_pin_file(name) or _LAUNCHER.fullmatch(name) or is_yaml(name):
        if not _LOCK.fullmatch(name):
            project.launchers.append(path)
            if is_yaml(name) and may_hold_document(read_bytes(path, LOCK_LIMIT)):
                project.documents.append(path)
    elif _MAY_BE_DOCUMENT.fullmatch(name):
        if _is_document(Path(path), project):
            project.documents.append(path)
    elif other_code.is_code(name):
        project.other_code.append(path)


def names_relay(source: bytes) -> bool:
    return b"nemo_relay" in source or b"relay_compat" in source


def _is_document(path: Path, project: Project) -> bool:
    """Told without parsing, so that a broken one is found too. Other tools have a plugins.toml of their own."""
    if path.name == PROJECT_FILE.name and (project.pins_relay or path.parent.name.lstrip(".") == "nemo-relay"):
        return True
    text = read_bytes(path, LOCK_LIMIT).replace(b"\0", b"")  # so that one saved as UTF-16 is reported
    return b"components" in text and bool(_KIND.search(text))
