"""Tells which Relay an interpreter or a project uses, and on what evidence. It never imports or runs Relay."""

from __future__ import annotations

import os
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from relay_compat._errors import DetectionError
from relay_compat._releases import Release
from relay_compat._text import printable

if TYPE_CHECKING:
    from relay_compat._detect.evidence import Detection


def detect(project: str | os.PathLike[str] | None = None) -> Detection:
    """Tells which Relay `project` uses: a folder, or one lockfile or manifest.

    Without one, it answers for this interpreter, or else for the current project. An ambiguous or absent Relay is
    a result too. Only a `project` that can't be read raises, with `ConfigError`.
    """
    from relay_compat._detect.environments import in_this_interpreter
    from relay_compat._detect.verdict import weigh

    here = weigh(in_this_interpreter() if project is None else ())
    if here.status != "absent":
        return here

    from relay_compat._detect.project import clues_at, project_around

    if project is None:
        clues = clues_at(project_around(Path())) or clues_at(Path())
        return weigh([*here.evidence, *clues], "this interpreter or the current project")
    return weigh(clues_at(Path(project)))


def detected_release(flag: Release | None, project: Path | None = None) -> Release:
    """Gives the release that a command works for: the one that its flag gave, else the detected one."""
    if flag is not None:
        return flag
    return release_of(detect(project))


def release_of(detection: Detection) -> Release:
    """Gives the one release that was detected, or raises a `DetectionError` that says why there is none."""
    if detection.adapter:
        return detection.releases[0]
    causes = [
        ": ".join(filter(None, (finding.path, finding.message))) + (f" ({finding.hint})" if finding.hint else "")
        for finding in detection.findings
        if finding.severity == "error"
    ]
    raise DetectionError(printable("; ".join(causes)))


class OwnReleases:
    """Tells which release a file is meant for. It reads each project once, however many of its files are named."""

    def __init__(self) -> None:
        from relay_compat._detect.project import clues_around, clues_of_folder

        self._clues_around = partial(clues_around, clues_of=cache(clues_of_folder))
        self._of_folder = cache(self._detect)

    def of(self, file: str) -> Release:
        """Gives the release of the file's project or, if that says nothing of Relay, the one that `detect` finds."""
        return self._of_folder(Path(file).parent)

    def _detect(self, folder: Path) -> Release:
        from relay_compat._detect.evidence import Evidence
        from relay_compat._detect.verdict import weigh

        clues = self._clues_around(folder)
        detection = weigh(clues)
        is_silent = all(clue.is_gateway if isinstance(clue, Evidence) else clue.severity != "error" for clue in clues)
        # The interpreter may be the current project's environment, but says nothing about another project.
        if is_silent or (detection.status == "ambiguous" and self._is_in_current_project(folder)):
            return detected_release(None)
        return release_of(detection)

    def _is_in_current_project(self, folder: Path) -> bool:
        return self._clues_around(Path.cwd()) == self._clues_around(folder.resolve())
