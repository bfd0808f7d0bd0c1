"""A document's text with its secrets hidden, line for line: in values, and in comments too."""

import re
from collections.abc import Iterator
from typing import Any

from relay_compat._document import hub
from relay_compat._document.syntax.languages import Syntax
from relay_compat._document.syntax.tree import COMMENT
from relay_compat._document.table import Table
from relay_compat._document.urls import PLACEHOLDER
from relay_compat._secrets import (
    MASK,
    after_secret_flags,
    is_place,
    is_pointer,
    mask_logins,
    mask_value,
    may_hold_secret,
)

_SETTINGS = {name for model in vars(hub).values() if isinstance(model, type(Table)) for name in model.model_fields}
_ASSIGNED = re.compile(r"""(?<![\w.-])([\w.-]++)["']?(?:\s*=|:(?!//))\s*(?=(["'])|)""")
_ONLY_A_KEY = re.compile(r"[- ]*+(?:[\w.-]++:)?\s*+(?:[&#].*\s*)?")
_WORD = re.compile(r"[\w+-]{4,}")
# Letters mixed with digits, in a shorter run than in a value: hiding too much of a comment is harmless.
_LIKELY_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{7,}|[sp]k[-_].+")


class Masker:
    def __init__(self, config: hub.Config, syntax: Syntax) -> None:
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
