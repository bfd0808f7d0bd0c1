"""`relay-compat scan`: a fleet's releases, broken telemetry and upgrade blockers."""

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from relay_compat._cli import output
from relay_compat._cli.options import add_ignore, unknown_codes
from relay_compat._findings import Finding
from relay_compat._releases import Release
from relay_compat._scan.advice import VERDICTS, Upgrade
from relay_compat._scan.audit import Audit, audit_all
from relay_compat._scan.findings import NEW_CONTENT, is_unchecked
from relay_compat._scan.projects import find_projects
from relay_compat._text import counted, printable, usable_path

# What the text and Markdown reports both say, as plain strings.


def project_table(audits: Sequence[Audit], target: Release | None) -> list[list[str]]:
    """A heading, then a row for each project. A column that would be empty is left out."""
    rows = [["Project", "Relay", "Status", "Gateway", "Errors", "Warnings", f"To {target}"]]
    for audit in audits:
        found, severities = audit.detection, Counter(finding.severity for finding in audit.findings)
        release, verdict = found.version or found.line or "?", VERDICTS[audit.upgrade.verdict] if audit.upgrade else ""
        counts = str(severities["error"]), str(severities["warning"])
        rows.append([str(audit.project.folder), release, found.status, found.gateway or "", *counts, verdict])
    return [list(row) for row in zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)]


def totals(audits: Sequence[Audit], target: Release | None) -> list[str]:
    if not audits:
        return ["No project uses Relay."]
    lines = Counter(audit.detection.line for audit in audits)
    ordered = sorted(filter(None, lines), key=lambda line: [int(number) for number in line.split(".")])
    per_line = [f"{lines[line]} on {line}" for line in ordered] + [f"{lines[None]} undetermined"] * (None in lines)
    severities = Counter(finding.severity for audit in audits for finding in audit.findings)
    sentences = [
        f"{counted(len(audits), 'project')}: {', '.join(per_line)}.",
        f"{counted(severities['error'], 'error')}, {counted(severities['warning'], 'warning')}.",
    ]
    if target:
        verdicts = Counter(audit.upgrade.verdict for audit in audits if audit.upgrade)
        counts = [f"{words}: {verdicts[key]}" for key, words in VERDICTS.items() if verdicts[key] or key != "unchecked"]
        sentences.append(f"To {target}: {', '.join(counts)}.")
    return sentences


def commands(audit: Audit) -> dict[str, str]:
    """Each that the project's verdict comes with, after the words that introduce it."""
    if audit.upgrade is None:
        return {}
    upgrade = audit.upgrade
    adds_content = any(finding.code == NEW_CONTENT for finding in upgrade.blockers)
    offered = {
        "to accept the new content" if adds_content else "run": upgrade.migrate,
        "to settle it": upgrade.verify,
        "or leave the code as it is": upgrade.alternative,
    }
    return {words: command for words, command in offered.items() if command}


# The reports of a scan. In each, text from scanned files stays text.


_MARKDOWN_SYNTAX = re.compile(r"[\\`*_~\[\]<>|&$#@]|:(?=[:/])|(?<=www)\.")
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}


def text(audits: Sequence[Audit], target: Release | None) -> Iterator[str]:
    for audit in audits:
        for finding in audit.findings:
            yield output.painted_finding(finding, sys.stdout)
        for words, command in commands(audit).items():
            yield f"  {words}: {command}"
        if audit.findings:
            yield ""
    if audits:
        heading, *rows = output.aligned(project_table(audits, target))
        yield output.paint(heading, "heading", sys.stdout)
        for audit, row in zip(audits, rows, strict=True):
            worst = {"error", "warning"}.intersection(finding.severity for finding in audit.findings)
            yield output.paint(row, min(worst), sys.stdout) if worst else row
        yield ""
    yield from totals(audits, target)


def markdown(audits: Sequence[Audit], target: Release | None) -> Iterator[str]:
    yield from ("## Relay scan", "", " ".join(totals(audits, target)))
    if audits:
        heading, *rows = (f"| {' | '.join(map(_escaped, row))} |" for row in project_table(audits, target))
        yield from ("", heading, "|---" * (heading.count("|") - 1) + "|", *rows)
    for audit in filter(lambda audit: audit.findings, audits):
        yield from ("", f"### {_escaped(str(audit.project.folder))}", "")
        for finding in audit.findings:
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            yield f"- **{finding.severity}** `{finding.code}` {_escaped(f'{place}: {_sentence(finding)}')}"
        for words, command in commands(audit).items():
            yield from ("", f"{words.capitalize()}:", "", f"    {command}")


def github(audits: Sequence[Audit], target: Release | None) -> Iterator[str]:
    for audit in audits:
        for finding in audit.findings:
            command = audit.upgrade and _command_for(finding, audit.upgrade)
            message = printable(_sentence(finding)) + (f"; run: {command}" if command else "")
            properties = {"file": finding.path, "line": finding.line, "title": finding.code}
            listed = ",".join(f"{key}={_percent(str(value), '%:,')}" for key, value in properties.items() if value)
            yield f"::{_GITHUB_LEVELS[finding.severity]} {listed}::{_percent(message, '%')}"
    yield from totals(audits, target)


FORMATS: dict[str, Callable[[Sequence[Audit], Release | None], Iterator[str]]] = {
    "text": text,
    "markdown": markdown,
    "github": github,
}


def _command_for(finding: Finding, upgrade: Upgrade) -> str | None:
    if finding.code == "needs-migration":
        return upgrade.migrate
    return upgrade.verify if is_unchecked(finding) else None


def _sentence(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.field, finding.message))) + (f" ({finding.hint})" if finding.hint else "")


def _escaped(value: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(value))


def _percent(value: str, special: str) -> str:
    return usable_path(value).translate({ord(char): f"%{ord(char):02X}" for char in special})


_Item = TypeVar("_Item")
_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}
_SECONDS_BETWEEN_PROGRESS = 2.0
_EXAMPLES = """\
examples:
  relay-compat scan ~/src                      which Relay does each project run, and what is broken now?
  relay-compat scan . --to 0.11 --format json  what stands between each project and 0.11?
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("roots", nargs="+", type=Path, metavar="ROOT", help="a folder that holds projects")
    parser.add_argument(
        "--to", type=output.release_argument, metavar="V", help="also tell what stands between each project and V"
    )
    output.add_format(parser, "markdown", "github")
    parser.add_argument(
        "--fail-on", choices=_FAILING, default="error", help="the least severity that exits 1 (default: error)"
    )
    add_ignore(parser)
    parser.add_argument(
        "--exclude",
        action="append",
        type=lambda glob: Path(glob).as_posix(),
        default=[],
        metavar="GLOB",
        help="skip the files and folders with this name, or this path below a root; repeat it for more",
    )


def run(arguments: argparse.Namespace) -> int:
    output.print_findings(unknown_codes(arguments.ignore), sys.stderr)
    projects = _with_progress(find_projects(arguments.roots, arguments.exclude), "found")
    audits = _with_progress(audit_all(projects, arguments.to, arguments.ignore), "checked")
    failed = any(finding.severity in _FAILING[arguments.fail_on] for audit in audits for finding in audit.findings)
    if arguments.format == "json":
        target = arguments.to and str(arguments.to)
        output.print_json(ok=not failed, target=target, projects=[audit.to_dict() for audit in audits])
    else:
        for line in FORMATS[arguments.format](audits, arguments.to):
            print(line)
    return int(failed)


def _with_progress(projects: Iterable[_Item], verb: str) -> list[_Item]:
    done, last = [], time.monotonic()
    for project in projects:
        done.append(project)
        if time.monotonic() - last >= _SECONDS_BETWEEN_PROGRESS:
            output.status(f"{verb} {counted(len(done), 'project')}...")
            last = time.monotonic()
    return done
