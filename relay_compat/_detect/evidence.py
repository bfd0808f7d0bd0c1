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

Status = Literal["exact", "range", "ambiguous", "conflict", "absent"]
Kind = Literal["installed", "lock", "manifest", "requirements", "constraint", "dockerfile"]
Ecosystem = Literal["python", "node", "rust"]


class Evidence(NamedTuple):
    """One statement about Relay's version: a `version`, a `range`, or neither, and then `source` says why."""

    kind: Kind
    path: str
    line: int | None = None
    package: str = DISTRIBUTION
    ecosystem: Ecosystem = "python"
    version: Version | None = None
    range: Range | None = None
    source: str | None = None  # never the address itself, which may hold a token
    condition: str | None = None  # the marker, extra, group or stage under which it holds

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
        return str(self.version or (self.range.written if self.range else f"no version ({self.source})"))

    def allows(self, version: Version) -> bool:
        return self.range.allows(version) if self.range else self.version == version

    def when(self, *conditions: object) -> "Evidence":
        joined = ", ".join(str(condition)[:200] for condition in (self.condition, *conditions) if condition)
        return self._replace(condition=joined or None)

    def unversioned(self, source: str) -> "Evidence":
        return self._replace(version=None, range=None, source=source)

    def at(self, version: object, otherwise: str = "none recorded") -> "Evidence":
        try:
            return self._replace(version=parse_version(str(version))) if version else self.unversioned(otherwise)
        except ValueError:
            return self.unversioned("not a valid version")

    def within(self, written: object, parse: Callable[[str], Range]) -> "Evidence":
        try:
            allowed = parse(str(written))
        except ValueError:
            return self.unversioned("not a valid range")
        return self._replace(range=allowed, version=allowed.pin)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "version": self.version and str(self.version),
            "range": self.range and self.range.written,
            "role": "gateway" if self.is_gateway else "library",
        }


Clue = Evidence | Finding


@dataclass(frozen=True, slots=True)
class Detection:
    """Which Relay a project uses. `adapter` is None unless that is one supported line; `findings` then says why."""

    status: Status
    version: str | None = None
    line: str | None = None
    adapter: str | None = None
    gateway: str | None = None
    evidence: tuple[Evidence, ...] = ()
    findings: tuple[Finding, ...] = ()
    releases: tuple[Release, ...] = field(default=(), repr=False)  # the newest possible one of each supported line

    def to_dict(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ("status", "version", "line", "adapter", "gateway")}
        return {**keys, "evidence": [item.to_dict() for item in self.evidence]}


def canonical(name: object) -> str:
    return re.sub(r"[-_.]+", "-", str(name)).lower()
