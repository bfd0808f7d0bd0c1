"""Finds the Relay that is installed in this interpreter or in a virtual environment, from package metadata alone."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from relay_compat import _installed
from relay_compat._detect.evidence import PYTHON_PACKAGES, Evidence

ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_USUAL_NAMES = (".venv", "venv")
_SITES = ("lib/*/site-packages", "Lib/site-packages")


def in_this_interpreter() -> Iterator[Evidence]:
    for package in PYTHON_PACKAGES:
        for version, folder in _installed.in_interpreter(package):
            yield Evidence("installed", str(folder), package=package).at(version)


def in_environments(folder: Path, subfolders: Iterable[str]) -> Iterator[Evidence]:
    """Reads the virtual environments in `folder`. Among several, one with a usual name is the project's own."""
    names = [name for name in subfolders if name in _USUAL_NAMES or _is_environment(folder / name)]
    for name in [name for name in _USUAL_NAMES if name in names][:1] or names:
        yield from in_environment(folder / name)


def in_environment(environment: Path) -> Iterator[Evidence]:
    sites = site_folders(environment)
    for package in PYTHON_PACKAGES:
        for version, _ in _installed.versions_in(sites, package):
            yield Evidence("installed", str(environment), package=package).at(version)


def site_folders(environment: Path) -> list[Path]:
    return [site for pattern in _SITES for site in environment.glob(pattern)]


def _is_environment(folder: Path) -> bool:
    return any(os.access(folder / mark, os.F_OK) for mark in ENVIRONMENT_MARKS)
