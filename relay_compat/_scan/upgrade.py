"""Finds what a project would meet on the target release: in its pins, its dependencies, its documents and its code."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from relay_compat._detect.evidence import UNREAD, Evidence
from relay_compat._detect.ranges import parse_version
from relay_compat._detect.verdict import claims_of
from relay_compat._findings import Finding, error
from relay_compat._releases import Release, known_releases
from relay_compat._scan.contents import ProjectContents
from relay_compat._scan.dependents import Dependent
from relay_compat._scan.findings import is_unchecked, unchecked
from relay_compat._scan.usage.checking import Checker, skipped_telemetry, version_refusals
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.written_for import WrittenFor

_OVERRIDE_FOR_PIP = "run `pip install --no-deps nemo-relay=={}` as the last install"
_OVERRIDES = {
    "uv.lock": 'put `override-dependencies = ["nemo-relay=={}"]` under [tool.uv]',
    "poetry.lock": "run `poetry run pip install --no-deps nemo-relay=={}` after each `poetry install`",
}
_TELL_AUTO = ("manifest", "requirements")


def on_the_target(contents: ProjectContents, target: Release) -> Iterator[Finding]:
    said = contents.startup.written_for
    yield from _pin_faults(contents.detection.evidence, target, said)
    yield from _dependents_faults(contents, target)
    yield from _unknown_gateway(contents)
    yield from of_own_files(contents, target, said)
    for dependent, found in of_dependents_code(contents, target, said):
        # There is no telling which parts of a dependency the project runs.
        message = f"in {dependent}: {found.message}" + ("" if is_unchecked(found) else ", if the project runs this")
        yield unchecked(message, str(found.path), found.line)
    for program in contents.dependents_code.values():
        yield from (unchecked(each.message, str(each.path), each.line) for each in program.unread)
    yield from contents.unread_code


def of_own_files(contents: ProjectContents, target: Release, said: WrittenFor) -> Iterator[Finding]:
    """Checks the project's documents and Python, as they would run with those lines."""
    lines = contents.lines_on(target, said, by_locks=False)
    startup = contents.startup._replace(written_for=lines)
    for document in contents.documents:
        yield from document.upgrade_faults(contents.detection.releases, target, startup, contents.gateway)
    yield from _of_code(contents.program, contents, target, lines)


def of_dependents_code(
    contents: ProjectContents, target: Release, said: WrittenFor
) -> Iterator[tuple[Dependent, Finding]]:
    for each in contents.dependents:
        if program := contents.dependents_code.get(each.name):
            lines = said.with_auto_as(each.own_release(target), target)
            yield from ((each, found) for found in _of_code(program, contents, target, lines))


def _of_code(program: Program, contents: ProjectContents, target: Release, lines: WrittenFor) -> Iterator[Finding]:
    checker = Checker(program, target, lines)
    yield from checker.findings(contents.detection.releases or known_releases(), bool(contents.documents))
    yield from version_refusals(checker)
    yield from skipped_telemetry(checker)


def unserved_dependents(contents: ProjectContents, release: Release, said: WrittenFor) -> Iterator[Dependent]:
    """Yields the dependencies that exclude a release, and that get no line which they allow by `written_for`."""
    for each in contents.dependents:
        if each.excludes(release):
            lines = said.with_auto_as(each.own_release(release), release)
            paths = [os.path.relpath(path, Path(each.path).parent) for path in each.files or ()]
            given = {lines.line_of(path) for path in paths or [each.name.replace("-", "_")]} - {None}
            is_adapted = bool(given) and all(line and each.allows_line_of(line) for line in given)
            if not is_adapted and not (said.is_auto and each.allows_line_of(release)):
                yield each


def _pin_faults(evidence: Sequence[Evidence], target: Release, said: WrittenFor) -> Iterator[Finding]:
    """Finds the pins that a person must change. Locks, compiled requirements too, follow when they are made again."""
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
            hint = "change the pin"
            if said.is_auto and item.ecosystem == "python" and item.kind in _TELL_AUTO and not item.overrides:
                hint = f"keep the pin, which tells `auto` the code's line, and {_how_to_override(evidence, target)}"
            yield error("pin-excludes-target", message, path=item.path, line=item.line, hint=hint)


def _unknown_gateway(contents: ProjectContents) -> Iterator[Finding]:
    """Reports a gateway whose line can't be told, if it has a document to read or is all that the project has."""
    pins = [item for item in contents.detection.evidence if item.is_gateway]
    if pins and not contents.gateway and (contents.documents or not pins[0].tells_version):
        message = "the gateway's release can't be told, so it may refuse a document for the target"
        yield unchecked(message, pins[0].path, pins[0].line, hint="pin the gateway to one line")


def _dependents_faults(contents: ProjectContents, target: Release) -> Iterator[Finding]:
    """A dependency that excludes the target needs both an override, to install, and its own line, to run."""
    evidence = contents.detection.evidence
    unserved = {each.name for each in unserved_dependents(contents, target, contents.startup.written_for)}
    has_override = any(item.overrides and item.ecosystem == "python" for item in evidence)
    for each in contents.dependents:
        is_overridden = has_override or any(map(each.excludes, contents.detection.releases))
        steps = [] if is_overridden else [_how_to_override(evidence, target)]
        line = each.line_to_give(target)
        steps += [f"give it its own line with `--written-for {line}`"] if each.name in unserved else []
        if each.excludes(target) and steps:
            message = f"{each.requirement}, which excludes Relay {target}"
            hint = f"upgrade {each.name}" + (f"; or {', and '.join(steps)}" if line else "")
            yield error("dependency-excludes-target", message, path=each.path, hint=hint)
        if each.files is None:
            message = f"{each} requires Relay, and its code isn't here to be read"
            yield unchecked(message, each.path, hint="install the project into a .venv, and scan again")


def _how_to_override(evidence: Sequence[Evidence], target: Release) -> str:
    """Words the override for the project's installer, which its lock tells."""
    locks = (Path(item.path).name for item in evidence if item.kind == "lock")
    return next(filter(None, map(_OVERRIDES.get, locks)), _OVERRIDE_FOR_PIP).format(target)
