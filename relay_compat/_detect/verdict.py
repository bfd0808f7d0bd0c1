"""Weighs the evidence, and concludes with one version, one line, or a finding that says what to fix."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from packaging.version import Version

from relay_compat._detect.evidence import UNREAD, Clue, Detection, Evidence
from relay_compat._detect.ranges import Range
from relay_compat._errors import DetectionError
from relay_compat._findings import Finding, error, warning
from relay_compat._releases import Release, known_releases, resolve

Versions = frozenset[Version]
KNOWN: Versions = frozenset(Version(release.version) for release in known_releases())
_DOWNLOADING = ("dockerfile", "mention")  # the kinds of evidence that a download of the gateway has
_PIN_IT = "pin one line, such as nemo-relay==0.7.*, or lock or install the project"


class Claim(NamedTuple):
    """Alternatives from one file, of which at least one holds."""

    evidence: tuple[Evidence, ...]
    versions: Versions
    narrows: bool  # false for the extras beside a plain dependency: they must agree with it, but may not be installed

    @property
    def says(self) -> str:
        return " or ".join(dict.fromkeys(item.says for item in self.evidence))

    def __str__(self) -> str:
        return f"{self.evidence[0].place} has {self.says}"


def claims_of(evidence: Sequence[Evidence], *of_interest: Version) -> Iterator[Claim]:
    """Turns evidence into sets of possible versions, which can be compared whatever notation they came in."""
    samples = _samples(frozenset(of_interest).union(*map(_named, evidence)))
    by_file = defaultdict(list)
    for item in evidence:
        if item.tells_version:
            by_file[item.path].append(item)
    for items in by_file.values():
        plain = [item for item in items if not item.condition and not item.is_resolved]
        alternatives = tuple(item for item in items if item not in plain)
        for group in filter(None, [*((item,) for item in plain), alternatives]):
            versions = frozenset().union(*(_allowed(item.version, item.range, samples) for item in group))
            yield Claim(group, versions, narrows=group is not alternatives or not plain)


def lines_of(versions: Iterable[Version]) -> set[tuple[int, int]]:
    return {(version.major, version.minor) for version in versions}


def _named(item: Evidence) -> Iterable[Version]:
    return item.range.bounds if item.range else filter(None, [item.version])


@lru_cache(maxsize=256)
def _samples(named: Versions) -> Versions:
    """Picks finitely many versions to stand for all: the known and the named ones, and those that follow them."""
    followers = (
        follower
        for version in KNOWN | named
        for follower in (
            f"{version.major}.{version.minor}.{version.micro + 1}",
            f"{version.major}.{version.minor + 1}.0",
        )
    )
    return KNOWN.union(named, map(Version, ("0.0.0", "1.0.0", *followers)))


@lru_cache(maxsize=1024)
def _allowed(version: Version | None, allowed: Range | None, samples: Versions) -> Versions:
    return frozenset(filter(allowed.allows, samples) if allowed else filter(None, [version]))


def with_overrides_applied(clues: list[Clue]) -> list[Clue]:
    """Puts each override in the place of the requirements that it replaces."""
    for override in [clue for clue in clues if isinstance(clue, Evidence) and clue.overrides]:
        replaced = tuple(clue for clue in clues if isinstance(clue, Evidence) and _replaces(override, clue))
        clues = [clue for clue in clues if clue not in replaced]
        if replaced and not (override.version or override.range):  # only a source: what was asked for is still shown
            clues.remove(override)
            clues += (item.taken_from(override.source) for item in replaced)
        elif replaced:
            clues[clues.index(override)] = override._replace(replaces=replaced)
        elif override.kind != "dockerfile" and any(
            _is_about(override, each) for each in clues if isinstance(each, Evidence)
        ):
            clues.remove(override)  # it is for other versions than this project's
    return clues


def declared(clues: Iterable[Clue]) -> list[Evidence]:
    """Gives what the project's own files ask of Relay's Python library, as if there were no override."""
    evidence = (clue for clue in clues if isinstance(clue, Evidence) and not clue.is_resolved)
    asked = (each for item in evidence for each in (item.replaces if item.overrides else [item]))
    return [item for item in asked if item.ecosystem == "python" and not item.is_gateway]


def _is_about(override: Evidence, item: Evidence) -> bool:
    kinds = ["manifest"]
    if override.kind == "dockerfile":  # `pip install --no-deps` overrules whatever was installed before it
        kinds += ["requirements", "constraint", "lock", "dockerfile"]
    elif override.kind == "requirements" or override.path.endswith("uv.toml"):  # these are for `uv pip install -r` too
        kinds += ["requirements", "constraint"]
    is_same = (item.ecosystem, item.package) == (override.ecosystem, override.package)
    return is_same and item.kind in kinds and not item.overrides


def _replaces(override: Evidence, item: Evidence) -> bool:
    if not (override.overrides and _is_about(override, item)):
        return False
    if item.path == override.path and override.kind == "dockerfile":
        return item.condition == override.condition and (item.line or 0) <= (override.line or 0)
    if override.overrides.written == "*" or not item.range:
        return True
    return any(override.overrides.allows(version) and item.allows(version) for version in KNOWN | item.range.bounds)


def weigh(clues: Iterable[Clue], searched: str = "this project") -> Detection:
    """Concludes which Relay the clues speak of. `searched` names their origin, for when they speak of none."""
    unique = dict.fromkeys(clues)
    evidence = tuple(clue for clue in unique if isinstance(clue, Evidence))
    library = [item for item in evidence if not item.is_gateway]
    gateway = [item for item in evidence if item.is_gateway]
    if library:
        verdict = _verdict(library)
    elif unknown := next((item for item in gateway if item.kind in _DOWNLOADING and not item.tells_version), None):
        verdict = _unversioned(unknown)
    else:
        verdict = _absent(searched, bool(gateway))
    return replace(
        verdict,
        gateway=_gateway_version(gateway) if gateway else None,
        evidence=evidence,
        findings=(*(clue for clue in unique if isinstance(clue, Finding)), *verdict.findings),
    )


def _gateway_version(evidence: Sequence[Evidence]) -> str:
    stated = [item for item in evidence if item.version or item.range]
    return _verdict(evidence).version or (stated[0].says if stated else "unknown")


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
    if item.source == UNREAD:
        hint = "pin nemo-relay in a manifest or a requirements file, or lock or install the project"
    elif item.range:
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
    """Picks the newest release of each supported line; one that is known to exist, if there is a choice."""
    ranked = sorted(possible, key=lambda version: (version in KNOWN, version))
    releases = []
    for _, version in sorted({version.release[:2]: version for version in ranked}.items()):
        with suppress(DetectionError):
            releases.append(resolve(str(version)))
    return tuple(releases)


def _at(item: Evidence, code: str, message: str, hint: str | None) -> Finding:
    return error(code, message, path=item.path, line=item.line, hint=hint)
