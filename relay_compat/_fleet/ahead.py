"""What a project would meet on the target release, and what the scan can't tell of that."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from relay_compat._detect.claims import claims_of
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.ranges import parse_version
from relay_compat._findings import Finding, error
from relay_compat._fleet.doubts import doubt, is_doubt
from relay_compat._fleet.holdings import OURSELVES, Holdings
from relay_compat._fleet.loading import Loading
from relay_compat._fleet.other_code import unread_code
from relay_compat._fleet.usage.exporters import skipped_telemetry
from relay_compat._fleet.usage.judging import Judge
from relay_compat._fleet.usage.refusals import refusals
from relay_compat._releases import Release, known_releases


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
