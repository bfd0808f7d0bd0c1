"""What is wrong with a project on the release that it has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from relay_compat._findings import Finding, warning
from relay_compat._fleet.doubts import UNCHECKED
from relay_compat._fleet.holdings import ABOUT_THE_RELEASE, OURSELVES, Holdings
from relay_compat._fleet.usage.exporters import skipped_telemetry, unheard_emitter
from relay_compat._fleet.usage.judging import Judge
from relay_compat._fleet.usage.mixtures import mixtures
from relay_compat._releases import Release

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
