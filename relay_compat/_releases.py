"""The table of Relay releases, and what each config version means."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from relay_compat._errors import DetectionError
from relay_compat._text import printable

DISTRIBUTION = "nemo-relay"


class Line(NamedTuple):
    name: str
    adapter: str
    writes: int  # the config version that is its own
    reads: tuple[int, ...]
    patches: tuple[int, ...]


LINES = {
    line.name: line
    for line in (
        Line("0.6", "adapters_v06", 2, (2,), (0,)),
        Line("0.7", "adapters_v07", 3, (3,), (0, 1, 2, 3)),
        Line("0.8", "adapters_v08", 4, (3, 4), (0, 1, 2, 3, 4)),
        Line("0.9", "adapters_v09", 4, (3, 4), (0, 1, 2, 3, 4)),
        Line("0.10", "adapters_v09", 4, (4,), (0, 1, 2, 3, 4)),
        Line("0.11", "adapters_v09", 4, (4,), (0, 2)),
    )
}


class Meaning(NamedTuple):
    """What a document says by being in some config version, whichever release runs it."""

    has_typed_endpoints: bool  # one list of OTLP endpoints, each with a `type`, rather than one section a projection
    names_service_from_environment: bool  # an unnamed service is OTEL_SERVICE_NAME
    must_allow_plain_http: bool  # plain HTTP to another host is a mistake, unless insecure_http_hosts has it


# A config version with no row means what the one before it does.
_MEANINGS = {
    1: Meaning(has_typed_endpoints=False, names_service_from_environment=False, must_allow_plain_http=False),
    3: Meaning(has_typed_endpoints=True, names_service_from_environment=False, must_allow_plain_http=False),
    4: Meaning(has_typed_endpoints=True, names_service_from_environment=True, must_allow_plain_http=True),
}
CONFIG_VERSIONS = range(1, max(line.writes for line in LINES.values()) + 1)
# What config written in code, or with no number, is in. That is released behaviour, so no later version moves it.
MODELS_VERSION = 4
SUPPORTED = f"{next(iter(LINES))} to {next(reversed(LINES))}"

_VERSION = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?((?:[-_.+]?[a-z]|[-.+]\d)[-_.+a-z\d]*)?", re.I | re.A)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


class Release(NamedTuple):
    """A supported release: `version` as it is installed or asked for, `patch` the known one that it behaves as."""

    version: str
    line: Line
    patch: int

    def __str__(self) -> str:
        return self.version

    def since(self, first: str) -> bool:
        """Whether this release is `first` ("0.9" or "0.8.1") or a later one."""
        return (*_numbers(self.line.name), self.patch) >= _numbers(first)


def resolve(version: str | Release) -> Release:
    """The release that `version` names. A bare line is its newest patch; a pre-release belongs to its line."""
    if isinstance(version, Release):
        return version
    if not isinstance(version, str):
        raise DetectionError(f'a Relay release is given as text, such as "0.10", not as {type(version).__name__}')
    match = _VERSION.fullmatch(version.strip())
    if not match:
        raise DetectionError(f"'{printable(version[:40])}' is not a Relay release; write it like 0.7 or 0.7.3")
    text = match[0].lstrip("vV")
    line = LINES.get(f"{int(match[1])}.{int(match[2])}")
    if line is None:
        newer = (int(match[1]), int(match[2])) > _numbers(next(reversed(LINES)))
        remedy = "upgrade relay-compat, or pin nemo-relay to one of those" if newer else "upgrade nemo-relay"
        raise DetectionError(f"Relay {text} is not supported: relay-compat knows {SUPPORTED}; {remedy}")
    if match[3] is None and match[4] is None:
        return Release(f"{line.name}.{line.patches[-1]}", line, line.patches[-1])
    return Release(text, line, max(patch for patch in line.patches if patch <= int(match[3] or 0)))


def known_releases() -> list[Release]:
    return [resolve(f"{line.name}.{patch}") for line in LINES.values() for patch in line.patches]


def nearest_release(allows: Callable[[Release], bool], to: Release, named: Iterable[str] = ()) -> Release | None:
    """The release that code with a version range is taken to be written for, where `to` is installed.

    That is `to` if the range allows it, and otherwise the newest allowed patch of the nearest line. `named` are the
    versions that the range names, which may be patches that the table doesn't know.
    """
    if allows(to):
        return to
    candidates = known_releases()
    for version in named:
        with suppress(DetectionError):
            candidates.append(resolve(version))
    order = list(LINES.values())

    def distance(release: Release) -> tuple[int, int, int]:
        place = order.index(release.line)
        return abs(place - order.index(to.line)), place, -release.patch

    return min(filter(allows, candidates), key=distance, default=None)


def meaning(config_version: int) -> Meaning:
    return _MEANINGS[max(version for version in _MEANINGS if version <= config_version)]


def newest_writer(config_version: int) -> Release:
    """The release that gives a config version its meaning. Version 1's line is gone; the next one stands in."""
    lines = [line for line in LINES.values() if line.writes == config_version]
    return resolve(lines[-1].name if lines else next(iter(LINES)))
