"""A doubt is a finding about what the scan couldn't check. It keeps a project from `ready`, and fails no scan."""

from relay_compat._findings import Finding, info

UNCHECKED = "unchecked"


def doubt(message: str, path: str, line: int | None = None, hint: str | None = None) -> Finding:
    return info(UNCHECKED, message, path=path, line=line, hint=hint)


def is_doubt(finding: Finding) -> bool:
    return finding.code in (UNCHECKED, "component-unchecked")
