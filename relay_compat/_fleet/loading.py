"""Tells how a project comes by each of its documents: through relay-compat, by name, or by Relay's discovery."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from relay_compat._detect.texts import MANIFEST_LIMIT, logical_lines
from relay_compat._document.files import read_text
from relay_compat._errors import UnreadableError
from relay_compat._fleet.python_source import ANY_DOCUMENT, Source
from relay_compat._fleet.walk import PROJECT_FILE

_LAUNCH = re.compile(r"""relay[-_]compat["',\s]+run\b|RELAY_COMPAT_CONFIG""")
_DOCUMENT_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.(?:toml|json)\b")


class Loading:
    def __init__(self, sources: Iterable[Source], launchers: Iterable[str]) -> None:
        self._endings: set[str] = set()
        self.names_project_file = False
        for source in sources:
            self._endings |= source.loads
            self.names_project_file |= source.names_project_file
        for path in launchers:
            with suppress(UnreadableError):  # these only ever excuse a document, so no fault is missed
                for _, line in logical_lines(read_text(path, MANIFEST_LIMIT)):
                    if launch := _LAUNCH.search(line):
                        self._endings.update(_DOCUMENT_NAME.findall(line, launch.end()) or [ANY_DOCUMENT])
                    self.names_project_file |= PROJECT_FILE.as_posix() in line

    def through_compat(self, documents: list[str]) -> set[str]:
        if ANY_DOCUMENT in self._endings:
            return set(documents)
        return {path for ending in self._endings for path in _best_matches(ending, documents)}


def _best_matches(ending: str, documents: list[str]) -> list[str]:
    """The documents that share the longest tail with `ending`, which may be a path inside a container."""
    parts = PurePosixPath(ending).parts
    for start in range(max(0, len(parts) - 8), len(parts)):
        if matches := [path for path in documents if Path(path).parts[start - len(parts) :] == parts[start:]]:
            return matches
    return []
