"""Qualifies a verdict with what it doesn't cover."""

from collections.abc import Iterable

from relay_compat._document.block import UNCHECKED
from relay_compat._findings import Finding


def proviso(findings: Iterable[Finding]) -> str:
    parts = [f"line {finding.line}" for finding in findings if finding.code == UNCHECKED]
    return f" (unchecked: {', '.join(parts)})" if parts else ""
