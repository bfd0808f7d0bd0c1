"""Builds the syntax tree of a YAML table. PyYAML says where each scalar ends; brackets are read as JSON's are."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from relay_compat._document.in_yaml.values import Fault, events
from relay_compat._document.syntax.parsing import REST_OF_LINE, SPACE, Parser
from relay_compat._document.syntax.tree import LINES, Form, Indented, Layout, Node, SpellingError

_COLON = re.compile(r"[ \t]*:")
_DASH = re.compile(r"-(?=\s|\Z)")
_SPACES = re.compile(r"[ \t]*")
_WHITE_SPACE = re.compile(r"\s*")
_PROPERTIES = re.compile(r"(?:[ \t]*[&!]\S*)*")
_NEXT_KEY = re.compile(r"[ \t]*:(?:\s|\Z)")


def parse(text: str, decode: Callable[[str], Any]) -> Node:
    try:
        return _YamlParser(f"\n{text}", decode).document()
    except Fault:
        raise SpellingError from None


class _YamlParser(Parser):
    def __init__(self, text: str, decode: Callable[[str], Any]) -> None:
        super().__init__(text, is_json=False)
        self.decode = decode
        scalars: list[Any] = [event for event in events(text) if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent)]
        spans = ((event.start_mark.index, event.end_mark.index) for event in scalars)
        # A literal block takes the empty lines after it, which are the next key's lead here.
        self.scalar_ends = {start: start + len(text[start:end].rstrip()) for start, end in spans if start < end}

    def document(self) -> Node:
        root = Node(Form.BRACKETS, home=LINES)
        if self.text.startswith("{", 1):
            root.lead = self.take(SPACE)
            self.value(root, "")
        else:
            self.block(root, self.take(SPACE), owner=0)
        root.trail = self.take(SPACE)
        if self.at < len(self.text):
            raise SpellingError
        return root

    def block(self, node: Node, lead: str, owner: int) -> None:
        """The items that line up with the one at hand. `owner` is the column of the key or dash that holds them."""
        indent = " " * self.column(self.at)
        node.form, node.is_list = Form.BRACKETS, bool(_DASH.match(self.text, self.at))
        role = (node.is_list, node.name is None)
        node.layout = Indented(between=f"\n{indent}", indent=indent, step=len(indent) - owner, role=role)
        while True:
            item = Node(Form.VALUE, place=self.at, home=node.layout, lead=lead)
            node.children.append(item)
            if node.is_list:
                item.sign = self.take(_DASH)
            else:
                self.key(item)
            self.block_value(item, len(indent))
            following = self.after(SPACE)
            if self.column(following) != len(indent) or node.is_list != bool(_DASH.match(self.text, following)):
                break
            lead = self.take(SPACE)
        # Comments that are indented as these items are belong with them, and not with what follows.
        self.remark(node, self.take(re.compile(rf"(?:\s*\n{indent} *#.*)*")), node.layout)

    def block_value(self, node: Node, owner: int) -> None:
        if self.after(_SPACES) not in self.scalar_ends:
            node.sign += self.take(_PROPERTIES)
        start = self.after(SPACE)
        is_beside = "\n" not in self.text[self.at : start] and start < len(self.text)
        is_list_below = node.name is not None and self.column(start) == owner and _DASH.match(self.text, start)
        if not (is_beside or is_list_below or self.column(start) > owner):
            node.trail = self.take(REST_OF_LINE)  # it has no value
        elif self.is_scalar(start) or self.text[start] in "[{":
            node.sign += self.take(_WHITE_SPACE)
            self.value(node, " " * owner)
            node.trail = self.take(REST_OF_LINE)
        elif is_beside:
            node.sign += self.take(_SPACES)
            self.block(node, "\n" + " " * self.column(start), owner)
        else:
            node.trail = self.take(REST_OF_LINE)
            self.block(node, self.take(SPACE), owner)

    def pair(self, table: Node, home: Layout | None, indent: str) -> tuple[Node, Node]:
        node = Node(Form.VALUE, place=self.at, home=home)
        self.key(node)
        node.sign += self.take(_WHITE_SPACE)
        table.children.append(node)
        self.value(node, indent)
        return table, node

    def value(self, node: Node, indent: str) -> None:
        if self.at not in self.scalar_ends:
            node.sign += self.take(_PROPERTIES) + self.take(_SPACES)
        if self.text.startswith(("[", "{"), self.at):
            super().value(node, indent)
        else:
            node.text = self.scalar()

    def key(self, node: Node) -> None:
        node.key = self.scalar()
        node.name = node.key if node.key[0].isalnum() or node.key == "<<" else str(self.decode(node.key))
        node.key_parts, node.sign = ((node.name, node.key),), self.take(_COLON)

    def scalar(self) -> str:
        if self.at not in self.scalar_ends:
            raise SpellingError
        start, self.at = self.at, self.scalar_ends[self.at]
        return self.text[start : self.at]

    def is_scalar(self, place: int) -> bool:
        """As against a key, or no scalar at all."""
        return place in self.scalar_ends and not _NEXT_KEY.match(self.text, self.scalar_ends[place])

    def after(self, pattern: re.Pattern[str]) -> int:
        found = pattern.match(self.text, self.at)
        return found.end() if found else self.at

    def column(self, place: int) -> int:
        """The end of the text is left of every column."""
        return place - self.text.rfind("\n", 0, place) - 1 if place < len(self.text) else -1
