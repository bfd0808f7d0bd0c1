"""Copies whatever a caller passes into plain data, within limits."""

import os
import re
from collections.abc import Mapping
from datetime import date, time
from itertools import count
from typing import Any

from relay_compat._document.files import MAX_DEPTH, MAX_VALUES
from relay_compat._document.table import Table
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._findings import error


def to_plain_data(data: Any, path: str | None = None, *, dates_as_text: bool = False) -> Any:
    seen = count()

    def copy(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise UnreadableError([error("input-too-deep", f"is nested deeper than {MAX_DEPTH} levels", path=path)])
        if next(seen) > MAX_VALUES:
            raise UnreadableError(
                [error("input-too-large", f"holds more than {MAX_VALUES} keys and values", path=path)]
            )
        if isinstance(value, Table):
            value = value.written()
        elif hasattr(value, "to_dict"):
            value = value.to_dict()
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                raise ConfigError([error("invalid-value", "has a key that is not text", path=path)])
            return {copy(key, depth): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        if isinstance(value, date | time) and dates_as_text:  # TOML has them; what code passes to Relay is JSON
            return value.isoformat()
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise ConfigError([error("invalid-value", "holds text that is not valid Unicode", path=path)])
        return value

    return copy(data, 0)
