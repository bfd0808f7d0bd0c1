"""The stretch of a file that is one document, and where in its text each setting stands."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from relay_compat._document import envelope
from relay_compat._editing.syntax import Syntax
from relay_compat._editing.tree import Form, Node, SpellingError
from relay_compat._findings import Finding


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


UNCHECKED = "unchecked"  # the code for what may be a document, but can't be read as it stands


class Sign(IntEnum):
    """What shows that a table in YAML is Relay's, weakest first. An application's own may look the same."""

    SECTIONS = 0  # it has Relay's sections
    ALONE = 1  # and is the whole file
    VERSION = 2  # and a config version that can be Relay's, and no keys of an application's
    COMPONENT = 3  # it names a kind of component


@dataclass(eq=False)
class Block:
    path: str
    text: str  # as if it were a file of its own
    syntax: Syntax
    span: slice  # what `spell(text)` may replace in the file's text
    spell: Callable[[str], str] = str
    line: int | None = None  # where it starts, if it isn't the whole file
    keeps_lines: bool = True  # false for a quoted or encoded string, whose lines aren't the file's
    borrows: bool = False  # it has an alias of something outside it
    data: Any = None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.text, self.syntax, self.data)

    def located(self, finding: Finding) -> Finding:
        """A finding about this block's text or fields, with the line in the file."""
        if finding.path != self.path:
            return finding
        line = finding.line or (self.outline.line_of(finding.field) if finding.field else None)
        if self.line:
            line = self.line + line - 1 if line and self.keeps_lines else self.line
        return replace(finding, line=line)


class Contents(NamedTuple):
    blocks: list[Block]
    findings: list[Finding]  # about what may be a document, and couldn't be read
    lent: list[Any]  # what the rest of the file takes out of the blocks, through aliases
