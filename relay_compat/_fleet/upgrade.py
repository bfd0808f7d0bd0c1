"""A project's verdict for a target release, and the commands that lead on from it."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from relay_compat._findings import Finding
from relay_compat._fleet.ahead import of_the_program
from relay_compat._fleet.doubts import is_doubt
from relay_compat._fleet.holdings import Holdings
from relay_compat._fleet.usage.written_for import WrittenFor
from relay_compat._releases import LINES, Release, resolve

Verdict = Literal["ready", "migrate", "unchecked", "person"]
VERDICTS: dict[Verdict, str] = {
    "ready": "ready",
    "migrate": "fixed by migrate",
    "unchecked": "unchecked",
    "person": "needs a person",
}
Silence = Callable[[Iterable[Finding]], list[Finding]]


class Upgrade(NamedTuple):
    verdict: Verdict
    blockers: list[Finding]  # what is left for a person
    migrate: str | None = None  # rewrites the documents that need only that
    verify: str | None = None  # settles what is unchecked
    alternative: str | None = None  # runs the program on the target as it is

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "command": self.migrate or self.verify,
            "blockers": [finding.to_dict() for finding in self.blockers],
            "verify": self.verify,
            "alternative": self.alternative,
        }


def judge(findings: Sequence[Finding], held: Holdings, target: Release, silence: Silence) -> Upgrade:
    files = dict.fromkeys(str(finding.path) for finding in findings if finding.code == "needs-migration")
    migrate = _command("migrate", *map(_as_operand, files), "--to", str(target), "--write") if files else None
    blockers = _blockers(findings)
    is_unchecked = any(map(is_doubt, findings))
    if not blockers and not is_unchecked:
        return Upgrade("migrate" if files else "ready", [], migrate)
    line = _serving_line(held, target, silence)
    alternative = line and _command("run", *WrittenFor(line).options, _program(held))
    if blockers:
        return Upgrade("person", blockers, migrate, alternative=alternative)
    return Upgrade("unchecked", [], migrate, _verify(held, target), alternative)


def _blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and finding.code != "needs-migration"]


def _verify(held: Holdings, target: Release) -> str:
    """From the oldest release that the project may have."""
    others = [release for release in held.detection.releases if release.line != target.line]
    releases = [word for release in (*others[:1], target) for word in ("--relay", str(release))]
    # A line that the program declares in its own code needs no option.
    lines = held.loading.written_for.options if held.loading.is_launched else []
    return _command("verify", *releases, *lines, "--", _program(held))


def _serving_line(held: Holdings, target: Release, silence: Silence) -> Release | None:
    """The line as of which the program would run on the target, if it may not run there by itself."""

    def meets(release: Release, line: Release | None = None) -> list[Finding]:
        return silence(of_the_program(held, release, held.loading._replace(written_for=WrittenFor(line))))

    if held.loading.written_for.is_used or not (held.program.uses_relay or held.dependents):
        return None
    unaided = meets(target)
    if not (_blockers(unaided) or any(map(is_doubt, unaided))):
        return None
    own = [release.line for release in held.detection.releases]
    others = [resolve(name) for name, line in LINES.items() if line != target.line]
    serving = [line for line in others if not _blockers(meets(target, line))]
    # The project's own line, if that serves; otherwise the oldest of those that the code fits best.
    best = min(serving, key=lambda line: (line.line not in own, len(meets(line))), default=None)
    if best and (_blockers(unaided) or own == [best.line] or len(meets(best)) < len(unaided)):
        return best
    return None


def _program(held: Holdings) -> str:
    """The project's one script, or a word for the user to replace."""
    scripts = held.program.scripts
    return _as_operand(held.program.code.paths[scripts[0]]) if len(scripts) == 1 else "PROGRAM"


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "~", "{")) else path


def _command(*words: str) -> str:
    return shlex.join(["relay-compat", *words])
