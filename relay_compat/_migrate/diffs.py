"""A unified diff that is safe to put in a log: secrets are hidden line for line, in values and in comments."""

import re
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import Any, NamedTuple

from relay_compat._document import models
from relay_compat._document.models import Table
from relay_compat._document.stored import Document, File
from relay_compat._document.urls import PLACEHOLDER
from relay_compat._editing.syntax import Syntax
from relay_compat._editing.tree import COMMENT
from relay_compat._migrate.rewriting import Texts
from relay_compat._secrets import (
    MASK,
    after_secret_flags,
    is_place,
    is_pointer,
    mask_logins,
    mask_value,
    may_hold_secret,
)
from relay_compat._text import printable

_SETTINGS = {name for model in vars(models).values() if isinstance(model, type(Table)) for name in model.model_fields}
_ASSIGNED = re.compile(r"""(?<![\w.-])([\w.-]++)["']?(?:\s*=|:(?!//))\s*(?=(["'])|)""")
_ONLY_A_KEY = re.compile(r"[- ]*+(?:[\w.-]++:)?\s*+(?:[&#].*\s*)?")
_WORD = re.compile(r"[\w+-]{4,}")
# Letters mixed with digits, in a shorter run than in a value: hiding too much of a comment is harmless.
_LIKELY_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{7,}|[sp]k[-_].+")


class Masker:
    def __init__(self, config: models.Config, syntax: Syntax) -> None:
        tables = (*config.tables(), *(config.opentelemetry._dormant if config.opentelemetry else ()))
        unknown = [table.unknown for table in tables]  # a misspelled `headers` holds secrets too
        self.secrets = {*_secrets(config._document), *_secrets(unknown, is_secret=True)}
        self.words = {word for secret in self.secrets for word in _WORD.findall(secret)} - {"Bearer", "Basic"}
        self.syntax = syntax

    def text(self, text: str) -> str:
        root = self.syntax.parse(text)
        for node in root.walk():
            node.lead, node.trail = COMMENT.sub(self.comment, node.lead), COMMENT.sub(self.comment, node.trail)
            node.text = node.text and self.value(node.text)
        return self.syntax.render(root, text)

    def beside(self, text: str) -> str:
        """Other YAML on a line of the document's. More than its own key may be anything."""
        if _ONLY_A_KEY.fullmatch(text):
            return COMMENT.sub(self.comment, text)
        return MASK + text[len(text.rstrip("\r\n")) :]

    def value(self, spelled: str) -> str:
        if spelled.startswith("*"):  # a YAML alias shows only a name
            return spelled
        value = str(self.syntax.decode(spelled))
        shown = mask_value(value)
        if value in self.secrets or (shown != value and value not in spelled):
            return '"' + "\n".join(MASK for _ in spelled.split("\n")) + '"'
        return spelled.replace(value, shown, 1)

    def comment(self, found: re.Match[str]) -> str:
        text = mask_logins(found[0])
        for assigned in _ASSIGNED.finditer(text):
            name, is_quoted = assigned[1], assigned[2]
            if may_hold_secret(name) or name == "key" or (is_quoted and name not in _SETTINGS):
                text = text[: assigned.end()] + MASK * (assigned.end() < len(text))
                break
        return _WORD.sub(lambda word: MASK if word[0] in self.words or _LIKELY_TOKEN.match(word[0]) else word[0], text)


def _secrets(value: Any, *, is_secret: bool = False, may_point: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            points = may_point or is_pointer(key)
            yield from _secrets(item, is_secret=is_secret or may_hold_secret(key), may_point=points)
    elif isinstance(value, list):
        for item, is_flagged in after_secret_flags(value):
            yield from _secrets(item, is_secret=is_secret or is_flagged, may_point=may_point)
    elif is_secret and isinstance(value, str):
        only_points = is_place(value) if may_point else PLACEHOLDER.fullmatch(value)
        if not only_points:
            yield value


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
