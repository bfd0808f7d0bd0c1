"""Finds the projects under a folder, and the files of each that bear on Relay."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from relay_compat._detect.evidence import Clue, Evidence
from relay_compat._detect.manifests import script_header
from relay_compat._detect.mentions import may_name_relay
from relay_compat._detect.parsing import LOCK_LIMIT
from relay_compat._detect.project import SIDE_FOLDERS, Listing, clues_in, is_pin_file, list_folder
from relay_compat._errors import UnreadableError
from relay_compat._files import is_yaml, may_hold_document, read_bytes
from relay_compat._findings import Finding
from relay_compat._scan.findings import unchecked

PROJECT_FILE = Path(".nemo-relay", "plugins.toml")
_LAUNCHER = re.compile(r".*\.(sh|env|service)|\.env.*|Procfile|Makefile|[Jj]ustfile")
_LOCK = re.compile(r"(.*[-.])?(py)?lock(\..*)?")
_MAY_BE_DOCUMENT = re.compile(r".*\.toml|.*(plugin|relay|observability|telemetry).*\.json", re.I)
_KIND = re.compile(
    rb"""^(?![ \t]*+#).*kind["']?\s*+[=:]\s*+["'] ?observab[\w. ]{0,9}["']""", re.I | re.M
)  # or mistyped
_NODE = "Node code", rb"""["'`](@[\w-]+/)?nemo-relay-(node|wasm)[\w/.-]*["'`]"""
_PYTHON = rb"(import|from) nemo_relay\b"
_OTHER_CODE = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), _NODE),
    ".rs": ("Rust code", rb"nemo_relay\w*(::|\s+as\b|;)"),
    ".go": ("Go code", rb'(?i)"(?=[\w./-]*+")[\w./-]*nemo[-_]relay'),
    ".ipynb": ("a notebook", _PYTHON),
    **dict.fromkeys(("", ".pyw", ".pyx"), ("Python with no .py suffix", _PYTHON)),
}
_COMMENT_STARTS = (b"//", b"#", b"*", b"/*")


@dataclass(slots=True)
class Project:
    """A folder with an environment of its own, and its files that bear on Relay."""

    root: Path
    folder: Path  # or the file, for a script that names its own dependencies
    clues: list[Clue] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # Python files that name Relay or relay-compat
    python_files: list[str] = field(default_factory=list)  # all of them
    other_code: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    launchers: list[str] = field(default_factory=list)  # files that may say how it is started
    other_files: list[str] = field(default_factory=list)  # in which a mention of Relay counts
    inherited: str | None = None  # the project file that Relay finds in a folder above

    @property
    def pins_relay(self) -> bool:
        return any(isinstance(clue, Evidence) for clue in self.clues)


def sort_files(listing: Listing, project: Project) -> Iterator[Project]:
    """Adds a folder's files to the project's lists, and yields each script that is a project of its own."""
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
    project.other_files.append(path)
    return None


def _sort_other_file(name: str, path: str, project: Project) -> None:
    if may_name_relay(name):
        project.other_files.append(path)
    if is_pin_file(name) or _LAUNCHER.fullmatch(name) or is_yaml(name):
        if not _LOCK.fullmatch(name):
            project.launchers.append(path)
            if is_yaml(name) and may_hold_document(read_bytes(path, LOCK_LIMIT)):
                project.documents.append(path)
    elif _MAY_BE_DOCUMENT.fullmatch(name):
        if _is_document(Path(path), project):
            project.documents.append(path)
    elif _is_other_code(name):
        project.other_code.append(path)


def names_relay(source: bytes) -> bool:
    return b"nemo_relay" in source or b"relay_compat" in source


def _is_document(path: Path, project: Project) -> bool:
    """Whether it is a document, told without parsing so that a broken one is found too."""
    if path.name == PROJECT_FILE.name and (project.pins_relay or path.parent.name.lstrip(".") == "nemo-relay"):
        return True
    text = read_bytes(path, LOCK_LIMIT).replace(b"\0", b"")  # so that one saved as UTF-16 is reported
    return b"components" in text and bool(_KIND.search(text))


def find_projects(roots: Sequence[Path], excluded: Sequence[str] = ()) -> Iterator[Project]:
    """Yields every project as it is met. Its lists of files are complete only once the walk has ended."""
    for root in roots:
        list_folder(root)  # a root that can't be read is bad usage, not a finding
    walked: set[str] = set()
    real = {root: root.resolve() for root in roots}
    all_real = set(real.values())
    # Outer roots first, or a project would lose the files of a root that lies inside it.
    for root in sorted(roots, key=lambda root: len(all_real.intersection(real[root].parents))):
        yield from _walk(root, excluded, walked)


def _walk(root: Path, excluded: Sequence[str], walked: set[str]) -> Iterator[Project]:
    stack: list[tuple[Path, str, Project | None, str | None]] = [(root, os.path.realpath(root), None, None)]
    while stack:
        folder, real, owner, inherited = stack.pop()
        if real in walked:
            continue
        walked.add(real)
        try:
            listing = list_folder(folder)
        except UnreadableError as problem:
            if owner and owner.pins_relay:
                owner.clues += problem.findings
            else:
                yield Project(root, folder, [*problem.findings])
            continue
        if listing.is_environment and not any(map(is_pin_file, listing.files)):
            continue
        for names in (listing.files, listing.subfolders) if excluded else ():
            names[:] = [name for name in names if _is_wanted((folder / name).relative_to(root), excluded)]
        project = _project_of(listing, root, owner)
        has_own = PROJECT_FILE.parent.name in listing.subfolders and os.access(folder / PROJECT_FILE, os.F_OK)
        if project is not owner:
            project.inherited = None if has_own else inherited
            yield project
        inherited = str(folder / PROJECT_FILE) if has_own else inherited
        for script in sort_files(listing, project):
            script.inherited = inherited
            yield script
        stack += ((*subfolder, project, inherited) for subfolder in _subfolders(listing, real, is_root=owner is None))


def _is_wanted(path: Path, excluded: Sequence[str]) -> bool:
    return not any(fnmatchcase(name, glob) for name in (path.name, path.as_posix()) for glob in excluded)


def _project_of(listing: Listing, root: Path, owner: Project | None) -> Project:
    if owner and "__init__.py" in listing.files and [*filter(is_pin_file, listing.files)] == ["setup.py"]:
        return owner  # a package with a module of that name
    if owner is None or listing.is_project:
        return Project(root, listing.folder, clues_in(listing))
    is_side_folder = listing.folder.name in SIDE_FOLDERS and listing.folder.parent == owner.folder
    if is_side_folder or not (".venv" in listing.subfolders or any(map(is_pin_file, listing.files))):
        return owner
    project = Project(root, listing.folder, clues_in(listing))
    if owner.pins_relay and not project.pins_relay:  # such as docs/ or tests/ with requirements of their own
        owner.clues += project.clues
        return owner
    return project


def _subfolders(listing: Listing, real: str, is_root: bool) -> Iterator[tuple[Path, str]]:
    """Yields each subfolder to walk, with its real path.

    A link is followed only from a root, which may be a folder of links to checkouts.
    """
    for name in reversed(listing.own_subfolders):
        subfolder = listing.folder / name
        if not os.path.islink(subfolder):  # noqa: PTH114 - pathlib's raises where it may not look
            yield subfolder, os.path.join(real, name)  # noqa: PTH118 - thousands of these are kept
        elif is_root:
            target = subfolder.resolve()
            if not target.is_relative_to(real) and not Path(real).is_relative_to(target):
                yield subfolder, str(target)


def _is_other_code(name: str) -> bool:
    return name[name.rfind(".") :] in _OTHER_CODE or "." not in name


def unread_code(paths: Iterable[str]) -> Iterator[Finding]:
    """Names the code that uses Relay and that the scan doesn't read: other languages, notebooks, and odd suffixes."""
    for path in paths:
        kind, pattern = _OTHER_CODE[PurePath(path).suffix]
        try:
            data = read_bytes(path, LOCK_LIMIT)
        except UnreadableError as problem:
            if PurePath(path).suffix:
                yield unchecked(f"may use Relay: it {problem.findings[0].message}", path)
            continue
        is_program = bool(PurePath(path).suffix) or data.startswith(b"#!")
        if is_program and b"elay" in data and (line := _first_line_with(pattern, data)):
            yield unchecked(f"uses Relay from {kind}, which the scan doesn't read", path, line)


def _first_line_with(pattern: bytes, data: bytes) -> int | None:
    lines = enumerate(data.split(b"\n"), 1)
    found = (
        number for number, line in lines if re.search(pattern, line) and not line.lstrip().startswith(_COMMENT_STARTS)
    )
    return next(found, None)
