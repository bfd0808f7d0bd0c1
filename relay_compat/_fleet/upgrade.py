"""What stands between a project and a target release."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from relay_compat._detect.claims import claims_of
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.ranges import parse_version
from relay_compat._findings import Finding, error
from relay_compat._releases import Release

Verdict = Literal["ready", "migrate", "person"]
VERDICTS: dict[Verdict, str] = {"ready": "ready", "migrate": "fixed by migrate", "person": "needs a person"}


class Upgrade(NamedTuple):
    verdict: Verdict
    command: str | None  # rewrites the documents that need only that
    blockers: list[Finding]  # what is left for a person

    @classmethod
    def judge(cls, findings: Sequence[Finding], target: Release) -> "Upgrade":
        files = [str(finding.path) for finding in findings if finding.code == "needs-migration"]
        blockers = [
            finding for finding in findings if finding.severity == "error" and finding.code != "needs-migration"
        ]
        words = [f"./{file}" if file.startswith(("-", "~", "{")) else file for file in files]
        command = shlex.join(["relay-compat", "migrate", *words, "--to", str(target), "--write"]) if files else None
        return cls("person" if blockers else "migrate" if files else "ready", command, blockers)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"blockers": [finding.to_dict() for finding in self.blockers]}


def pin_faults(evidence: Sequence[Evidence], target: Release) -> Iterator[Finding]:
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
