"""ATOF events as Relay's own streams spell them."""

import json
from itertools import count
from typing import Any

from relay_compat._document.hub import AtofStream
from relay_compat._sender.wire import Item


def encode(event: Any, stream: AtofStream) -> Item:
    text = event.to_json()
    if stream.field_name_policy == "replace_dots":
        text = json.dumps(json.loads(text, object_hook=_without_dots), ensure_ascii=False, separators=(",", ":"))
    return Item(text.encode())


def pack(events: list[Item]) -> bytes:
    return b"".join(event.data + b"\n" for event in events)


def _without_dots(table: dict[str, Any]) -> dict[str, Any]:
    """{"a.b": 1, "a_b": 2} becomes {"a_b": 1, "a_b_2": 2}: keys with dots choose first."""
    renamed: dict[str, Any] = {}
    for key in sorted(table, key=lambda key: "." not in key):
        name = key.replace(".", "_")
        if name in renamed:
            name = next(other for number in count(2) if (other := f"{name}_{number}") not in renamed)
        renamed[name] = table[key]
    return renamed
