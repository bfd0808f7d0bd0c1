"""What the text and Markdown reports both say, as plain strings."""

from collections import Counter
from collections.abc import Sequence

from relay_compat._fleet.audit import Audit
from relay_compat._fleet.upgrade import VERDICTS
from relay_compat._releases import Release
from relay_compat._text import counted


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
    offered = {
        "run": upgrade.migrate,
        "to settle it": upgrade.verify,
        "or leave the code as it is": upgrade.alternative,
    }
    return {words: command for words, command in offered.items() if command}
