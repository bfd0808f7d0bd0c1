"""Qualifies a verdict with what it doesn't cover."""

from collections.abc import Iterable

from relay_compat._components import judging
from relay_compat._document import block
from relay_compat._findings import Finding
from relay_compat._text import printable


def unchecked_parts(findings: Iterable[Finding]) -> list[str]:
    """Components by their kind, and parts of a YAML file by their line."""
    parts = []
    for finding in findings:
        if finding.code == judging.UNCHECKED:
            parts.append(str(finding.field))
        elif finding.code == block.UNCHECKED:
            parts.append(f"line {finding.line}")
    return list(dict.fromkeys(parts))


def proviso(findings: Iterable[Finding]) -> str:
    parts = unchecked_parts(findings)
    return f" (unchecked: {printable(', '.join(parts))})" if parts else ""
