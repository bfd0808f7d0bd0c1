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
        components = _components(self.root, data)
        self.settings = components.pop(envelope.KIND, None)
        # Findings name the observability settings from their own table, and another component's from its kind.
        self.nodes = dict(_fields(self.root))
        for kind, config in components.items():
            self.nodes |= _fields(config, kind)
        if self.settings:
            self.nodes |= _fields(self.settings)
        self._line_ends = [found.start() for found in re.finditer("\n", f"\n{text}")]

    def line_at(self, place: float) -> int:
        return bisect_left(self._line_ends, place)

    def line_of(self, field: str) -> int | None:
        """A key that isn't written counts as its table."""
        while field and field not in self.nodes:
            field = field.rpartition(".")[0]
        return self.line_at(self.nodes[field].place) if field else None


def _components(root: Node, data: Any) -> dict[str, Node]:
    """The settings of each kind. A text may hold a whole document, a lone component or only Relay's settings."""
    whole = envelope.whole(data)
    if root.form is Form.VALUE or any(envelope.faults(whole, None)) or "components" not in whole:
        return {}
    if "components" in data:
        listing = root.get("components")
        parts = listing.members if listing else []
    elif "kind" in data:
        parts = [root]
    else:
        return {envelope.KIND: root}
    configs = zip(whole["components"], (part.get("config") for part in parts), strict=False)
    return {part["kind"]: config for part, config in configs if config}


def _fields(node: Node, field: str = "") -> Iterator[tuple[str, Node]]:
    """Every node, by the name that findings give it."""
    yield field, node
    for index, child in enumerate(node.members):
        yield from _fields(child, f"{field}[{index}]" if node.is_list else f"{field}.{child.name}".removeprefix("."))
