"""The installed release, from package metadata alone."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, Evidence, canonical

ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_USUAL_NAMES = (".venv", "venv")
_SITES = ("lib/*/site-packages", "Lib/site-packages")


def in_this_interpreter() -> Iterator[Evidence]:
    from importlib_metadata import distributions

    for package in PYTHON_PACKAGES:
        for distribution in distributions(name=package):
            yield _evidence(distribution, package, str(distribution.locate_file("")))
            break  # the first on the path is the one that is imported


def in_environments(folder: Path, subfolders: Iterable[str]) -> Iterator[Evidence]:
    """What the virtual environments in `folder` hold. Among several, one with a usual name is the project's own."""
    names = [name for name in subfolders if name in _USUAL_NAMES or _is_environment(folder / name)]
    for name in [name for name in _USUAL_NAMES if name in names][:1] or names:
        yield from in_environment(folder / name)


def in_environment(environment: Path) -> Iterator[Evidence]:
    from importlib_metadata import PathDistribution

    # A search by importlib_metadata would keep the listing of every environment of a fleet in memory.
    for record in sorted(path for site in _SITES for path in environment.glob(f"{site}/[Nn]e[Mm]o?*-info")):
        package = canonical(record.stem.partition("-")[0])
        if package in PYTHON_PACKAGES:
            yield _evidence(PathDistribution(record), package, str(environment))


def _is_environment(folder: Path) -> bool:
    return any(os.access(folder / mark, os.F_OK) for mark in ENVIRONMENT_MARKS)


def _evidence(distribution: Any, package: str, place: str) -> Evidence:
    try:
        metadata = distribution.metadata
    except (OSError, ValueError):
        metadata = None
    version = metadata.get("Version") if metadata else None
    return Evidence("installed", place, package=package).at(version, "its metadata can't be read")
