"""What the detector's sources say, and what it concludes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from packaging.version import Version

from relay_compat._detect.ranges import Range, parse_version
from relay_compat._findings import Finding
from relay_compat._releases import DISTRIBUTION, Release

GATEWAY = "nemo-relay-cli-bin"
PYTHON_PACKAGES = (DISTRIBUTION, GATEWAY)
UNREAD = "named in a way that can't be read"  # the `source` of such evidence

Status = Literal["exact", "range", "ambiguous", "conflict", "absent"]
Kind = Literal["installed", "lock", "manifest", "requirements", "constraint", "dockerfile", "mention"]
Ecosystem = Literal["python", "node", "rust"]
_JSON_KEYS = ("kind", "path", "line", "package", "ecosystem", "version", "range", "source", "condition")


class Evidence(NamedTuple):
    """One statement about Relay's version, in a file or an environment.

    kind: "installed", "lock", "manifest", "requirements", "constraint", "dockerfile", or "mention" in any other file.
    path, line: where it stands; `place` joins them.
    package, ecosystem: what it is about, in "python", "node" or "rust".
    version, range: the one version that it names, and the range as written; either may be None. `says` words them.
    source: "path source", "git source" or "URL source"; or why there is no version. Never the address.
    condition: the marker, extra, group or stage under which it holds.
    overrides: for an override, which of the project's own ranges it takes the place of.
    is_enforced: false where the tool takes the source whatever version that holds.
    replaces: for an override, the project's own requirements that it took the place of.
    build_arguments: for a Dockerfile, each `ARG` that the version was made from, as `NAME=default`.
    floats: for a Dockerfile, whether it installs the newest release that it allows, whatever other files pin.
    """

    kind: Kind
    path: str
    line: int | None = None
    package: str = DISTRIBUTION
    ecosystem: Ecosystem = "python"
    version: Version | None = None
    range: Range | None = None
    source: str | None = None
    condition: str | None = None
    overrides: Range | None = None
    is_enforced: bool = True
    replaces: tuple["Evidence", ...] = ()
    build_arguments: tuple[str, ...] = ()
    floats: bool = False

    @property
    def is_gateway(self) -> bool:
        return self.package == GATEWAY

    @property
    def is_resolved(self) -> bool:
        """Whether a tool recorded this, as against a person asking for it."""
        return self.kind in ("installed", "lock")

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def says(self) -> str:
        stated = self.range.written if self.range and (self.source or not self.version) else self.version
        marks = [self.source] if self.source else []
        if self.overrides:
            marks.append("override")
        return f"{stated or 'no version'} ({', '.join(marks)})" if marks else str(stated)

    @property
    def tells_version(self) -> bool:
        return self.is_enforced and bool(self.version or self.range)

    def allows(self, version: Version) -> bool:
        return self.range.allows(version) if self.range else self.version == version

    def when(self, *conditions: object) -> "Evidence":
        """Adds conditions under which it holds."""
        joined = ", ".join(str(condition)[:200] for condition in (self.condition, *conditions) if condition)
        return self._replace(condition=joined or None)

    def unversioned(self, source: str) -> "Evidence":
        return self._replace(version=None, range=None, source=source)

    def taken_from(self, source: str | None) -> "Evidence":
        """Marks it as coming from a path or git source, which needn't hold the version that is asked for."""
        if not source:
            return self
        if self.range and self.range.written != "*":
            return self._replace(source=source, is_enforced=False)
        return self.unversioned(source)

    def at(self, version: object, source: str | None = None) -> "Evidence":
        """Gives it one exact version."""
        if not version:
            return self.unversioned(source or "none recorded")
        try:
            return self._replace(version=parse_version(str(version)), source=source)
        except ValueError:
            return self.unversioned("not a valid version")

    def within(self, written: object, parse: Callable[[str], Range]) -> "Evidence":
        """Gives it the range `written`, in the notation that `parse` reads."""
        try:
            allowed = parse(str(written))
        except ValueError:
            return self.unversioned("not a valid range")
        return self._replace(range=allowed, version=allowed.pin)

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _JSON_KEYS} | {
            "version": self.version and str(self.version),
            "range": self.range and self.range.written,
            "override": bool(self.overrides),
            "role": "gateway" if self.is_gateway else "library",
        }


Clue = Evidence | Finding


@dataclass(frozen=True, slots=True)
class Detection:
    """Which Relay a project uses.

    status: "exact" (one version), "range" (one line), "ambiguous" (several lines, or no sure version),
        "conflict" (the sources disagree) or "absent".
    version, line: such as "0.7.3" and "0.7", where they are known.
    adapter: the package that serves that line. None unless there is one supported line; `findings` then says why.
    gateway: the version or range of nemo-relay-cli-bin, if the project has it.
    evidence: every statement that was weighed.
    releases: the newest possible release of each supported line.
    """

    status: Status
    version: str | None = None
    line: str | None = None
    adapter: str | None = None
    gateway: str | None = None
    evidence: tuple[Evidence, ...] = ()
    findings: tuple[Finding, ...] = ()
    releases: tuple[Release, ...] = field(default=(), repr=False)

    @property
    def config_versions(self) -> list[int]:
        """The config versions that any of the possible releases takes."""
        return sorted({version for release in self.releases for version in release.line.reads})

    def to_dict(self) -> dict[str, Any]:
        keys = {
            key: getattr(self, key) for key in ("status", "version", "line", "adapter", "gateway", "config_versions")
        }
        return {**keys, "evidence": [item.to_dict() for item in self.evidence]}


def canonical(name: object) -> str:
    """Normalizes a package's name, as PEP 503 does."""
    return re.sub(r"[-_.]+", "-", str(name)).lower()
