"""Where in a document's text each setting stands."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from relay_compat._document import envelope
from relay_compat._document.syntax.languages import Syntax
from relay_compat._document.syntax.tree import Form, Node, SpellingError


class Outline:
    def __init__(self, text: str, syntax: Syntax, data: Any) -> None:
        try:
            self.root = syntax.parse(text)
        except SpellingError:
            self.root = Node(Form.VALUE)  # no field has a line then, and nothing can be rewritten
        self.settings = _settings(self.root, data)
        self.nodes = dict(_fields(self.root))
        if self.settings:  # findings name the observability settings from their own table, and all else from the top
            self.nodes |= _fields(self.settings)
        self._line_ends = [found.start() for found in re.finditer("\n", f"\n{text}")]

    def line_at(self, place: float) -> int:
        return bisect_left(self._line_ends, place)

    def line_of(self, field: str) -> int | None:
        """A key that isn't written counts as its table."""
        while field and field not in self.nodes:
            field = field.rpartition(".")[0]
        return self.line_at(self.nodes[field].place) if field else None


def _settings(root: Node, data: Any) -> Node | None:
    """A text may hold a whole document, a lone component or only the settings."""
    whole = envelope.whole(data)
    if root.form is Form.VALUE or any(envelope.faults(whole, None)) or not (part := envelope.component(whole)):
        return None
    if "components" in data:
        listing = root.get("components")
        index: int = whole["components"].index(part)
        return listing.members[index].get("config") if listing and listing.members else None
    return root.get("config") if "kind" in data else root


def _fields(node: Node, field: str = "") -> Iterator[tuple[str, Node]]:
    """Every node, by the name that findings give it."""
    yield field, node
    for index, child in enumerate(node.members):
        yield from _fields(child, f"{field}[{index}]" if node.is_list else f"{field}.{child.name}".removeprefix("."))
