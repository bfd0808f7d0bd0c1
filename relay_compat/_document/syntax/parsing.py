"""Builds the tree from text that a real parser has accepted, so nothing here checks anything."""

import json
import math
import re
from typing import Any

import tomli

from relay_compat._document.syntax.tree import LINES, Form, Layout, Node, SpellingError, indent_after

_QUOTED = r""" "(?:[^"\\]|\\.)*+" | '[^']*' """
_NAME = re.compile(rf"[\w-]+ | {_QUOTED}", re.X)
_KEY = re.compile(rf"(?:{_NAME.pattern}) (?:[ \t]*\.[ \t]*(?:{_NAME.pattern}))*", re.X)
_HEADER = re.compile(rf"(\[\[?) ([ \t]*{_KEY.pattern}[ \t]*) \]\]?", re.X)
_SIGN = re.compile(r"\s*[=:]\s*")
_LONG_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}''' + r"""|'''.*?'{3,5}"""
_VALUE = re.compile(rf"{_LONG_STRING} | {_QUOTED} | [^\s,\]}}\#]+(?:[ ]\d\d:[^\s,\]}}\#]+)?", re.X | re.S)
SPACE = re.compile(r"(?:\s|#[^\r\n]*)*+")
_COMMA = re.compile(rf"(?:{SPACE.pattern},)?")
REST_OF_LINE = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?(?=\r?\n|\Z))?")
# Comment lines with an empty line below them are about what is above them.
_AFTERTHOUGHT = re.compile(r"(?:(?:\r?\n[ \t]*#[^\r\n]*)++(?=\r?\n[ \t]*(?:\r?\n|\Z)|\Z))?")


def parse(text: str, is_json: bool) -> Node:
    """The root. Every offset is one too high, since a line end is put first to give the first line a lead."""
    return Parser(f"\n{text}", is_json).document()


def decode(spelled: str, is_json: bool) -> Any:
    return json.loads(spelled) if is_json else tomli.loads(f"value = {spelled}")["value"]


class Parser:
    def __init__(self, text: str, is_json: bool) -> None:
        self.text, self.is_json, self.at = text, is_json, 0
        self.space = "" if is_json and '": ' not in text else " "  # after a comma, where none shows the habit
        self.named: dict[tuple[Node, str], Node] = {}

    def document(self) -> Node:
        if self.is_json:
            root = Node(Form.BRACKETS, home=LINES, lead=self.take(SPACE), place=self.at)
            self.value(root, indent_after(root.lead))
            root.trail = self.take(SPACE)
            return root
        root = table = last = Node(Form.HEADER, place=-math.inf)
        while True:
            self.remark(last, self.take(_AFTERTHOUGHT), LINES)
            lead = self.take(SPACE)
            if self.at == len(self.text):
                root.trail = lead
                return root
            if self.text[self.at] == "[":
                node = table = last = self.header(root)
            else:
                last, node = self.pair(table, LINES, indent_after(lead))
            node.lead, node.trail = lead, self.take(REST_OF_LINE)

    def header(self, root: Node) -> Node:
        place, written = self.at, self.match(_HEADER)
        parts = self.key_parts(written[2])
        node = root
        for name, _ in parts:
            node = self.child(node.children[-1] if node.is_list else node, name, Form.IMPLIED, place, LINES)
        if written[1] == "[[":
            node.is_list = True
            node.children.append(node := Node(Form.HEADER, home=LINES))
        node.form, node.place, node.key, node.key_parts = Form.HEADER, place, written[2], parts
        return node

    def pair(self, table: Node, home: Layout | None, indent: str) -> tuple[Node, Node]:
        """The table that the key's dots lead to, and the value's node."""
        place, key = self.at, self.take(_KEY)
        parts = self.key_parts(key)
        for name, _ in parts[:-1]:
            table = self.child(table, name, Form.DOTTED, place, home)
            table.form = Form.DOTTED
        node = Node(Form.VALUE, parts[-1][0], place, home=home, key=key, key_parts=parts, sign=self.take(_SIGN))
        table.children.append(node)
        self.value(node, indent)
        return table, node

    def value(self, node: Node, indent: str) -> None:
        if self.text[self.at] not in "[{":
            node.text = self.take(_VALUE)
            return
        node.form, node.is_list = Form.BRACKETS, self.text[self.at] == "["
        self.at += 1
        self.remark(node, self.take(REST_OF_LINE), None)
        items, comma = [], ""
        while True:
            lead = self.take(SPACE)
            if self.text[self.at] in "]}":
                break
            if node.is_list:
                node.children.append(item := Node(Form.VALUE, place=self.at))
                self.value(item, indent_after(lead, indent))
            else:
                _, item = self.pair(node, None, indent_after(lead, indent))
            comma = self.take(_COMMA)
            item.lead, item.trail = lead, comma + self.take(REST_OF_LINE)
            items.append(item)
        self.remark(node, lead.removesuffix(_last_space(lead)), None)
        self.at += 1
        spaces = [_last_space(item.lead) for item in items]
        between = next((space for space in spaces if "\n" in space), spaces[1] if spaces[1:] else self.space)
        node.layout = Layout(spaces[0] if items else "", between, _last_space(lead), bool(comma), indent)
        if items and "\n" not in items[0].lead:
            items[0].lead = between  # for when it is no longer the first
        _settle(node, node.layout)

    def remark(self, table: Node, comments: str, home: Layout | None) -> None:
        if comments:
            table.children.append(Node(Form.REMARK, place=self.at - len(comments), home=home, lead=comments))

    def child(self, table: Node, name: str, form: Form, place: int, home: Layout | None) -> Node:
        if (table, name) not in self.named:
            self.named[table, name] = Node(form, name, place, home=home)
            table.children.append(self.named[table, name])
        return self.named[table, name]

    def key_parts(self, key: str) -> tuple[tuple[str, str], ...]:
        return tuple((decode(part, self.is_json) if part[0] in "'\"" else part, part) for part in _NAME.findall(key))

    def take(self, pattern: re.Pattern[str]) -> str:
        return self.match(pattern)[0]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.text, self.at)
        if not found:
            raise SpellingError
        self.at = found.end()
        return found


def _last_space(lead: str) -> str:
    """One line end and the indent, or the spaces, that `lead` ends in."""
    return re.split(r"(?<!\r)(?=\r?\n)", lead)[-1]


def _settle(table: Node, layout: Layout) -> None:
    for child in table.children:
        child.home = layout
        if child.form is Form.DOTTED:
            _settle(child, layout)
