"""The release that a file is meant for, when no flag names one."""

from functools import cache
from pathlib import Path

from relay_compat._detect import detected_release, release_of
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.project import clues_around, clues_of_folder
from relay_compat._detect.verdict import weigh
from relay_compat._releases import Release


class OwnReleases:
    """For one command, in which each project is read once, however many of its files are named."""

    def __init__(self) -> None:
        self._clues_of = cache(clues_of_folder)
        self._of_folder = cache(self._detect)

    def of(self, file: str) -> Release:
        """Its own project's. Only if that says nothing of Relay do this interpreter and the current project count."""
        return self._of_folder(Path(file).parent)

    def _detect(self, folder: Path) -> Release:
        clues = clues_around(folder, self._clues_of)
        detection = weigh(clues)
        is_silent = all(clue.is_gateway if isinstance(clue, Evidence) else clue.severity != "error" for clue in clues)
        if is_silent or (detection.status == "ambiguous" and self._is_current(folder)):
            return detected_release(None)
        return release_of(detection)

    def _is_current(self, folder: Path) -> bool:
        """The interpreter may be the current project's environment, but says nothing about another project."""
        here, there = (clues_around(each.resolve(), self._clues_of) for each in (Path(), folder))
        return here == there
