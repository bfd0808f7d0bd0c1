"""A unified diff that is safe to put in a log."""

import re
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import NamedTuple

from relay_compat._document.stored import Document, File
from relay_compat._migrate.masking import Masker
from relay_compat._migrate.splicing import Texts
from relay_compat._text import printable

Step = tuple[str, int, int, int, int]  # what happens, to which old lines, and which new ones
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


class _Side(NamedTuple):
    """Lines are compared as they are, and shown with their secrets masked."""

    lines: list[str]
    shown: list[str]


def diff(file: File, texts: Texts) -> Iterator[str]:
    """It shows no line outside the documents, since we can't tell the secrets there."""
    in_lines = [document for document in file.documents if document in texts and document.block.keeps_lines]
    if in_lines:
        yield from _heading(file.path)
    growth = 0
    for document in in_lines:
        old, new = (_side_in(file, document, text) for text in (document.block.text, texts[document]))
        above = (document.block.line or 1) - 1
        yield from _hunks(old, new, above, above + growth, is_part=file.is_yaml)
        growth += len(new.lines) - len(old.lines)
    for document, text in texts.items():
        if not document.block.keeps_lines:  # a quoted or encoded string is shown as the text that it holds
            yield from _heading(document.place)
            masker = Masker(document.config, document.block.syntax)
            old, new = (_Side(_lines(each), _lines(masker.text(each))) for each in (document.block.text, text))
            yield from _hunks(old, new)


def _heading(name: str) -> Iterator[str]:
    return (f"{mark} {printable(name)}\n" for mark in ("---", "+++"))


def _side_in(file: File, document: Document, text: str) -> _Side:
    """The document's lines as they stand in the file, with what shares the first and the last of them."""
    block, masker = document.block, Masker(document.config, document.block.syntax)
    before = file.text[file.text.rfind("\n", 0, block.span.start) + 1 : block.span.start]
    is_line_start = file.text.endswith("\n", 0, block.span.stop)
    after = "" if is_line_start else file.text[block.span.stop : file.text.find("\n", block.span.stop) + 1 or None]
    shown = masker.beside(before) + block.spell(masker.text(text)) + masker.beside(after)
    return _Side(_lines(before + block.spell(text) + after), _lines(shown))


def _hunks(old: _Side, new: _Side, old_above: int = 0, new_above: int = 0, is_part: bool = False) -> Iterator[str]:
    for group in _Matcher(None, old.lines, new.lines).get_grouped_opcodes():
        steps = _with_even_context(group) if is_part else group
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = steps[0], steps[-1]
        yield f"@@ -{_range(old_above, old_start, old_end)} +{_range(new_above, new_start, new_end)} @@\n"
        for tag, old_start, old_end, new_start, new_end in steps:
            yield from (_shown(" " if tag == "equal" else "-", line) for line in old.shown[old_start:old_end])
            yield from (_shown("+", line) for line in new.shown[new_start:new_end] if tag != "equal")


def _with_even_context(steps: Sequence[Step]) -> list[Step]:
    """To `patch`, less context on one side means that the file ends there."""
    context = min(end - start if tag == "equal" else 0 for tag, start, end, _, _ in (steps[0], steps[-1]))
    first, last = (next(step for step in each if step[0] != "equal") for each in (steps, reversed(steps)))
    changes = steps[steps.index(first) : steps.index(last) + 1]
    before = ("equal", first[1] - context, first[1], first[3] - context, first[3])
    return [before, *changes, ("equal", last[2], last[2] + context, last[4], last[4] + context)]


def _range(above: int, start: int, end: int) -> str:
    return f"{above + start + 1},{end - start}" if end > start else f"{above + start},0"


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _shown(mark: str, line: str) -> str:
    content = line.rstrip("\r\n")
    line_end = line[len(content) :] or "\n\\ No newline at end of file\n"
    return mark + "\t".join(map(printable, content.split("\t"))) + line_end
