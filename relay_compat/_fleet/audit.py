"""Puts one project's findings together: on its own release, and on the target."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from relay_compat._detect.evidence import Detection
from relay_compat._detect.verdict import weigh
from relay_compat._document.files import too_deep
from relay_compat._findings import Finding
from relay_compat._fleet import today
from relay_compat._fleet.ahead import on_the_target
from relay_compat._fleet.doubts import is_doubt
from relay_compat._fleet.holdings import Holdings
from relay_compat._fleet.project import Project
from relay_compat._fleet.silencing import Silencer
from relay_compat._fleet.upgrade import Upgrade, judge
from relay_compat._releases import Release


class Audit(NamedTuple):
    project: Project
    detection: Detection
    findings: list[Finding]  # today's, then those that only the target has
    upgrade: Upgrade | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "root": str(self.project.root),
            "path": self.project.folder.relative_to(self.project.root).as_posix(),
            "detection": self.detection.to_dict(),
            "findings": [finding.to_dict() for finding in self.findings],
            **({"upgrade": self.upgrade.to_dict()} if self.upgrade else {}),
        }


def audit_all(projects: Sequence[Project], target: Release | None, ignored: Collection[str]) -> Iterator[Audit]:
    """An audit of each project that uses Relay, or that has a file which might say so but can't be read."""
    pinned = [project for project in projects if project.pins_relay]
    handed_down = {path for project in pinned for path in (project.inherited, *project.documents)}
    for project in projects:
        if project.pins_relay:
            paths = [*project.documents, *filter(None, [project.inherited])]
        else:
            paths = [path for path in project.documents if path not in handed_down]
        if not (project.clues or project.sources or paths):
            continue
        try:
            found = _audit(Holdings(project, paths), target, Silencer(ignored))
        except RecursionError:  # code in which one name leads to the next without end
            faults = list(too_deep(str(project.folder)).findings)
            found = Audit(project, weigh(project.clues), faults, target and Upgrade("person", faults))
        if found:
            yield found


def _audit(held: Holdings, target: Release | None, silence: Silencer) -> Audit | None:
    if not held.uses_relay:  # so its broken files shouldn't fail a fleet's check
        warnings = silence(replace(finding, severity="warning") for finding in held.unread)
        upgrade = target and Upgrade("person", warnings)
        return Audit(held.project, held.detection, warnings, upgrade) if warnings else None
    always = [*(_weighed(finding, target) for finding in held.unread), *today.on_any_release(held)]
    now = [*today.about_the_release(held), *always, *today.on_its_release(held)]
    if target is None:
        return Audit(held.project, held.detection, silence(now), None)
    ahead = silence([*always, *on_the_target(held, target)])
    known = {(today.identity(finding), finding.severity) for finding in now}
    new = [finding for finding in ahead if (today.identity(finding), finding.severity) not in known]
    return Audit(held.project, held.detection, silence(now) + new, judge(ahead, held, target, silence))


def _weighed(unread: Finding, target: Release | None) -> Finding:
    """A template is sound in itself, so it fails nothing. A broken file stands in the way of an upgrade."""
    if is_doubt(unread):
        return replace(unread, severity="info")
    return replace(unread, severity="error") if target else unread
