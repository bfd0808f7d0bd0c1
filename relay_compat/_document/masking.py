"""A config that is safe to show."""

import re
from collections.abc import Iterator
from typing import Any

from relay_compat._document import envelope
from relay_compat._document.hub import Config
from relay_compat._releases import HUB_VERSION
from relay_compat._text import MASK, PLACE, mask_url, mask_urls

SECRET_KEY = re.compile(r"header|auth|bearer|cookie|credential|passw|pwd|secret|token|[_.-]key\b|key_id|apikey", re.I)
POINTER_KEY = re.compile(r"(_env|_var|_file)$|^private_key$")  # these only say where a secret is
_SCHEME = re.compile(r"(\bbearer|\bbasic(?= +\S{8})|(?<!\S)(?:-u|--user)(?= +\S+:)) +['\"]?[^\s'\"]+", re.I)
_EMBEDDED = re.compile(r"(?<![\w.-])([\w.-]++)=(?!\$\{)")  # as in a connection string, or a list of variables
_TOKEN = re.compile(r"(?<![a-z\d])(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{20,}", re.I)
_URL = re.compile(r"(\w+://|\$\{|[^\s:]+:\S*@)[^\n]*\Z")
_FLAG = re.compile(r"--?[\w-]+")


def masked_document(config: Config) -> envelope.Document:
    shown = config.model_copy(deep=True)
    for table in shown.tables():
        table.unknown.update(dict.fromkeys(table.unknown, MASK))  # a misspelled `headers` holds secrets too
    document = envelope.with_component(config._document, config={"version": HUB_VERSION, **shown.written()})
    masked: envelope.Document = _masked(document, is_secret=False)
    return masked


def masked_text(text: str) -> str:
    """Hides what looks like a secret inside a longer value, and keeps the number of lines."""
    shown = _TOKEN.sub(MASK, without_logins(mask_url(text) if _URL.match(text) else text))
    if embedded := next((each for each in _EMBEDDED.finditer(shown) if SECRET_KEY.search(each[1])), None):
        return shown[: embedded.end()] + "\n".join(MASK for _ in shown[embedded.end() :].split("\n"))
    return shown


def without_logins(text: str) -> str:
    return _SCHEME.sub(rf"\1 {MASK}", mask_urls(text))


def after_secret_flags(items: list[Any]) -> Iterator[tuple[Any, bool]]:
    """Each item, and whether it follows one like "--token"."""
    for before, item in zip([None, *items], items, strict=False):
        yield item, isinstance(before, str) and bool(_FLAG.fullmatch(before) and SECRET_KEY.search(before))


def _masked(value: Any, *, is_secret: bool, may_point: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            _header_name(key) if is_secret else key: _masked(
                item,
                is_secret=is_secret or bool(SECRET_KEY.search(key)),
                may_point=may_point or bool(POINTER_KEY.search(key)),
            )
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        items = ((item, is_flagged) for item, is_flagged in after_secret_flags(value) if item is not None)
        return [_masked(item, is_secret=is_secret or is_flagged) for item, is_flagged in items]
    if is_secret and not (may_point and PLACE.fullmatch(str(value))):
        return MASK
    return masked_text(value) if isinstance(value, str) else value


def _header_name(key: str) -> str:
    """Someone may have typed the whole header as its name."""
    return re.sub(r"(?s)[\s:=].*", f" {MASK}", key)
