"""Where in a document's text each setting stands."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from relay_compat._document import envelope
from relay_compat._document.syntax.parsing import parse
from relay_compat._document.syntax.tree import Node
from relay_compat._findings import Finding
from relay_compat._migrate.documents import Document


class Outline:
    def __init__(self, document: Document) -> None:
        self.root = parse(document.text, document.is_json)
        self.settings = _settings(self.root, document)
        self.nodes = dict(_fields(self.settings)) if self.settings else {}
        self._line_ends = [offset for offset, char in enumerate(f"\n{document.text}") if char == "\n"]

    def line_at(self, place: float) -> int:
        return bisect_left(self._line_ends, place)

    def located(self, finding: Finding) -> Finding:
        """With the line of its field. A key that isn't written counts as its table."""
        field = finding.field or ""
        while field and field not in self.nodes:
            field = field.rpartition(".")[0]
        return replace(finding, line=self.line_at(self.nodes[field].place)) if field else finding


def _settings(root: Node, document: Document) -> Node | None:
    """A file may hold a whole document, a lone component or only the settings."""
    if (part := envelope.component(document.whole)) is None:
        return None
    if listing := root.get("components"):
        index: int = document.whole["components"].index(part)
        return listing.members[index].get("config")
    return root.get("config") if root.get("kind") else root


def _fields(node: Node, field: str = "") -> Iterator[tuple[str, Node]]:
    """Every node, by the name that findings give it."""
    yield field, node
    for index, child in enumerate(node.members):
        yield from _fields(child, f"{field}[{index}]" if node.is_list else f"{field}.{child.name}".removeprefix("."))
