"""A config that is safe to show."""

import re
from typing import Any

from relay_compat._document import envelope
from relay_compat._document.hub import Config
from relay_compat._releases import HUB_VERSION
from relay_compat._secrets import MASK, after_secret_flags, is_place, is_pointer, mask_value, may_hold_secret


def masked_document(config: Config) -> envelope.Document:
    shown = config.model_copy(deep=True)
    for table in shown.tables():
        table.unknown.update(dict.fromkeys(table.unknown, MASK))  # a misspelled `headers` holds secrets too
    document = envelope.with_component(config._document, config={"version": HUB_VERSION, **shown.written()})
    masked: envelope.Document = _masked(document, is_secret=False)
    return masked


def _masked(value: Any, *, is_secret: bool, may_point: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            _header_name(key) if is_secret else key: _masked(
                item,
                is_secret=is_secret or may_hold_secret(key),
                may_point=may_point or is_pointer(key),
            )
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        items = ((item, is_flagged) for item, is_flagged in after_secret_flags(value) if item is not None)
        return [_masked(item, is_secret=is_secret or is_flagged) for item, is_flagged in items]
    if is_secret and not (may_point and is_place(str(value))):
        return MASK
    return mask_value(value) if isinstance(value, str) else value


def _header_name(key: str) -> str:
    """Someone may have typed the whole header as its name."""
    return re.sub(r"(?s)[\s:=].*", f" {MASK}", key)
