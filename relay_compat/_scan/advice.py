"""Gives a project's verdict for the target, and the next commands. No command is given that the findings refute."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from relay_compat._findings import Finding, has_errors
from relay_compat._releases import LINES, Release, resolve
from relay_compat._scan.contents import ProjectContents
from relay_compat._scan.findings import NEW_CONTENT, is_unchecked
from relay_compat._scan.upgrade import of_dependents_code, of_own_files, unserved_dependents
from relay_compat._scan.usage.checking import Checker, version_refusals
from relay_compat._scan.usage.written_for import WrittenFor
from relay_compat._text import shell_word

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


def plan_upgrade(
    findings: Sequence[Finding], contents: ProjectContents, target: Release, silence: Silence
) -> tuple[Upgrade, list[Finding]]:
    """Gives the verdict with its commands, and the further findings with which `migrate` would refuse."""
    migrate, refusals = _migration(findings, target)
    blockers = _blockers([*findings, *refusals])
    if not blockers and not any(map(is_unchecked, findings)):
        return Upgrade("migrate" if migrate else "ready", [], migrate), refusals
    lines = _serving_lines(contents, target, silence)
    alternative = lines and _in_project(contents, "run", *lines.options, *_program(contents))
    if blockers:
        return Upgrade("person", blockers, migrate, alternative=alternative), refusals
    return Upgrade("unchecked", [], migrate, _verify(contents, target), alternative), refusals


def _blockers(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error" and finding.code != "needs-migration"]


def _migration(findings: Sequence[Finding], target: Release) -> tuple[str | None, list[Finding]]:
    """Gives the `migrate` command, once a dry run has shown that it works; or else the errors of that run."""
    refused = {each.path for each in findings if each.code == "gateway-mismatch" and each.severity == "error"}
    files = [*dict.fromkeys(str(each.path) for each in findings if each.code == "needs-migration")]
    if not (files := [_as_operand(path) for path in files if path not in refused]):
        return None, []
    from relay_compat._migrate import migrate  # pydantic is slow to load

    results = migrate(files, target, {}, allow_loss=False, allow_new_content=False)
    errors = [each for result in results for each in result.all_findings if each.severity == "error"]
    flags = []
    if any(each.code == NEW_CONTENT for each in errors):
        results = migrate(files, target, {}, allow_loss=False, allow_new_content=True)
        errors = [each for result in results for each in result.all_findings if each.severity == "error"]
        flags = ["--allow-new-content"]
    if errors:
        known = {(each.code, each.path, each.line) for each in findings}
        return None, [each for each in errors if (each.code, each.path, each.line) not in known]
    return _command("migrate", *files, "--to", str(target), "--write", *flags), []


def _verify(contents: ProjectContents, target: Release) -> str:
    """Gives the command that compares the target with the oldest release that the project may have, or is for."""
    today = (*contents.detection.releases, contents.own_release(target, by_locks=True))
    others = [release for release in today if release and release.line != target.line]
    releases = [word for release in (*others[:1], target) for word in ("--relay", str(release))]
    # What the program declares or loads in its own code needs no option.
    startup = contents.startup
    options = startup.written_for.options if startup.is_launched else []
    if startup.is_launched and len(startup.named) == 1 and not contents.program.loads:
        options += ["--config", *(_from_project(path, contents) for path in startup.named)]
    return _in_project(contents, "verify", *releases, *options, "--", *_program(contents))


def _serving_lines(contents: ProjectContents, target: Release, silence: Silence) -> WrittenFor | None:
    """Finds the `--written-for` under which the program would run on the target, if it may not run there by itself."""

    def meets(lines: WrittenFor) -> list[Finding]:
        in_dependents = (finding for _, finding in of_dependents_code(contents, target, lines))
        return silence([*of_own_files(contents, target, lines), *in_dependents])

    def serves(lines: WrittenFor) -> bool:
        contradicted = lines.line and not all(each.allows_line_of(lines.line) for each in contents.dependents)
        return not (contradicted or any(unserved_dependents(contents, target, lines)) or has_errors(meets(lines)))

    if contents.startup.written_for.is_used or not (contents.has_python_code or contents.dependents):
        return None
    unaided = meets(WrittenFor())
    is_broken = bool(_blockers(unaided)) or any(each.excludes(target) for each in contents.dependents)
    if not (is_broken or any(map(is_unchecked, [*unaided, *contents.program.unread]))):
        return None
    return next(filter(serves, _candidates(contents, target, is_broken, silence)), None)


def _candidates(contents: ProjectContents, target: Release, is_broken: bool, silence: Silence) -> Iterator[WrittenFor]:
    """Yields the code's own line by the rule of `auto`; or, if that gives none that it runs on, the best fits."""

    def faults_on(release: Release) -> list[Finding]:
        checker = Checker(contents.program, release, WrittenFor())
        return silence([*checker.findings([release], bool(contents.documents)), *version_refusals(checker)])

    current = contents.detection.releases
    allowed = (each.allowed_release(target) for each in contents.dependents if each.plain_ranges)
    told = (contents.own_release(target, by_locks=True), *(current if len(current) == 1 else ()), *allowed)
    own = next((each for each in told if each and each.line != target.line), None)
    is_sound = own is not None and not has_errors(faults_on(own))
    if own and is_sound:
        yield WrittenFor(own)
    if any(each.excludes(target) for each in contents.dependents):
        yield WrittenFor(is_auto=True)  # its packages are for several lines
    if is_broken and not is_sound:
        others = [resolve(name) for name, line in LINES.items() if line != target.line]
        yield from map(WrittenFor, sorted(others, key=lambda release: len(faults_on(release))))


def _program(contents: ProjectContents) -> list[str]:
    """Gives the project's interpreter if it has one, then its one script or a word for the user to replace."""
    program = contents.program
    environments = [item.path for item in contents.detection.evidence if item.kind == "installed"]
    if contents.project.folder == Path(program.folder):  # a script with its own header has no part in that
        environments.append(str(contents.project.folder / ".venv"))
    interpreters = (str(Path(each, "bin", "python")) for each in environments)
    scripts = [program.code.paths[script] for script in program.scripts]
    words = [_from_project(path, contents) for path in interpreters if os.access(path, os.F_OK)]
    return [*words[:1], _from_project(scripts[0], contents) if len(scripts) == 1 else "PROGRAM"]


def _from_project(path: str, contents: ProjectContents) -> str:
    return _as_operand(os.path.relpath(path, contents.program.folder))


def _in_project(contents: ProjectContents, *words: str) -> str:
    """A program finds its files, and Relay its documents, from the working directory."""
    folder, command = contents.program.folder, _command(*words)
    return command if folder == os.curdir else f"cd {shell_word(_as_operand(folder))} && {command}"


def _as_operand(path: str) -> str:
    return f".{os.sep}{path}" if path.startswith(("-", "~", "{")) else path


def _command(*words: str) -> str:
    return " ".join(map(shell_word, ["relay-compat", *words]))
