"""A unified diff that is safe to put in a log."""

import re
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

from relay_compat._migrate.documents import Document
from relay_compat._migrate.masking import Masker
from relay_compat._text import printable

_LONG_STRETCH = 200


class _Matcher(SequenceMatcher[str]):
    """Halves a long stretch at a line that stands once in the new text; difflib alone takes quadratic time."""

    a: list[str]
    b2j: dict[str, list[int]]

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if ahi and bhi and ahi - alo > _LONG_STRETCH:
            for old in range((alo + ahi) // 2, ahi):
                places = self.b2j.get(self.a[old], [])
                if len(places) == 1 and blo <= places[0] < bhi:
                    return Match(old, places[0], 1)
        return super().find_longest_match(alo, ahi, blo, bhi)


def diff(document: Document, text: str) -> Iterator[str]:
    """Lines are compared as they are, and shown with their secrets masked."""
    masker = Masker(document.config, document.is_json)
    old, new = _lines(masker.text(document.text)), _lines(masker.text(text))
    yield from (f"{mark} {printable(document.path)}\n" for mark in ("---", "+++"))
    for group in _Matcher(None, _lines(document.text), _lines(text)).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from (_shown(" " if tag == "equal" else "-", line) for line in old[old_start:old_end])
            yield from (_shown("+", line) for line in new[new_start:new_end] if tag != "equal")


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _shown(mark: str, line: str) -> str:
    content = line.rstrip("\r\n")
    line_end = line[len(content) :] or "\n\\ No newline at end of file\n"
    return mark + "\t".join(map(printable, content.split("\t"))) + line_end
