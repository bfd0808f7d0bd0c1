"""Puts one project's findings together: on its own release, and on the target."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from relay_compat._detect.evidence import Detection
from relay_compat._detect.verdict import weigh
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding
from relay_compat._fleet.loading import Loading
from relay_compat._fleet.python_source import Source, read_source
from relay_compat._fleet.silencing import Silencer
from relay_compat._fleet.upgrade import Upgrade, pin_faults
from relay_compat._fleet.walk import Project
from relay_compat._releases import Release

if TYPE_CHECKING:
    from relay_compat._fleet.documents import Document

_ABOUT_THE_RELEASE = ("relay-absent", "relay-ambiguous", "relay-conflict", "relay-unsupported", "relay-patch-drift")
_ONLY_DOUBT = ("relay-absent", "relay-ambiguous")  # `detect` can't go on, but nothing need be broken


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
    handed_down = {project.inherited for project in projects if project.pins_relay}
    for project in projects:
        if project.pins_relay:
            paths = [*project.documents, *filter(None, [project.inherited])]
        else:
            paths = [path for path in project.documents if path not in handed_down]
        if (project.clues or project.sources or paths) and (found := _audit(project, paths, target, Silencer(ignored))):
            yield found


def _audit(project: Project, paths: list[str], target: Release | None, silence: Silencer) -> Audit | None:
    detection = weigh(project.clues)
    unread = [finding for finding in detection.findings if finding.code not in _ABOUT_THE_RELEASE]
    sources = _read_each(read_source, project.sources, unread)
    if not (detection.evidence or paths or any(source.uses_relay for source in sources)):
        # Nothing says that it uses Relay, so its broken files shouldn't fail a fleet's check.
        doubts = silence(replace(finding, severity="warning") for finding in unread)
        return Audit(project, detection, doubts, target and Upgrade("person", None, doubts)) if doubts else None

    documents = _documents(paths, Loading(sources, project.launchers), unread) if paths else []
    if target:  # a project isn't ready while a file of it is unchecked
        unread = [replace(finding, severity="error") for finding in unread]
    always = [*unread, *(finding for source in sources for finding in source.mixtures())]
    always += (finding for document in documents for finding in document.credentials())
    is_python = any(item.ecosystem == "python" and not item.is_gateway for item in detection.evidence)
    checked: list[Source | Document] = [*documents, *(sources if is_python else ())]
    today = [
        *_release_findings(detection, project, has_sources=bool(sources)),
        *always,
        *_on_each(detection.releases, lambda release: (each for part in checked for each in part.faults(release))),
    ]
    if target is None:
        return Audit(project, detection, silence(today), None)

    ahead = silence(
        [
            *always,
            *pin_faults(detection.evidence, target),
            *(finding for document in documents for finding in document.upgrade_faults(target)),
            *(finding for source in sources for finding in source.faults(target)),
        ]
    )
    known = {(_place(finding), finding.severity) for finding in today}
    new = [finding for finding in ahead if (_place(finding), finding.severity) not in known]
    return Audit(project, detection, silence(today) + new, Upgrade.judge(ahead, target))


def _documents(paths: list[str], loading: Loading, unread: list[Finding]) -> "list[Document]":
    from relay_compat._fleet.documents import Document

    converted = loading.through_compat(paths)
    return _read_each(lambda path: Document(path, path in converted, loading.names_project_file), paths, unread)


def _read_each(read: Callable[[str], Any], paths: list[str], unread: list[Finding]) -> list[Any]:
    results = []
    for path in paths:
        try:
            results.append(read(path))
        except ConfigError as problem:
            unread += problem.findings
    return results


def _release_findings(detection: Detection, project: Project, has_sources: bool) -> Iterator[Finding]:
    for finding in detection.findings:
        if finding.code == "relay-absent":
            if has_sources or not detection.gateway:
                message = "nothing here pins the Relay library, so its files are not checked against a release"
                yield Finding(finding.code, message, "warning", path=str(project.folder), hint="declare nemo-relay")
        elif finding.code in _ABOUT_THE_RELEASE:
            yield replace(finding, severity="warning") if finding.code in _ONLY_DOUBT else finding


def _on_each(releases: Sequence[Release], check: Callable[[Release], Iterable[Finding]]) -> Iterator[Finding]:
    """Each fault once. One that only some of the possible releases have is no more than a warning."""
    found = [{_place(finding): finding for finding in check(release)} for release in releases]
    errors = Counter(place for faults in found for place, finding in faults.items() if finding.severity == "error")
    for place, finding in {place: finding for faults in found for place, finding in faults.items()}.items():
        yield replace(finding, severity="warning") if 0 < errors[place] < len(releases) else finding


def _place(finding: Finding) -> tuple[object, ...]:
    """What makes two findings one fault, whichever release their wording names."""
    return finding.code, finding.path, finding.line, finding.field or (finding.line and finding.message)
