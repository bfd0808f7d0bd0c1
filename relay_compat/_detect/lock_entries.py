"""Finds Relay's entries in a TOML lockfile without parsing the rest, which would be nearly all of a scan's cost."""

import re
from collections.abc import Iterator
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, canonical
from relay_compat._detect.texts import listed
from relay_compat._errors import UnreadableError
from relay_compat._files import decode, parse_toml

Entry = dict[str, Any]

_WORTH_CUTTING = 16 * 1024
# In a multi-line string a header is only text, and a merge conflict can stand anywhere.
_NEEDS_FULL_PARSE = (b'"""', b"'''", b"<<<<<<<", b">>>>>>>")
_CHARACTER_ESCAPE = re.compile(rb"\\[uUx]")
_NAME_KEY = re.compile(rb"""[ \t]*["']?name["']?[ \t]*=""")


def relay_entries(data: bytes, path: str, array: str) -> list[Entry]:
    """The tables of the array of tables `array` that are named for one of Relay's packages."""
    entries = by_short_cut(data, array) if len(data) > _WORTH_CUTTING else None
    return by_full_parse(data, path, array) if entries is None else entries


def all_entries(data: bytes, path: str, array: str) -> list[Entry]:
    return [entry for entry in listed(parse_toml(decode(data, path), path).get(array)) if isinstance(entry, dict)]


def by_full_parse(data: bytes, path: str, array: str) -> list[Entry]:
    return [entry for entry in all_entries(data, path, array) if canonical(entry.get("name")) in PYTHON_PACKAGES]


def by_short_cut(data: bytes, array: str) -> list[Entry] | None:
    """None where only the full parse can tell."""
    header = f"\n[[{array}]]".encode()
    if header not in data or any(mark in data for mark in _NEEDS_FULL_PARSE):
        return None
    if b"\\" in data and _CHARACTER_ESCAPE.search(data):
        return None
    try:
        last_line = data[-4096:].rstrip().rpartition(b"\n")[2]
        if last_line != b"]":
            all_entries(last_line, "", array)  # raises if the file was cut short
        return [entry for piece in _pieces(data, header) for entry in by_full_parse(piece, "", array)]
    except UnreadableError:
        return None


def _pieces(data: bytes, header: bytes) -> Iterator[bytes]:
    """The text above the first header, then each entry whose name holds "nemo"."""
    lowered = data.lower()
    end = data.find(header) + 1
    yield data[:end]
    while (found := lowered.find(b"nemo", end)) >= 0:
        if _NAME_KEY.match(data, data.rfind(b"\n", 0, found) + 1):
            end = data.find(header, found) + 1 or len(data)
            yield data[data.rfind(header, 0, found) : end]
        else:
            end = data.find(b"\n", found) + 1 or len(data)
