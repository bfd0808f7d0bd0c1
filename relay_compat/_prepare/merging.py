"""Merges documents exactly as a release does: as plain data, whatever their dialects."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from relay_compat._convert.dialect import Dialect
from relay_compat._document import envelope
from relay_compat._document.destinations import SIGNAL_LISTS
from relay_compat._prepare.discovery import Layer


def merge(layers: Iterable[Layer], dialect: Dialect) -> envelope.Document:
    """`layers` are weakest first."""
    merged: envelope.Document = {"components": []}
    for document, _, scope, _ in layers:
        parts = list(merged["components"])
        slots = {part["kind"]: index for index, part in enumerate(parts)}
        for part in document.get("components", ()):
            if scope is None:
                part = {"enabled": True, **part}
            elif dialect.skips_disabled_files and part.get("enabled") is False:
                continue
            if (slot := slots.pop(part["kind"], None)) is None:
                parts.append(part)
                continue
            adds_to = partial(dialect.adds_to, part["kind"])
            config = deep_merge(parts[slot].get("config", {}), part.get("config", {}), adds_to)
            parts[slot] = parts[slot] | part | {"config": config}
        merged = deep_merge(merged, document) | {"components": parts}
    return merged


def deep_merge(weaker: Any, stronger: Any, adds_to: Callable[[str], bool] = lambda _: False, name: str = "") -> Any:
    if isinstance(weaker, dict) and isinstance(stronger, dict):
        return weaker | {
            key: deep_merge(weaker.get(key), value, adds_to, f"{name}.{key}" if name else key)
            for key, value in stronger.items()
        }
    if isinstance(weaker, list) and isinstance(stronger, list) and adds_to(name):
        return stronger + weaker if stronger or name not in SIGNAL_LISTS else []
    return stronger
