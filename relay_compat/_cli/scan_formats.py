"""The reports of a scan. In each, text from scanned files stays text."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence

from relay_compat._cli import output
from relay_compat._findings import Finding
from relay_compat._fleet.audit import Audit
from relay_compat._fleet.doubts import is_doubt
from relay_compat._fleet.summary import commands, project_table, totals
from relay_compat._fleet.upgrade import Upgrade
from relay_compat._releases import Release
from relay_compat._text import printable

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_~\[\]<>|&$#@]|:(?=[:/])|(?<=www)\.")
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}


def text(audits: Sequence[Audit], target: Release | None) -> Iterator[str]:
    for audit in audits:
        for finding in audit.findings:
            yield output.painted_finding(finding, sys.stdout)
        for words, command in commands(audit).items():
            yield output.inert(f"  {words}: {printable(command)}")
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
            yield from ("", f"{words.capitalize()}:", "", f"    {output.inert(printable(command))}")


def github(audits: Sequence[Audit], target: Release | None) -> Iterator[str]:
    for audit in audits:
        for finding in audit.findings:
            command = audit.upgrade and _command_for(finding, audit.upgrade)
            message = _sentence(finding) + (f"; run: {command}" if command else "")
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
    return upgrade.verify if is_doubt(finding) else None


def _sentence(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.field, finding.message))) + (f" ({finding.hint})" if finding.hint else "")


def _escaped(value: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(value))


def _percent(value: str, special: str) -> str:
    return printable(value).translate({ord(char): f"%{ord(char):02X}" for char in special})
