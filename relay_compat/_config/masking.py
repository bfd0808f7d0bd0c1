"""A config that is safe to show."""

import re
from typing import Any

from relay_compat._config import outer
from relay_compat._config.hub import Config
from relay_compat._config.table import NEWEST_VERSION
from relay_compat._text import MASK, mask_urls

SECRET_KEY = re.compile(r"header|auth|bearer|cookie|credential|passw|secret|token|[_.-]key\b|key_id|apikey", re.I)
POINTER_KEY = re.compile(r"(_env|_var|_file)$|^private_key$")  # these only say where a secret is
PLACE = re.compile(r"[A-Z_][A-Z0-9_]*|[./~]\S*")  # anything else there may be a secret typed in the wrong field


def masked_document(config: Config) -> outer.Document:
    shown = config.model_copy(deep=True)
    for table in shown.tables():
        table.unknown.update(dict.fromkeys(table.unknown, MASK))  # a misspelled `headers` holds secrets too
    document = outer.with_component(config._document, config={"version": NEWEST_VERSION, **shown.written()})
    masked: outer.Document = _masked(document, is_secret=False)
    return masked


def _masked(value: Any, *, is_secret: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: _masked(item, is_secret=is_secret or bool(SECRET_KEY.search(key) and not POINTER_KEY.search(key)))
            if key not in ("header_env", "header_file") or not isinstance(item, dict)
            else {name: place if PLACE.fullmatch(str(place)) else MASK for name, place in item.items()}
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_masked(item, is_secret=is_secret) for item in value if item is not None]
    return MASK if is_secret else mask_urls(value) if isinstance(value, str) else value
