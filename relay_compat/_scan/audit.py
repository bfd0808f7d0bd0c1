"""Puts one project's findings together: on its own release, and on the target."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from relay_compat._detect.evidence import Detection, Evidence
from relay_compat._detect.ranges import parse_version
from relay_compat._detect.verdict import claims_of, weigh
from relay_compat._files import too_deep
from relay_compat._findings import Finding, error, warning
from relay_compat._releases import LINES, Release, known_releases, resolve
from relay_compat._scan.contents import ABOUT_THE_RELEASE, OURSELVES, Holdings
from relay_compat._scan.findings import UNCHECKED, Silencer, doubt, is_doubt
from relay_compat._scan.loading import Loading
from relay_compat._scan.projects import Project, unread_code
from relay_compat._scan.usage.judging import Judge, mixtures, refusals, skipped_telemetry, unheard_emitter
from relay_compat._scan.usage.starts import WrittenFor

# What is wrong with a project on the release that it has.


_NOT_FATAL = ("relay-absent", "relay-ambiguous")  # `detect` can't go on, but nothing need be broken


def on_any_release(held: Holdings) -> list[Finding]:
    found = [] if held.loading.written_for.is_used else list(mixtures(held.program))
    return found + [finding for document in held.documents for finding in document.credentials()]


def on_its_release(held: Holdings) -> Iterator[Finding]:
    yield from _once_each([_faults(held, release) for release in held.detection.releases])
    if held.gateway and [held.gateway.line] != [release.line for release in held.detection.releases]:
        yield from (
            fault for document in held.documents for fault in document.gateway_faults(held.gateway, held.loading)
        )
    yield from _unheard(held)


def about_the_release(held: Holdings) -> Iterator[Finding]:
    for finding in held.detection.findings:
        if finding.code == "relay-absent":
            if held.program.modules or not held.detection.gateway:
                message = "nothing here pins the Relay library, so its files are not checked against a release"
                yield warning(finding.code, message, path=str(held.project.folder), hint="declare nemo-relay")
        elif finding.code in ABOUT_THE_RELEASE:
            yield replace(finding, severity="warning") if finding.code in _NOT_FATAL else finding


def _faults(held: Holdings, release: Release) -> Iterator[Finding]:
    for document in held.documents:
        yield from document.faults(release, held.loading)
    if held.has_python_release:
        judge = Judge(held.program, release, held.loading.written_for)
        yield from (each for each in judge.findings([release], bool(held.documents)) if each.code != UNCHECKED)
        yield from (replace(finding, severity="warning") for finding in skipped_telemetry(judge))


def _unheard(held: Holdings) -> Iterator[Finding]:
    emitter = unheard_emitter(held.program)
    if emitter is None or held.loading.is_launched or any(each.name != OURSELVES for each in held.dependents):
        return
    message = "emits events, but nothing in the project exports them"
    if held.documents:
        message += ": Relay reads no document until it is started"
    path, line = held.program.code.place(emitter)
    hint = "call relay_compat.activate, or start it with `relay-compat run`; a library can ignore this code"
    yield warning("no-exporter", message, path=path, line=line, hint=hint)


def _once_each(by_release: Sequence[Iterable[Finding]]) -> Iterator[Finding]:
    """One that only some of the possible releases have is no more than a warning."""
    found = [{identity(finding): finding for finding in faults} for faults in by_release]
    errors = Counter(key for faults in found for key, finding in faults.items() if finding.severity == "error")
    for key, finding in {key: finding for faults in found for key, finding in faults.items()}.items():
        yield replace(finding, severity="warning") if 0 < errors[key] < len(found) else finding


def identity(finding: Finding) -> tuple[object, ...]:
    """What makes two findings one fault, whichever release their wording names."""
    return finding.code, finding.path, finding.line, finding.field or (finding.line and finding.message)


# What a project would meet on the target release, and what the scan can't tell of that.


def on_the_target(held: Holdings, target: Release) -> Iterator[Finding]:
    yield from _pin_faults(held.detection.evidence, target)
    yield from _dependents_faults(held, target)
    yield from of_the_program(held, target, held.loading)
    for program in held.dependents_code.values():
        yield from (doubt(each.message, str(each.path), each.line) for each in program.unread)
    yield from unread_code(held.project.other_code)


def of_the_program(held: Holdings, target: Release, loading: Loading) -> Iterator[Finding]:
    """The part that depends on how it is started: its documents, and its own and its dependencies' Python."""
    for document in held.documents:
        yield from document.upgrade_faults(target, loading, held.gateway)
    so_far = held.detection.releases or known_releases()
    judge = Judge(held.program, target, loading.written_for)
    yield from judge.findings(so_far, bool(held.documents))
    yield from refusals(judge)
    yield from skipped_telemetry(judge)
    for name, program in held.dependents_code.items():
        judge = Judge(program, target, loading.written_for)
        for found in (*judge.findings(so_far, bool(held.documents)), *refusals(judge), *skipped_telemetry(judge)):
            # There is no telling which parts of a dependency the project runs.
            message = f"in {name}: {found.message}" + ("" if is_doubt(found) else ", if the project runs this")
            yield doubt(message, str(found.path), found.line)


def _pin_faults(evidence: Sequence[Evidence], target: Release) -> Iterator[Finding]:
    """The pins that a person must change. Locks, compiled requirements too, follow when they are made again."""
    paths = {item.path for item in evidence}
    written = [
        item
        for item in evidence
        if not (item.is_resolved or item.is_gateway)
        and not (item.path.endswith(".txt") and str(Path(item.path).with_suffix(".in")) in paths)
    ]
    for item in written:
        if item.source:
            message = f"{item.package} has {item.says}, so it may not follow to Relay {target}"
            yield error("pin-excludes-target", message, path=item.path, line=item.line, hint="pin a release")
    wanted = parse_version(target.version)
    for claim in claims_of(written, wanted):
        if wanted not in claim.versions:
            item = claim.evidence[0]
            message = f"{item.package} {claim.says} excludes Relay {target}"
            yield error("pin-excludes-target", message, path=item.path, line=item.line, hint="change the pin")


def _dependents_faults(held: Holdings, target: Release) -> Iterator[Finding]:
    is_overridden = any(item.overrides for item in held.detection.evidence)
    for each in held.dependents:
        if each.excludes(target) and not is_overridden:
            message = f"{each} requires nemo-relay {' or '.join(each.ranges)}, which excludes Relay {target}"
            yield error("dependency-excludes-target", message, path=each.path, hint=f"upgrade {each.name}")
        if each.files is None and each.name != OURSELVES:
            message = f"{each} requires Relay, and its code isn't here to be read"
            yield doubt(message, each.path, hint="install the project into a .venv, and scan again")


# A project's verdict for a target release, and the commands that lead on from it.


Verdict = Literal["ready", "migrate", "unchecked", "person"]
VERDICTS: dict[Verdict, str] = {
    "ready": "ready",
    "migrate": "fixed by migrate",
    "unchecked": "unchecked",
    "person": "needs a person",
}
Silence = Callable[[Iterable[Finding]], list[Finding]]


class Upgrade(NamedTuple):
    verdict: Verdict
    blockers: list[Finding]  # what is left for a person
    migrate: str | None = None  # rewrites the documents that need only that
    verify: str | None = None  # settles what is unchecked
    alternative: str | None = None  # runs the program on the target as it is

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "command": self.migrate or self.verify,
            "blockers": [finding.to_dict() for finding in self.blockers],
            "verify": self.verify,
            "alternative": self.alternative,
        }


def judge(findings: Sequence[Finding], held: Holdings, target: Release, silence: Silence) -> Upgrade:
    files = dict.fromkeys(str(finding.path) for finding in findings if finding.code == "needs-migration")
    migrate = _command("migrate", *map(_as_operand, files), "--to", str(target), "--write") if files else None
    blockers = _blockers(findings)
    is_unchecked = any(map(is_doubt, findings))
    if not blockers and not is_unchecked:
        return Upgrade("migrate" if files else "ready", [], migrate)
    line = _serving_line(held, target, silence)
    alternative = line and _command("run", *WrittenFor(line).options, _program(held))
    if blockers:
        return Upgrade("person", blockers, migrate, alternative=alternative)
    return Upgrade("unchecked", [], migrate, _verify(held, target), alternative)


def _blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and finding.code != "needs-migration"]


def _verify(held: Holdings, target: Release) -> str:
    """From the oldest release that the project may have."""
    others = [release for release in held.detection.releases if release.line != target.line]
    releases = [word for release in (*others[:1], target) for word in ("--relay", str(release))]
    # A line that the program declares in its own code needs no option.
    lines = held.loading.written_for.options if held.loading.is_launched else []
    return _command("verify", *releases, *lines, "--", _program(held))


def _serving_line(held: Holdings, target: Release, silence: Silence) -> Release | None:
    """The line as of which the program would run on the target, if it may not run there by itself."""

    def meets(release: Release, line: Release | None = None) -> list[Finding]:
        return silence(of_the_program(held, release, held.loading._replace(written_for=WrittenFor(line))))

    if held.loading.written_for.is_used or not (held.program.uses_relay or held.dependents):
        return None
    unaided = meets(target)
    if not (_blockers(unaided) or any(map(is_doubt, unaided))):
        return None
    own = [release.line for release in held.detection.releases]
    others = [resolve(name) for name, line in LINES.items() if line != target.line]
    serving = [line for line in others if not _blockers(meets(target, line))]
    # The project's own line, if that serves; otherwise the oldest of those that the code fits best.
    best = min(serving, key=lambda line: (line.line not in own, len(meets(line))), default=None)
    if best and (_blockers(unaided) or own == [best.line] or len(meets(best)) < len(unaided)):
        return best
    return None


def _program(held: Holdings) -> str:
    """The project's one script, or a word for the user to replace."""
    scripts = held.program.scripts
    return _as_operand(held.program.code.paths[scripts[0]]) if len(scripts) == 1 else "PROGRAM"


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "~", "{")) else path


def _command(*words: str) -> str:
    return shlex.join(["relay-compat", *words])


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
    always = [*(_weighed(finding, target) for finding in held.unread), *on_any_release(held)]
    now = [*about_the_release(held), *always, *on_its_release(held)]
    if target is None:
        return Audit(held.project, held.detection, silence(now), None)
    ahead = silence([*always, *on_the_target(held, target)])
    known = {(identity(finding), finding.severity) for finding in now}
    new = [finding for finding in ahead if (identity(finding), finding.severity) not in known]
    return Audit(held.project, held.detection, silence(now) + new, judge(ahead, held, target, silence))


def _weighed(unread: Finding, target: Release | None) -> Finding:
    """A template is sound in itself, so it fails nothing. A broken file stands in the way of an upgrade."""
    if is_doubt(unread):
        return replace(unread, severity="info")
    return replace(unread, severity="error") if target else unread
