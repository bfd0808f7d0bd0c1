"""The scan's findings about what it couldn't check, and those that the user has switched off."""

import re
from collections.abc import Collection, Iterable

from relay_compat._detect.parsing import text_if_readable
from relay_compat._findings import Finding, info

UNCHECKED = "unchecked"
NEW_CONTENT = "new-content"
_COMMENT = re.compile(r"#\s*relay-compat:\s*ignore(-file)?\s*\[([^][]*)\]")


def unchecked(message: str, path: str, line: int | None = None, hint: str | None = None) -> Finding:
    """Makes a finding about what the scan couldn't check. It keeps a project from `ready`, and fails no scan."""
    return info(UNCHECKED, message, path=path, line=line, hint=hint)


def is_unchecked(finding: Finding) -> bool:
    return finding.code in (UNCHECKED, "component-unchecked")


class Silencer:
    """Leaves out the findings that `--ignore`, or a comment in their file, switches off."""

    def __init__(self, codes: Collection[str]) -> None:
        self._codes = codes
        self._comments: dict[str, dict[str, set[int | None]]] = {}

    def __call__(self, findings: Iterable[Finding]) -> list[Finding]:
        """Gives those that remain, each once."""
        return [each for each in dict.fromkeys(findings) if each.code not in self._codes and not self._in_file(each)]

    def _in_file(self, finding: Finding) -> bool:
        if finding.path is None:
            return False
        if finding.path not in self._comments:
            self._comments[finding.path] = _silenced_in(finding.path)
        lines = self._comments[finding.path].get(finding.code, set())
        return bool(lines) and (finding.line is None or None in lines or finding.line in lines)


def _silenced_in(path: str) -> dict[str, set[int | None]]:
    """Reads a file's comments: each code with its lines, or with None for the whole file.

    A comment that stands alone is about the next line.
    """
    found: dict[str, set[int | None]] = {}
    line_end = r"\r\n?|\n" if path.endswith(".py") else r"\n"  # as the file's own reader counts lines
    for number, line in enumerate(re.split(line_end, text_if_readable(path)), 1):
        for whole_file, codes in _COMMENT.findall(line):
            for code in codes.split(","):
                found.setdefault(code.strip(), set()).add(
                    None if whole_file else number + line.lstrip().startswith("#")
                )
    return found
