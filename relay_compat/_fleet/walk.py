"""Finds the projects under a folder, and the files of each that bear on Relay."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from relay_compat._detect.project import SIDE_FOLDERS, Listing, clues_in, is_pin_file, list_folder
from relay_compat._errors import UnreadableError
from relay_compat._fleet.project import PROJECT_FILE, Project, sort_files

_NOT_OURS = re.compile(
    r"node_modules|_?vendor(ed)?|(third|3rd)[-_]?party|(site|dist)-packages|__py(cache|packages)__"
    r"|\.(git|hg|svn|tox|nox|eggs|pixi|direnv|yarn|next|terraform|(\w+_)?cache)|\.?venv"
)
_BUILD_OUTPUT = ("build", "dist", "target")  # only beside a manifest: elsewhere they may be a repository's name


def find_projects(roots: Sequence[Path], excluded: Sequence[str] = ()) -> Iterator[Project]:
    """Every project, as it is met. Its lists of files are complete only once the walk has ended."""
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
    """Each with its real path. A link is followed only from a root, which may be a folder of links to checkouts."""
    for name in reversed(listing.subfolders):
        subfolder = listing.folder / name
        if _NOT_OURS.fullmatch(name) or (name in _BUILD_OUTPUT and listing.is_project):
            continue
        if not os.path.islink(subfolder):  # noqa: PTH114 - pathlib's raises where it may not look
            yield subfolder, os.path.join(real, name)  # noqa: PTH118 - thousands of these are kept
        elif is_root:
            target = subfolder.resolve()
            if not target.is_relative_to(real) and not Path(real).is_relative_to(target):
                yield subfolder, str(target)
