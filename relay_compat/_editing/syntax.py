"""Parses TOML and JSON into a tree, and prints it. What is unchanged comes back as it was.

A real parser has accepted the text already, so nothing here checks it. What is new or has moved follows its neighbours.
"""

import json
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tomli

from relay_compat._editing.tree import (
    COMMENT,
    LINES,
    Block,
    Form,
    Item,
    Layout,
    Names,
    Node,
    SpellingError,
    blank_lines,
    blocks,
    indent_after,
    items,
)
from relay_compat._files import parse_json, parse_toml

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


_SPACED_COMMENT = re.compile(r"\s*#[^\r\n]*")
_INLINE_TABLE = Layout(first=" ", last=" ")


def render(root: Node, source: str, is_json: bool) -> str:
    printer = Printer(source, is_json)
    if is_json:
        text = root.lead + printer.value(root, indent_after(root.lead))
    else:
        text = "".join(map(printer.block, blocks(root)))
    text = (text + root.trail).partition("\n")[2]
    is_crlf = source.count("\r\n") == source.count("\n") > 0
    return re.sub(r"(?<!\r)\n", "\r\n", text) if is_crlf else text


class Printer:
    def __init__(self, source: str, is_json: bool) -> None:
        self.is_json = is_json
        self.gap = "\n" if re.search(r"\n[ \t]*\r?\n", source) else ""  # above a new header
        # The habits of the last lines written, for new ones to follow.
        self.header_indent, self.pair_indent, self.sign = "", "", " = "
        if is_json:
            self.sign = ": " if '": ' in source else ":"
        self.spilled: list[str] = []  # comments with no room in one-line brackets, which go above that line

    def block(self, block: Block) -> str:
        node, header = block.node, ""
        if node.is_remark:
            return node.lead if node.home is LINES else comment_lines(node, f"\n{self.pair_indent}")
        if block.brackets:
            line_end = f"\n{self.header_indent}"
            is_written = node.home is LINES and node.form is Form.HEADER
            lead = node.lead if is_written else self.gap + comment_lines(node, line_end) + line_end
            self.header_indent = indent_after(lead)
            key = "[" * block.brackets + self.key(node, block.names) + "]" * block.brackets
            header = lead + key + _trail(node, LINES, comma=False)
        pairs = items(node)
        leads = (pair.lead for _, pair in pairs if pair.home is LINES and not pair.is_remark)
        self.pair_indent = indent_after(next(leads, ""), self.pair_indent)
        return header + self.sequence(pairs, LINES, "")

    def value(self, node: Node, indent: str) -> str:
        if node.form is Form.VALUE:
            return node.text
        opening, closing = "[]" if node.is_list else "{}"
        layout = node.layout or (_INLINE_TABLE if node.members and not node.is_list else Layout())
        inside = self.sequence(items(node), layout, indent)
        return opening + ("" if layout.is_tall and inside.isspace() else inside) + closing

    def sequence(self, listed: list[Item], layout: Layout, indent: str) -> str:
        """The lines below a header, or the inside of brackets that open on a line with that indent."""
        members = [node for _, node in listed if not node.is_remark]
        in_brackets = layout is not LINES
        column = _sign_column([(self.key(node, names), node.sign) for names, node in listed if node.home is LINES])
        pieces = [""]

        def space(text: str) -> str:
            if not text.startswith(("\n", "\r\n")) and "#" in pieces[-1].rpartition("\n")[2]:  # a comment is still open
                text = f"\n{layout.indent}{text.lstrip()}"
            return text if indent == layout.indent else re.sub(rf"\n{layout.indent}(?![\r\n])", f"\n{indent}", text)

        for names, node in listed:
            lead = self.lead(node, layout, in_brackets and node in members[:1])
            if node.is_remark:
                pieces += [space(lead)] if lead else []
                continue
            lead = space(lead)
            own_indent, key = indent_after(lead, indent), self.key(node, names)
            sign = self.signed(node, layout, column - len(key)) if names else ""
            value = self.value(node, own_indent)
            if layout.is_tall:
                lead += "".join(f"{comment}\n{own_indent}" for comment in self.spilled)
                self.spilled.clear()
            comma = in_brackets and (node is not members[-1] or layout.ends_in_comma)
            pieces += (lead, key, sign, value, _trail(node, layout, comma))
        return "".join(pieces) + (space(layout.last) if in_brackets else "")

    def lead(self, node: Node, layout: Layout, is_first: bool) -> str:
        if is_first and "#" not in node.lead and ("\n" not in layout.first or node.home is not layout):
            lead = layout.first
        elif node.home is layout:
            lead = node.lead
        elif not layout.is_tall:
            lead = "" if node.is_remark else layout.first if is_first else layout.between
        else:
            line_end = f"\n{self.pair_indent}" if layout is LINES else layout.between
            lead = blank_lines(node.lead) + comment_lines(node, line_end) + line_end * (not node.is_remark)
        if node.home is not layout and not layout.is_tall:
            self.spilled += COMMENT.findall(f"{node.lead}\n{node.trail}")
        return lead

    def key(self, node: Node, names: Names) -> str:
        if names == tuple(name for name, _ in node.key_parts):
            return node.key
        spelled = dict(node.key_parts)
        padding = node.key.removesuffix(node.key.lstrip())
        return padding + ".".join(spelled.get(name) or self.spell(name) for name in names) + padding

    def spell(self, name: str) -> str:
        return name if not self.is_json and re.fullmatch(r"[\w-]+", name, re.A) else json.dumps(name)

    def signed(self, node: Node, layout: Layout, padding: int) -> str:
        self.sign = re.sub(r"\s+", " ", node.sign or self.sign)
        if node.sign and node.home is layout:
            return node.sign
        return self.sign.rjust(padding + len(self.sign.lstrip()))


def comment_lines(node: Node, line_end: str) -> str:
    return "".join(line_end + comment for comment in COMMENT.findall(node.lead))


def _trail(node: Node, layout: Layout, comma: bool) -> str:
    if node.home is layout and comma == ("," in COMMENT.sub("", node.trail)):
        return node.trail
    comments = _SPACED_COMMENT.findall(node.trail) if node.home is layout or layout.is_tall else ()
    return "," * comma + "".join(comments)


def _sign_column(lines: list[tuple[str, str]]) -> int:
    """Where the signs after these keys stand, if they are lined up."""
    columns = {len(key + sign) - len(sign.lstrip()) for key, sign in lines if sign}
    return columns.pop() if len(columns) == 1 and any(sign.startswith("  ") for _, sign in lines) else 0


class Syntax(NamedTuple):
    load: Callable[[str, str], Any]  # a text, and its file's name, to data
    parse: Callable[[str], Node]
    render: Callable[[Node, str], str]  # a tree, and the text that it came from, to text
    decode: Callable[[str], Any]  # one value as it is spelled, to data


def _syntax(is_json: bool) -> Syntax:
    load = parse_json if is_json else parse_toml
    return Syntax(
        load, partial(parse, is_json=is_json), partial(render, is_json=is_json), partial(decode, is_json=is_json)
    )


TOML, JSON = _syntax(is_json=False), _syntax(is_json=True)
