"""Makes a tree hold given data, touching only the keys that differ."""

import datetime
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from relay_compat._document.syntax.tree import Form, Node

_NOT_TEXT = re.compile(r"true|false|null|inf|nan|yes|no|on|off|y|n", re.I)
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z/][\w./-]*+(?::[\w./-]++)*", re.A)
_FIRST_KEYS = ("version", "enabled", "type")


def canonical(data: Any) -> str:
    """Equal for equal data. Python's own == takes true for 1, and no NaN for itself."""
    return json.dumps(data, sort_keys=True, default=repr)


class Editor:
    def __init__(self, settings: Node, decode: Callable[[str], Any]) -> None:
        self.decode = decode
        self.orphans: list[float] = []  # where comments have lost what they were about
        quotes = Counter(_quote_of(node.text) for node in settings.walk())
        self.quote = max(('"', "'", ""), key=quotes.__getitem__)

    def remove(self, node: Node) -> None:
        if node.has_comments():
            self.orphans.append(node.place)
        node.erase()

    def update(self, node: Node, wanted: Any) -> None:
        if node.form is Form.VALUE:
            if canonical(self.decode(node.text)) != canonical(wanted):
                self.fill(node, wanted)
        elif node.is_list:
            self.update_list(node, wanted)
        else:
            self.update_table(node, wanted)

    def update_list(self, node: Node, wanted: list[Any]) -> None:
        entries = node.members
        for entry, value in zip(entries, wanted, strict=False):
            self.update(entry, value)
        for value in wanted[len(entries) :]:
            entry = self.fill(Node(Form.VALUE), value)
            node.children.append(entry)

    def update_table(self, table: Node, wanted: dict[str, Any]) -> None:
        wanted = self.with_merge_key(table, wanted)
        kept: dict[str, Node] = {}  # two tables that were merged may both have had a key
        for child in table.members:
            if child.name in wanted and child.name not in kept and _can_hold(child, wanted[child.name]):
                kept[child.name] = child
            else:
                self.remove(child)
        for name, value in wanted.items():
            if name in kept:
                self.update(kept[name], value)
            else:
                layout = table.layout if value and table.layout and table.layout.is_tall else None
                table.add(self.fill(Node(Form.VALUE, name, layout=layout), value), first=name in _FIRST_KEYS)

    def with_merge_key(self, table: Node, wanted: dict[str, Any]) -> dict[str, Any]:
        """YAML's `<<: *alias` stays, in place of the keys that it gives, unless it gives one that must go."""
        merge = table.get("<<")
        merged = self.decode(merge.text) if merge and merge.text.startswith("*") else None
        if not isinstance(merged, dict) or not merged.keys() <= wanted.keys():
            return wanted
        given = {key for key in merged if not table.get(key) and canonical(merged[key]) == canonical(wanted[key])}
        return {"<<": merged} | {key: value for key, value in wanted.items() if key not in given}

    def fill(self, node: Node, value: Any) -> Node:
        if isinstance(value, dict | list):
            named = value.items() if isinstance(value, dict) else ((None, entry) for entry in value)
            node.form, node.is_list = Form.BRACKETS, isinstance(value, list)
            node.children = [self.fill(Node(Form.VALUE, name, node.place), item) for name, item in named]
        elif isinstance(value, datetime.date | datetime.time):
            node.text = value.isoformat()
        elif isinstance(value, str):
            own_quote = _quote_of(node.text)
            node.text = _quoted(value, self.quote if own_quote is None else own_quote)
        else:
            node.text = json.dumps(value)
        return node


def _quote_of(spelled: str) -> str | None:
    """Empty for text without quotes, which only YAML has, and None for what isn't text."""
    if spelled.startswith(("'", '"')):
        return spelled[0]
    return "" if spelled[:1].isalpha() and not _NOT_TEXT.fullmatch(spelled) else None


def _quoted(text: str, quote: str) -> str:
    if not quote and _NEEDS_NO_QUOTES.fullmatch(text) and not _NOT_TEXT.fullmatch(text):
        return text
    if quote == "'" and text.isprintable() and "'" not in text:
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _can_hold(node: Node, value: Any) -> bool:
    if node.form is Form.VALUE:
        return True
    # With nothing in it, a table or list that only its children name would no longer be there.
    is_named = node.form in (Form.BRACKETS, Form.HEADER) or bool(value)
    return is_named and isinstance(value, list if node.is_list else dict)
