"""Tells which Relay an interpreter or a project uses, and on what evidence. It never imports or runs Relay."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from relay_compat._errors import DetectionError
from relay_compat._releases import Release
from relay_compat._text import printable

if TYPE_CHECKING:
    from relay_compat._detect.evidence import Detection


def detect(project: str | os.PathLike[str] | None = None) -> Detection:
    """The Relay of `project` (a folder, or one lockfile or manifest); else of this interpreter or the current project.

    Doubt is an answer, not an exception. Only a `project` that can't be read raises, with `ConfigError`.
    """
    from relay_compat._detect.installed import in_this_interpreter
    from relay_compat._detect.verdict import weigh

    here = weigh(in_this_interpreter() if project is None else ())
    if here.status != "absent":
        return here

    from relay_compat._detect.project import clues_around, clues_at

    if project is None:
        return weigh([*here.evidence, *clues_around(Path())], "this interpreter or the current project")
    return weigh(clues_at(Path(project)))


def detected_release(flag: Release | None, project: Path | None = None) -> Release:
    """The release that a command works for: the one that its flag gave, else the detected one."""
    if flag is not None:
        return flag
    return release_of(detect(project))


def release_of(detection: Detection) -> Release:
    if detection.adapter:
        return detection.releases[0]
    causes = [
        ": ".join(filter(None, (finding.path, finding.message))) + (f" ({finding.hint})" if finding.hint else "")
        for finding in detection.findings
        if finding.severity == "error"
    ]
    raise DetectionError(printable("; ".join(causes)))
