"""Parses manifests and lockfiles within limits, and finds the line on which something stands."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relay_compat._errors import UnreadableError
from relay_compat._files import MIB, decode, parse_json, parse_toml, read_bytes, read_text, too_deep
from relay_compat._findings import error, warning

if TYPE_CHECKING:
    from relay_compat._editing.yaml_values import Value

MANIFEST_LIMIT = 8 * MIB
LOCK_LIMIT = 64 * MIB
_SOURCES = {
    **dict.fromkeys(("git", "vcs"), "git source"),
    **dict.fromkeys(("path", "editable", "directory", "virtual", "workspace"), "path source"),
    **dict.fromkeys(("url", "file", "archive"), "URL source"),
}


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    text = read_text(path, MANIFEST_LIMIT)
    return text, parse_toml(text, str(path))


def read_json(path: Path, limit: int = MANIFEST_LIMIT) -> tuple[str, dict[str, Any]]:
    text = read_text(path, limit)
    data = parse_json(text, str(path))
    if not isinstance(data, dict):
        raise UnreadableError([error("syntax-error", "is not a JSON object", path=str(path))])
    return text, data


def text_if_readable(path: str, limit: int = MANIFEST_LIMIT) -> str:
    """Gives a file's text, or none, for a caller that leaves it to others to report a broken file."""
    with suppress(UnreadableError):
        return read_text(path, limit)
    return ""


def read_for_pip(path: Path) -> str:
    """Reads a file as pip does, by its byte order mark: Windows PowerShell's `>` saves UTF-16."""
    data = read_bytes(path, MANIFEST_LIMIT)
    return decode(data, str(path), json.detect_encoding(data))


def parse_yaml(text: str, path: str) -> "Value":
    from relay_compat._editing.yaml_values import NOTHING, Composer, Fault

    try:
        return next(iter(Composer().roots(text)), NOTHING)
    except Fault as fault:
        line = text.count("\n", 0, fault.offset) + 1
        raise UnreadableError([error(fault.code, fault.message, path=path, line=line)]) from None


def parse_python(source: bytes, path: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about the file's style, and would quote it
            return ast.parse(source)
    except (RecursionError, MemoryError):
        raise too_deep(path) from None
    except (SyntaxError, ValueError) as problem:
        message = f"is not Python that this interpreter can parse: {getattr(problem, 'msg', problem)}"
        finding = warning("syntax-error", message, path=path, line=getattr(problem, "lineno", None) or None)
        raise UnreadableError([finding]) from None


def table(data: object, *keys: str) -> dict[str, Any]:
    """Gives the table under `keys`, or an empty one: these files are other tools' to validate."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def line_of(text: str, *landmarks: str) -> int | None:
    """Finds the line of the last landmark. Each is sought as a whole word after the one before, outside comments."""
    position, found = 0, None
    for landmark in landmarks:
        word = re.compile(rf"#.*|(?<![\w-])({re.escape(landmark)})(?![\w-])")
        found = next((match for match in word.finditer(text, position) if match[1]), None)
        position = found.end() if found else position
    return text.count("\n", 0, position) + 1 if found else None


def source_of(entry: dict[str, Any]) -> str | None:
    """Tells where a dependency's table says that it comes from, if not from an index."""
    return next((source for key, source in _SOURCES.items() if entry.get(key)), None)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line with its number, joined to the next where it ends in a backslash. Comments are left out."""
    start, parts = 0, []
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("#"):
            continue
        start = start or number
        parts.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\"):
            yield start, "".join(parts)
            start, parts = 0, []
    if parts:
        yield start, "".join(parts)
