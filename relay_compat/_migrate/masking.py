"""A document's text with its secrets hidden, line for line: in values, and in comments too."""

import re
from collections.abc import Iterator
from typing import Any

from relay_compat._config import hub
from relay_compat._config.masking import PLACE, POINTER_KEY, SECRET_KEY
from relay_compat._config.table import Table
from relay_compat._config.urls import PLACEHOLDER
from relay_compat._migrate.syntax.parsing import decode, parse
from relay_compat._migrate.syntax.printing import render
from relay_compat._migrate.syntax.tree import COMMENT
from relay_compat._text import MASK, mask_urls

_SETTINGS = {name for model in vars(hub).values() if isinstance(model, type(Table)) for name in model.model_fields}
_ASSIGNED = re.compile(r"""(?<![\w.-])([\w.-]++)["']?(?:\s*=|:(?!//))\s*(?=(["'])|)""")
_SCHEME = re.compile(r"(\bbearer|\bbasic(?= +\S{8})|(?<!\S)(?:-u|--user)(?= +\S+:)) +['\"]?[^\s'\"]+", re.I)
_EMBEDDED = re.compile(r"(?<![\w.-])([\w.-]++)=(?!\$\{)")  # as in a connection string, or a list of variables
_WORD = re.compile(r"[\w+-]{4,}")
# Letters mixed with digits: a long run in a value, and a shorter one in a comment, where hiding too much is harmless.
_TOKEN = re.compile(r"(?<![a-z\d])(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{20,}", re.I)
_LIKELY_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{7,}|[sp]k[-_].+")


class Masker:
    def __init__(self, config: hub.Config, is_json: bool) -> None:
        tables = (*config.tables(), *(config.opentelemetry._dormant if config.opentelemetry else ()))
        unknown = [table.unknown for table in tables]  # a misspelled `headers` holds secrets too
        self.secrets = {*_secrets(config._document), *_secrets(unknown, is_secret=True)}
        self.words = {word for secret in self.secrets for word in _WORD.findall(secret)} - {"Bearer", "Basic"}
        self.is_json = is_json

    def text(self, text: str) -> str:
        root = parse(text, self.is_json)
        for node in root.walk():
            node.lead, node.trail = COMMENT.sub(self.comment, node.lead), COMMENT.sub(self.comment, node.trail)
            node.text = node.text and self.value(node.text)
        return render(root, text, self.is_json)

    def value(self, spelled: str) -> str:
        value = str(decode(spelled, self.is_json))
        shown = _TOKEN.sub(MASK, _SCHEME.sub(rf"\1 {MASK}", mask_urls(value)))
        if embedded := next((each for each in _EMBEDDED.finditer(shown) if SECRET_KEY.search(each[1])), None):
            shown = shown[: embedded.end()] + "\n".join(MASK for _ in shown[embedded.end() :].split("\n"))
        if value in self.secrets or (shown != value and value not in spelled):
            return '"' + "\n".join(MASK for _ in spelled.split("\n")) + '"'
        return spelled.replace(value, shown, 1)

    def comment(self, found: re.Match[str]) -> str:
        text = _SCHEME.sub(rf"\1 {MASK}", mask_urls(found[0]))
        for assigned in _ASSIGNED.finditer(text):
            name, is_quoted = assigned[1], assigned[2]
            if SECRET_KEY.search(name) or name == "key" or (is_quoted and name not in _SETTINGS):
                text = text[: assigned.end()] + MASK * (assigned.end() < len(text))
                break
        return _WORD.sub(lambda word: MASK if word[0] in self.words or _LIKELY_TOKEN.match(word[0]) else word[0], text)


def _secrets(value: Any, *, is_secret: bool = False, may_point: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            points = may_point or bool(POINTER_KEY.search(key))
            yield from _secrets(item, is_secret=is_secret or bool(SECRET_KEY.search(key)), may_point=points)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, is_secret=is_secret, may_point=may_point)
    elif is_secret and isinstance(value, str) and not (PLACE if may_point else PLACEHOLDER).fullmatch(value):
        yield value
