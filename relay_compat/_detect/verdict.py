"""Weighs the evidence: one version, one line, or a doubt that says what to fix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from packaging.version import Version

from relay_compat._detect.claims import KNOWN, Claim, Versions, claims_of, lines_of
from relay_compat._detect.evidence import Clue, Detection, Evidence
from relay_compat._errors import DetectionError
from relay_compat._findings import Finding, error, warning
from relay_compat._releases import Release, resolve

_PIN_IT = "pin one line, such as nemo-relay==0.7.*, or lock or install the project"


def weigh(clues: Iterable[Clue], searched: str = "this project") -> Detection:
    unique = dict.fromkeys(clues)
    evidence = tuple(clue for clue in unique if isinstance(clue, Evidence))
    library = [item for item in evidence if not item.is_gateway]
    gateway = [item for item in evidence if item.is_gateway]
    verdict = _verdict(library) if library else _absent(searched, bool(gateway))
    return replace(
        verdict,
        gateway=(_verdict(gateway).version or gateway[0].says) if gateway else None,
        evidence=evidence,
        findings=(*(clue for clue in unique if isinstance(clue, Finding)), *verdict.findings),
    )


def _absent(searched: str, has_gateway: bool) -> Detection:
    message = f"found no nemo-relay in {searched}"
    if has_gateway:
        message += ", only the gateway nemo-relay-cli-bin"
    hint = "install nemo-relay, add it to the dependencies, or pass the folder of a project that uses it"
    return Detection("absent", findings=(error("relay-absent", message, hint=hint),))


def _verdict(evidence: Sequence[Evidence]) -> Detection:
    claims = list(claims_of(evidence))
    disagreements = list(_disagreements(claims))
    if conflicts := [finding for finding in disagreements if finding.severity == "error"]:
        named = frozenset().union(*(claim.versions for claim in claims if len(lines_of(claim.versions)) == 1))
        return Detection("conflict", findings=(conflicts[0],), releases=_releases(named))
    possible: Versions = frozenset()
    for ecosystem in dict.fromkeys(item.ecosystem for item in evidence):
        own = [item for item in evidence if item.ecosystem == ecosystem]
        # What is installed outranks what is locked, and that outranks what is asked for.
        best = [item for item in own if item.kind == "installed"] or [item for item in own if item.is_resolved] or own
        if unversioned := next((item for item in best if not item.tells_version), None):
            return _unversioned(unversioned)
        deciding = set(best)
        sets = [claim.versions for claim in claims if claim.narrows and claim.evidence[0] in deciding]
        possible |= frozenset.intersection(*sets) or _on_shared_lines(sets)
    if not possible:
        message = f"no version satisfies all of these: {'; '.join(map(str, claims))}"
        return Detection("conflict", findings=(_at(evidence[0], "relay-conflict", message, _PIN_IT),))
    releases = _releases(possible)
    if len(lines_of(possible)) > 1:
        return _several_lines(claims, releases)
    return _one_line(max(possible), len(possible) == 1, evidence, releases, disagreements[:1])


def _unversioned(item: Evidence) -> Detection:
    message, hint = f"{item.package} has {item.says}", _PIN_IT
    if item.range:
        message = f"{item.package} has no version that is sure: its {item.source} need not hold {item.range.written}"
        hint = "lock or install the project"
    return Detection("ambiguous", findings=(_at(item, "relay-ambiguous", message, hint),))


def _several_lines(claims: list[Claim], releases: tuple[Release, ...]) -> Detection:
    found = Detection("ambiguous", releases=releases)
    culprit = min(claims, key=lambda claim: (len(lines_of(claim.versions)) < 2, len(claim.versions)))
    item = culprit.evidence[0]
    message = f"{item.package} {culprit.says} leaves several lines possible"
    if versions := found.config_versions:
        message += f", and so config version {' or '.join(map(str, versions))}"
    hint = "install the project, so that its environment decides" if item.is_resolved else _PIN_IT
    return replace(found, findings=(_at(item, "relay-ambiguous", message, hint),))


def _one_line(
    newest: Version, alone: bool, evidence: Sequence[Evidence], releases: tuple[Release, ...], drift: list[Finding]
) -> Detection:
    version = str(newest) if alone and any(item.version == newest for item in evidence) else None
    line = f"{newest.major}.{newest.minor}"
    found = Detection("exact" if version else "range", version, line, findings=tuple(drift), releases=releases)
    try:
        return replace(found, adapter=resolve(version or line).line.adapter)
    except DetectionError as refusal:
        return replace(found, findings=(*drift, _at(evidence[0], "relay-unsupported", str(refusal), None)))


def _disagreements(claims: list[Claim]) -> Iterator[Finding]:
    unlike: dict[object, Claim] = {}  # many files may say the same, and the first stands for them all
    for claim in claims:
        item = claim.evidence[0]
        unlike.setdefault((claim.versions, item.ecosystem, item.kind, item.version), claim)
    for first, second in combinations(unlike.values(), 2):
        if first.versions.isdisjoint(second.versions):
            one, other = first.evidence[0], second.evidence[0]
            kinds = {one.kind, other.kind}
            is_drift = (
                one.ecosystem != other.ecosystem
                or "installed" in kinds
                or bool(one.version and other.version and kinds.isdisjoint(("manifest", "constraint")))
            )
            if is_drift and lines_of(first.versions) & lines_of(second.versions):
                yield warning("relay-patch-drift", f"{first}, but {second}", path=one.path, line=one.line)
            else:
                remedy = "reinstall" if "installed" in kinds else "lock again" if "lock" in kinds else None
                hint = f"{remedy}, or correct the pin" if remedy else "make the two agree"
                yield _at(one, "relay-conflict", f"{first}, but {second}", hint)


def _on_shared_lines(sets: list[Versions]) -> Versions:
    shared = set.intersection(*map(lines_of, sets))
    return frozenset(version for versions in sets for version in versions if lines_of([version]) <= shared)


def _releases(possible: Versions) -> tuple[Release, ...]:
    """The newest of each supported line; one that is known to exist, if there is a choice."""
    ranked = sorted(possible, key=lambda version: (version in KNOWN, version))
    releases = []
    for _, version in sorted({version.release[:2]: version for version in ranked}.items()):
        with suppress(DetectionError):
            releases.append(resolve(str(version)))
    return tuple(releases)


def _at(item: Evidence, code: str, message: str, hint: str | None) -> Finding:
    return error(code, message, path=item.path, line=item.line, hint=hint)
