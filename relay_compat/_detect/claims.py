"""Turns evidence into sets of possible versions, which can be compared whatever notation they came in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.ranges import Range
from relay_compat._releases import known_releases

Versions = frozenset[Version]
KNOWN: Versions = frozenset(Version(release.version) for release in known_releases())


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
    """Finitely many versions that stand for all: the known and the named ones, and those that follow them."""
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
