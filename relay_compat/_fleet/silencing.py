"""Findings that `--ignore` or a comment in their file switches off."""

import re
from collections.abc import Collection, Iterable

from relay_compat._detect.texts import MANIFEST_LIMIT
from relay_compat._document.files import read_text
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding

_COMMENT = re.compile(r"#\s*relay-compat:\s*ignore(-file)?\s*\[([^][]*)\]")


class Silencer:
    def __init__(self, codes: Collection[str]) -> None:
        self._codes = codes
        self._comments: dict[str, set[tuple[str, int | None]]] = {}

    def __call__(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those that remain, each once."""
        return [each for each in dict.fromkeys(findings) if each.code not in self._codes and not self._in_file(each)]

    def _in_file(self, finding: Finding) -> bool:
        if finding.path is None:
            return False
        if finding.path not in self._comments:
            self._comments[finding.path] = _silenced_in(finding.path)
        return any(
            code == finding.code and (line in (None, finding.line) or finding.line is None)
            for code, line in self._comments[finding.path]
        )


def _silenced_in(path: str) -> set[tuple[str, int | None]]:
    """Each code with its line, or None for the whole file. A comment that stands alone is about the next line."""
    try:
        text = read_text(path, MANIFEST_LIMIT)
    except UnreadableError:
        return set()
    return {
        (code.strip(), None if comment[1] else number + line.lstrip().startswith("#"))
        for number, line in enumerate(text.split("\n"), 1)
        for comment in _COMMENT.finditer(line)
        for code in comment[2].split(",")
    }
