"""Which version of a distribution is installed, from its metadata alone. `activate` and `detect` both ask here."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Installed(NamedTuple):
    version: str
    folder: Path  # the one on the path


def package_folder(distribution: str) -> Path | None:
    """What importing the distribution's package would load."""
    spec = find_spec(_importable(distribution))
    return Path(spec.origin).parent if spec and spec.origin else None


def in_interpreter(distribution: str) -> list[Installed]:
    """Several may be on the path, so the metadata beside the package counts first."""
    package = package_folder(distribution)
    if beside := package and in_folder(package.parent, distribution):
        return beside
    from importlib.metadata import distributions  # slow to import, and needed only for an editable install

    found = {each.version: Path(str(each.locate_file(""))) for each in distributions(name=distribution)}
    return sorted(Installed(version, folder) for version, folder in found.items() if version)


def in_folder(folder: Path, distribution: str) -> list[Installed]:
    """The name of a wheel's metadata folder has the version."""
    records = folder.glob(f"{_importable(distribution)}-*.dist-info/METADATA")
    return sorted(Installed(record.parent.stem.partition("-")[2], folder) for record in records)


def _importable(distribution: str) -> str:
    return distribution.replace("-", "_")
