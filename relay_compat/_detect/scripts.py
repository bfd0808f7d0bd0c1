"""The header in which a script names its own dependencies (PEP 723)."""

import re
from pathlib import Path

from relay_compat._detect.evidence import Clue
from relay_compat._detect.locks import toml_lock
from relay_compat._detect.manifests import script_metadata
from relay_compat._detect.overrides import with_overrides_applied
from relay_compat._detect.texts import MANIFEST_LIMIT
from relay_compat._document.files import parse_toml, read_bytes
from relay_compat._errors import UnreadableError

_OPENING = b"# /// script"
_COMMENTS = re.compile(r"(?m)^# /// script[ \t]*\n((?:#.*\n)*+)")
_CLOSING = re.compile(r"(?m)^# ///[ \t]*$")


def script(path: Path) -> list[Clue]:
    return script_header(path, read_bytes(path, MANIFEST_LIMIT))


def script_header(path: Path, data: bytes) -> list[Clue]:
    """What the script says, and the lock that `uv lock --script` puts beside it."""
    if _OPENING not in data:
        return []
    source = b"\n".join([*data.splitlines(), b""]).decode("utf-8-sig", "replace")
    comments = _COMMENTS.search(source)
    if not comments or "relay" not in comments[1].lower() or not (closing := _CLOSING.search(comments[1])):
        return []
    lines_above = "\n" * source.count("\n", 0, comments.start(1))  # so that each line keeps its number
    text = lines_above + re.sub(r"(?m)^# ?", "", comments[1][: closing.start()])
    lock = path.with_name(f"{path.name}.lock")
    try:
        asked = list(script_metadata(path, text, parse_toml(text, str(path))))
        return with_overrides_applied([*asked, *(toml_lock(lock) if lock.is_file() else ())])
    except UnreadableError as problem:
        return list(problem.findings)
