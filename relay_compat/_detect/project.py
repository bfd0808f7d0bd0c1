"""Tells which of a project's files can pin Relay, and collects everything that they say.

`written_for("auto")` loads this as a program starts, so `dockerfiles` and `mentions` are imported only where needed.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from relay_compat._detect import locks, manifests, node, requirements, rust, workspaces
from relay_compat._detect.environments import ENVIRONMENT_MARKS, in_environment, in_environments
from relay_compat._detect.evidence import Clue, Evidence
from relay_compat._detect.manifests import script
from relay_compat._detect.requirements import environment_yml, requirements_file
from relay_compat._detect.verdict import with_overrides_applied
from relay_compat._errors import UnreadableError
from relay_compat._findings import error

Reader = Callable[[Path], Iterable[Clue]]


def _dockerfile(path: Path) -> Iterable[Clue]:
    from relay_compat._detect.dockerfiles import dockerfile

    return dockerfile(path)


# One of these makes its folder a project.
_PROJECT_FILES: dict[str, Reader] = {
    r"(uv|poetry|pdm)\.lock": locks.toml_lock,
    r"pylock(\.[^.]+)?\.toml": partial(locks.toml_lock, array="packages"),
    r"Pipfile\.lock": locks.pipfile_lock,
    r"Cargo\.lock": partial(locks.toml_lock, ecosystem="rust"),
    **{re.escape(name): reader for name, reader in workspaces.NODE_LOCKS.items()},
    r"pnpm-workspace\.yaml": node.pnpm_workspace,
    r"pyproject\.toml": manifests.pyproject,
    r"Pipfile": manifests.pipfile,
    r"setup\.cfg": requirements.setup_cfg,
    r"setup\.py": requirements.setup_py,
    r"Cargo\.toml": rust.cargo_toml,
    r"package\.json": node.package_json,
}
# These also stand in folders that are only a part of one.
_LOOSE_FILES: dict[str, Reader] = {
    r"(.*[-_.])?(requirements|constraints)([-_.].*)?\.(txt|in|lock)": requirements_file,
    r"(.*[-_.])?overrides?\.txt": requirements.overrides_file,
    r"uv\.toml": manifests.uv_toml,
    r"((.*[-_.])?(environment|conda)([-_.].*)?|env)\.ya?ml": environment_yml,
    r"(?i:(?!.*\.(dockerignore|md|py)$)(.*\.)?(docker|container)file([-_.].*)?)": _dockerfile,
}
_READERS = [(re.compile(pattern), reader) for pattern, reader in (_PROJECT_FILES | _LOOSE_FILES).items()]
is_project_file = re.compile("|".join(_PROJECT_FILES)).fullmatch
is_pin_file = re.compile("|".join(_PROJECT_FILES | _LOOSE_FILES)).fullmatch

SIDE_FOLDERS = ("requirements", "constraints", "docker")  # their pins are those of the folder above
# A manifest with none of these locks beside it may be a workspace's member.
_WORKSPACES = {
    "pyproject.toml": ({"uv.lock"}, workspaces.uv_member),
    "Cargo.toml": ({"Cargo.lock"}, workspaces.cargo_member),
    "package.json": ({*workspaces.NODE_LOCKS}, workspaces.node_member),
}
_NOT_OWN = re.compile(
    r"node_modules|_?vendor(ed)?|(third|3rd)[-_]?party|(site|dist)-packages|__py(cache|packages)__"
    r"|\.(git|hg|svn|tox|nox|eggs|pixi|direnv|yarn|next|terraform|(\w+_)?cache)|\.?venv"
)
_BUILD_OUTPUT = ("build", "dist", "target")  # only beside a manifest: elsewhere they may be a repository's name
_MOST_CLUES = 200
_MOST_FOLDERS = 200  # that are searched for a mention of Relay


class Listing(NamedTuple):
    """The names in one folder."""

    folder: Path
    files: list[str]
    subfolders: list[str]

    @property
    def is_project(self) -> bool:
        return ".git" in self.subfolders or ".git" in self.files or any(map(is_project_file, self.files))

    @property
    def is_environment(self) -> bool:
        return any(mark in self.files or mark in self.subfolders for mark in ENVIRONMENT_MARKS)

    @property
    def own_subfolders(self) -> list[str]:
        """Those that hold no vendored code, cache or build output."""
        return [
            name
            for name in self.subfolders
            if not _NOT_OWN.fullmatch(name) and not (name in _BUILD_OUTPUT and self.is_project)
        ]


def list_folder(folder: Path) -> Listing:
    listing = Listing(folder, [], [])
    try:
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                # Unlike the entry's own test, this one doesn't raise for a link that loops.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                (listing.subfolders if is_folder else listing.files).append(entry.name)
    except (OSError, ValueError) as problem:
        cause = getattr(problem, "strerror", None) or str(problem)
        raise UnreadableError([error("unreadable-file", cause.lower(), path=str(folder))]) from None
    return listing


def clues_at(path: Path) -> Iterable[Clue]:
    """Collects what a project's folder, a virtual environment or one file says."""
    from relay_compat._detect.mentions import with_mentions

    if os.path.isfile(path):
        if reader := _reader(path) or (script if path.suffix in (".py", "") else None):
            return with_mentions(with_overrides_applied(_read(reader, path)), [str(path)])
        message = "is not a lockfile, manifest, requirements file, Dockerfile or script"
        raise UnreadableError([error("unreadable-file", message, path=str(path), hint="pass the project's folder")])
    listing = list_folder(path)
    return with_mentions(_with_scripts(listing), _files_that_may_name_relay(listing), counts_imports=True)


def clues_of_folder(folder: Path) -> list[Clue] | None:
    """Collects what a folder says, or gives None if it is only a part of a project."""
    try:
        listing = list_folder(folder)
    except UnreadableError:
        return []
    clues = _with_scripts(listing)
    return clues if clues or listing.is_project else None


def clues_around(folder: Path, clues_of: Callable[[Path], list[Clue] | None] = clues_of_folder) -> list[Clue]:
    """Collects what the project that `folder` lies in says."""
    said = map(clues_of, (folder, *workspaces.folders_above(folder)))
    return next((clues for clues in said if clues is not None), [])


def project_around(folder: Path) -> Path:
    """Gives the folder of the project that `folder` lies in, or else itself."""
    folders = (folder, *workspaces.folders_above(folder))
    return next((each for each in folders if os.access(each, os.R_OK) and clues_of_folder(each) is not None), folder)


def python_files(project: Path) -> Iterator[str]:
    with suppress(UnreadableError):
        yield from (path for path in _files_that_may_name_relay(list_folder(project)) if path.endswith(".py"))


def clues_in(listing: Listing) -> list[Clue]:
    """Collects what a folder's environments and pin files say."""
    folder = listing.folder
    clues: list[Clue] = []
    clues += in_environment(folder) if listing.is_environment else in_environments(folder, listing.subfolders)
    paths = [folder / name for name in listing.files if is_pin_file(name)]
    for name in filter(listing.subfolders.__contains__, SIDE_FOLDERS):
        with noting_faults(clues):
            side = list_folder(folder / name)
            paths += () if side.is_project else (side.folder / file for file in side.files)
    for path in paths:
        with noting_faults(clues):
            said = _read(reader, path) if (reader := _reader(path)) else []
            clues += said
            own_locks, from_workspace = _WORKSPACES.get(path.name, (set(), None))
            if from_workspace and own_locks.isdisjoint(listing.files):
                clues += from_workspace(path, any(isinstance(clue, Evidence) for clue in said))
    return with_overrides_applied(clues)


def _with_scripts(listing: Listing) -> list[Clue]:
    """Adds the headers of the folder's scripts, if nothing else names Relay. Each has an environment of its own."""
    clues = clues_in(listing)
    if not any(isinstance(clue, Evidence) for clue in clues):
        for name in filter(lambda name: name.endswith(".py"), listing.files):
            with suppress(UnreadableError):
                clues += _read(script, listing.folder / name)
    return clues


def _files_that_may_name_relay(top: Listing) -> Iterator[str]:
    """Yields them from the nearest folders, and leaves out the projects and environments inside this one."""
    from relay_compat._detect.mentions import may_name_relay

    listings = [] if top.is_environment and not top.is_project else [top]
    for listing in listings:
        yield from (str(listing.folder / name) for name in listing.files if may_name_relay(name))
        for name in listing.own_subfolders[: max(0, _MOST_FOLDERS - len(listings))]:
            with suppress(UnreadableError):
                inner = list_folder(listing.folder / name)
                if not (inner.is_project or inner.is_environment or inner.folder.is_symlink()):
                    listings.append(inner)


@contextmanager
def noting_faults(clues: list[Clue]) -> Iterator[None]:
    """Adds the findings of a file that can't be read to `clues`, and goes on."""
    try:
        yield
    except UnreadableError as problem:
        clues += problem.findings


def _reader(path: Path) -> Reader | None:
    names = (path.name, f"{path.parent.name}-{path.name}")  # requirements/base.txt is a requirements-base.txt
    tried = names if path.parent.name in SIDE_FOLDERS else names[:1]
    return next((reader for name in tried for pattern, reader in _READERS if pattern.fullmatch(name)), None)


def _read(reader: Reader, path: Path) -> list[Clue]:
    clues = list(islice(reader(path), _MOST_CLUES + 1))
    if len(clues) > _MOST_CLUES:
        message = f"holds more than {_MOST_CLUES} pins of Relay or unreadable includes"
        raise UnreadableError([error("input-too-large", message, path=str(path))])
    return clues
