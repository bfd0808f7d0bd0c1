"""What a project would meet on the target release, its verdict, and the commands that lead on from it."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from relay_compat._detect.evidence import UNREAD, Evidence
from relay_compat._detect.ranges import parse_version
from relay_compat._detect.verdict import claims_of
from relay_compat._findings import Finding, error
from relay_compat._releases import LINES, Release, known_releases, resolve
from relay_compat._scan.contents import ProjectContents
from relay_compat._scan.findings import is_unchecked, unchecked
from relay_compat._scan.startup import Startup
from relay_compat._scan.usage.checking import Checker, skipped_telemetry, version_refusals
from relay_compat._scan.usage.written_for import WrittenFor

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


def plan_upgrade(findings: Sequence[Finding], contents: ProjectContents, target: Release, silence: Silence) -> Upgrade:
    files = dict.fromkeys(str(finding.path) for finding in findings if finding.code == "needs-migration")
    migrate = _command("migrate", *map(_as_operand, files), "--to", str(target), "--write") if files else None
    blockers = _blockers(findings)
    has_unchecked = any(map(is_unchecked, findings))
    if not blockers and not has_unchecked:
        return Upgrade("migrate" if files else "ready", [], migrate)
    line = _serving_line(contents, target, silence)
    alternative = line and _command("run", *WrittenFor(line).options, _program(contents))
    if blockers:
        return Upgrade("person", blockers, migrate, alternative=alternative)
    return Upgrade("unchecked", [], migrate, _verify(contents, target), alternative)


def _blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and finding.code != "needs-migration"]


def _verify(contents: ProjectContents, target: Release) -> str:
    """From the oldest release that the project may have."""
    others = [release for release in contents.detection.releases if release.line != target.line]
    releases = [word for release in (*others[:1], target) for word in ("--relay", str(release))]
    # A line that the program declares in its own code needs no option.
    lines = contents.startup.written_for.options if contents.startup.is_launched else []
    return _command("verify", *releases, *lines, "--", _program(contents))


def _serving_line(contents: ProjectContents, target: Release, silence: Silence) -> Release | None:
    """The line as of which the program would run on the target, if it may not run there by itself."""

    def meets(release: Release, line: Release | None = None) -> list[Finding]:
        return silence(of_the_program(contents, release, contents.startup._replace(written_for=WrittenFor(line))))

    if contents.startup.written_for.is_used or not (contents.program.uses_relay or contents.dependents):
        return None
    unaided = meets(target)
    if not (_blockers(unaided) or any(map(is_unchecked, unaided))):
        return None
    own = [release.line for release in contents.detection.releases]
    others = [resolve(name) for name, line in LINES.items() if line != target.line]
    serving = [line for line in others if not _blockers(meets(target, line))]
    # The project's own line, if that serves; otherwise the oldest of those that the code fits best.
    best = min(serving, key=lambda line: (line.line not in own, len(meets(line))), default=None)
    if best and (_blockers(unaided) or own == [best.line] or len(meets(best)) < len(unaided)):
        return best
    return None


def _program(contents: ProjectContents) -> str:
    """The project's one script, or a word for the user to replace."""
    scripts = contents.program.scripts
    return _as_operand(contents.program.code.paths[scripts[0]]) if len(scripts) == 1 else "PROGRAM"


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "~", "{")) else path


def _command(*words: str) -> str:
    return shlex.join(["relay-compat", *words])


def on_the_target(contents: ProjectContents, target: Release) -> Iterator[Finding]:
    yield from _pin_faults(contents.detection.evidence, target)
    yield from _dependents_faults(contents, target)
    yield from _unknown_gateway(contents)
    yield from of_the_program(contents, target, contents.startup)
    for program in contents.dependents_code.values():
        yield from (unchecked(each.message, str(each.path), each.line) for each in program.unread)
    yield from contents.unread_code


def of_the_program(contents: ProjectContents, target: Release, startup: Startup) -> Iterator[Finding]:
    """The part that depends on how it is started: its documents, and its own and its dependencies' Python."""
    for document in contents.documents:
        yield from document.upgrade_faults(target, startup, contents.gateway)
    current = contents.detection.releases or known_releases()
    checker = Checker(contents.program, target, startup.written_for)
    yield from checker.findings(current, bool(contents.documents))
    yield from version_refusals(checker)
    yield from skipped_telemetry(checker)
    for name, program in contents.dependents_code.items():
        checker = Checker(program, target, startup.written_for)
        for found in (
            *checker.findings(current, bool(contents.documents)),
            *version_refusals(checker),
            *skipped_telemetry(checker),
        ):
            # There is no telling which parts of a dependency the project runs.
            message = f"in {name}: {found.message}" + ("" if is_unchecked(found) else ", if the project runs this")
            yield unchecked(message, str(found.path), found.line)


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
        if item.source == UNREAD:
            yield unchecked("names Relay in a way that the scan can't read", item.path, item.line)
        elif item.source:
            message = f"{item.package} has {item.says}, so it may not follow to Relay {target}"
            yield error("pin-excludes-target", message, path=item.path, line=item.line, hint="pin a release")
    wanted = parse_version(target.version)
    for claim in claims_of(written, wanted):
        if wanted not in claim.versions:
            item = claim.evidence[0]
            message = f"{item.package} {claim.says} excludes Relay {target}"
            yield error("pin-excludes-target", message, path=item.path, line=item.line, hint="change the pin")


def _unknown_gateway(contents: ProjectContents) -> Iterator[Finding]:
    """Reports a gateway whose line can't be told, if it has a document to read or is all that the project has."""
    pins = [item for item in contents.detection.evidence if item.is_gateway]
    if pins and not contents.gateway and (contents.documents or not pins[0].tells_version):
        message = "the gateway's release can't be told, so it may refuse a document for the target"
        yield unchecked(message, pins[0].path, pins[0].line, hint="pin the gateway to one line")


def _dependents_faults(contents: ProjectContents, target: Release) -> Iterator[Finding]:
    is_overridden = any(item.overrides for item in contents.detection.evidence)
    for each in contents.dependents:
        if each.excludes(parse_version(target.version)) and not is_overridden:
            message = f"{each.requirement}, which excludes Relay {target}"
            yield error("dependency-excludes-target", message, path=each.path, hint=f"upgrade {each.name}")
        if each.files is None:
            message = f"{each} requires Relay, and its code isn't here to be read"
            yield unchecked(message, each.path, hint="install the project into a .venv, and scan again")
