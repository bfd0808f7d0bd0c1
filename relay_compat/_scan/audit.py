"""One project's findings: on the release that it has, and on the target."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from relay_compat._detect.evidence import Detection
from relay_compat._findings import Finding, error, warning
from relay_compat._releases import Release
from relay_compat._scan.advice import Upgrade, plan_upgrade
from relay_compat._scan.contents import ABOUT_THE_RELEASE, ProjectContents, not_followed
from relay_compat._scan.dependents import Dependent
from relay_compat._scan.findings import UNCHECKED, Silencer, is_unchecked
from relay_compat._scan.projects import Project
from relay_compat._scan.python.codebase import EntangledError
from relay_compat._scan.upgrade import on_the_target, unserved_dependents
from relay_compat._scan.usage.checking import Checker, mixed_api, skipped_telemetry, unexported_emitter

_NOT_FATAL = ("relay-absent", "relay-ambiguous")  # `detect` can't go on, but nothing need be broken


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
        if not (project.clues or project.sources or paths or project.other_files or project.other_code):
            continue
        try:
            found = _audit(ProjectContents(project, paths), target, Silencer(ignored))
        except (EntangledError, RecursionError) as problem:
            unfollowed = not_followed(problem, str(project.folder))
            found = _audit(ProjectContents(project, paths, unfollowed), target, Silencer(ignored))
        if found:
            yield found


def _audit(contents: ProjectContents, target: Release | None, silence: Silencer) -> Audit | None:
    if not contents.uses_relay:  # so its broken files shouldn't fail a fleet's check
        warnings = silence(replace(finding, severity="warning") for finding in contents.unread)
        upgrade = target and Upgrade("person", warnings)
        return Audit(contents.project, contents.detection, warnings, upgrade) if warnings else None
    always = [*(_weighed(finding, target) for finding in contents.unread), *_on_any_release(contents)]
    now = [*_about_the_release(contents), *always, *_with_doubts(_on_its_release, contents, silence)]
    if target is None:
        return Audit(contents.project, contents.detection, silence(now), None)
    on_target = silence([*always, *_with_doubts(partial(on_the_target, target=target), contents, silence)])
    known = {(_identity(finding), finding.severity) for finding in now}
    new = [finding for finding in on_target if (_identity(finding), finding.severity) not in known]
    upgrade, refusals = plan_upgrade(on_target, contents, target, silence)
    return Audit(contents.project, contents.detection, silence([*now, *new, *refusals]), upgrade)


def _with_doubts(
    find: Callable[[ProjectContents], Iterable[Finding]], contents: ProjectContents, silence: Silencer
) -> list[Finding]:
    """Adds the starts of relay-compat that may not reach the program, if it would fare worse without them."""
    found = list(find(contents))
    if surely := contents.startup.surely:
        further = silence(set(find(contents.started_as(surely))).difference(found))
        if any(each.severity == "error" or is_unchecked(each) for each in further):
            found += contents.startup.doubts
    return found


def _weighed(unread: Finding, target: Release | None) -> Finding:
    """A template is sound in itself, so it fails nothing. A broken file stands in the way of an upgrade."""
    if is_unchecked(unread):
        return replace(unread, severity="info")
    return replace(unread, severity="error") if target else unread


def _on_any_release(contents: ProjectContents) -> list[Finding]:
    found = [] if contents.startup.written_for.is_used else list(mixed_api(contents.program))
    found += contents.startup.findings
    return found + [finding for document in contents.documents for finding in document.credentials()]


def _on_its_release(contents: ProjectContents) -> Iterator[Finding]:
    yield from _once_each([_faults(contents, release) for release in contents.detection.releases])
    if contents.gateway and [contents.gateway.line] != [release.line for release in contents.detection.releases]:
        yield from (
            fault
            for document in contents.documents
            for fault in document.gateway_faults(contents.gateway, contents.startup)
        )
    yield from _unexported_events(contents)


def _about_the_release(contents: ProjectContents) -> Iterator[Finding]:
    for finding in contents.detection.findings:
        if finding.code == "relay-absent":
            if contents.program.modules or not contents.detection.gateway:
                message = "nothing here pins the Relay library, so its files are not checked against a release"
                yield warning(finding.code, message, path=str(contents.project.folder), hint="declare nemo-relay")
        elif finding.code in ABOUT_THE_RELEASE:
            yield replace(finding, severity="warning") if finding.code in _NOT_FATAL else finding


def _faults(contents: ProjectContents, release: Release) -> Iterator[Finding]:
    for document in contents.documents:
        yield from document.faults(release, contents.startup)
    if contents.has_python_release:
        said = contents.startup.written_for
        # An installer respects the dependencies' ranges, so a lock alone can't break them.
        if any(item.kind == "installed" or item.overrides for item in contents.detection.evidence):
            yield from (_excluded(each, release) for each in unserved_dependents(contents, release, said))
        checker = Checker(contents.program, release, contents.lines_on(release, said, by_locks=True))
        yield from (each for each in checker.findings([release], bool(contents.documents)) if each.code != UNCHECKED)
        yield from (replace(finding, severity="warning") for finding in skipped_telemetry(checker))


def _excluded(dependent: Dependent, release: Release) -> Finding:
    message = f"{dependent.requirement}, but the project has {release}, and nothing adapts one to the other"
    hint = "install a release that it allows"
    if line := dependent.line_to_give(release):
        hint += f', or install relay-compat and set RELAY_COMPAT_RUN="--written-for {line}"'
    return error("dependency-excludes-relay", message, path=dependent.path, hint=hint)


def _unexported_events(contents: ProjectContents) -> Iterator[Finding]:
    emitter = unexported_emitter(contents.program)
    if emitter is None or contents.startup.is_launched or contents.dependents:
        return
    message = "emits events, but nothing in the project exports them"
    if contents.documents:
        message += ": Relay reads no document until it is started"
    path, line = contents.program.code.place(emitter)
    hint = "call relay_compat.activate, or start it with `relay-compat run`; a library can ignore this code"
    yield warning("no-exporter", message, path=path, line=line, hint=hint)


def _once_each(by_release: Sequence[Iterable[Finding]]) -> Iterator[Finding]:
    """One that only some of the possible releases have is no more than a warning."""
    found = [{_identity(finding): finding for finding in faults} for faults in by_release]
    errors = Counter(key for faults in found for key, finding in faults.items() if finding.severity == "error")
    for key, finding in {key: finding for faults in found for key, finding in faults.items()}.items():
        yield replace(finding, severity="warning") if 0 < errors[key] < len(found) else finding


def _identity(finding: Finding) -> tuple[object, ...]:
    """What makes two findings one fault, whichever release their wording names."""
    return finding.code, finding.path, finding.line, finding.field or (finding.line and finding.message)
