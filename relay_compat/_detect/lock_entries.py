"""Finds Relay's entries in a TOML lockfile without parsing the rest, which would be nearly all of a scan's cost."""

import re
from collections.abc import Iterator
from typing import Any

from relay_compat._detect.evidence import PYTHON_PACKAGES, canonical
from relay_compat._detect.texts import listed
from relay_compat._document.files import decode, parse_toml
from relay_compat._errors import UnreadableError

Entry = dict[str, Any]

_WORTH_CUTTING = 16 * 1024
_CHARACTER_ESCAPE = re.compile(rb"\\[uUx]")
# A name that may be Relay's, or a merge conflict. Each pass over a lock counts, so one pattern finds both.
_TELLING_LINE = re.compile(rb"""\n[ \t"']*+(?:<<<<<<<|>>>>>>>|name[ \t"']*+=.*?(?:(?i:nemo)|"{3}|'{3}))""")
_MULTI_LINE_QUOTES = (re.compile(b'"""'), re.compile(b"'''"))  # twice as fast as `bytes.find`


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
    top = data.find(header) + 1
    if not top or (b"\\" in data and _CHARACTER_ESCAPE.search(data)):
        return None
    spans = list(_telling_entries(data, header, top))
    if spans and _may_be_quoted(data, spans[0].start, spans[-1].start):
        return None
    try:
        last_line = data[-4096:].rstrip().rpartition(b"\n")[2]
        if last_line != b"]":
            all_entries(last_line, "", array)  # raises if the file was cut short
        return [entry for span in (slice(top), *spans) for entry in by_full_parse(data[span], "", array)]
    except UnreadableError:
        return None


def _telling_entries(data: bytes, header: bytes, position: int) -> Iterator[slice]:
    while line := _TELLING_LINE.search(data, position):
        position = data.find(header, line.end()) + 1 or len(data)
        yield slice(data.rfind(header, 0, line.end()) + 1, position)


def _may_be_quoted(data: bytes, first: int, last: int) -> bool:
    """A header that is only text in a multi-line string has quotes on both sides, so the shorter side tells."""
    side = (0, last) if last < len(data) - first else (first, len(data))
    return any(quotes.search(data, *side) for quotes in _MULTI_LINE_QUOTES)
