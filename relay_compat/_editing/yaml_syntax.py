"""Parses a YAML table into a tree, and prints it. What is unchanged comes back as it was.

PyYAML says where each scalar ends, and brackets are read as JSON's are. What has moved is indented anew.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from relay_compat._editing.syntax import REST_OF_LINE, SPACE, Parser, Printer, Syntax, comment_lines
from relay_compat._editing.tree import COMMENT, LINES, Form, Indented, Layout, Node, SpellingError, blank_lines, items
from relay_compat._editing.yaml_values import Composer, Fault, Value, events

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


def render(root: Node, source: str) -> str:
    printer = _YamlPrinter(root)
    if isinstance(root.layout, Indented):
        return (printer.lines(root, root.layout.indent) + root.trail).partition("\n")[2]
    return printer.value(root, "") + root.trail


class _YamlPrinter(Printer):
    def __init__(self, root: Node) -> None:
        super().__init__("", is_json=False)
        self.sign = ": "
        layouts = [node.layout for node in root.walk() if isinstance(node.layout, Indented)]
        self.usual_steps = {layout.role: layout.step for layout in reversed(layouts) if layout is not root.layout}
        self.usual_steps.setdefault((True, False), self.usual_steps.get((False, False), 2))

    def spell(self, name: str) -> str:
        return name if re.fullmatch(r"\w[\w.-]*", name, re.A) else json.dumps(name)

    def lines(self, node: Node, indent: str) -> str:
        return "".join(self.lead_of(item, indent) + self.item(item, indent) for _, item in items(node))

    def lead_of(self, node: Node, indent: str) -> str:
        """The comments above an item, and the start of its own line."""
        if isinstance(node.home, Indented):
            return _moved(node.lead, node, indent)
        comments = blank_lines(node.lead) + comment_lines(node, f"\n{indent}")
        return comments if node.is_remark else f"{comments}\n{indent}"

    def item(self, node: Node, indent: str) -> str:
        if node.is_remark:
            return ""
        is_entry = node.name is None
        mark = "-" if is_entry else ":"
        sign = node.sign if node.sign.lstrip().startswith(mark) else mark + node.sign[1:].rstrip()
        head = ("" if is_entry else self.key(node, (str(node.name),))) + _moved(sign, node, indent)
        trail = node.trail if isinstance(node.home, Indented) else _comments_beside(node)
        if not _is_block(node):
            value = _moved(node.text, node, indent) if node.form is Form.VALUE else self.in_brackets(node, indent)
            above = "".join(f"{comment}\n{indent}" for comment in self.spilled)
            self.spilled.clear()
            return above + head + (" " if value and not head.endswith(" ") else "") + value + trail
        inner = indent + " " * self.step(node)
        body = self.lines(node, inner)
        if not is_entry or node.sign == "-" or sign.strip() != "-":
            return head.rstrip() + trail + body
        return _behind_dash(body, trail.strip(), indent, inner)

    def in_brackets(self, node: Node, indent: str) -> str:
        if isinstance(node.layout, Indented):  # all its items are gone, but their comments may be left
            self.spilled += (comment for child in node.children for comment in COMMENT.findall(child.lead))
            return "[]" if node.is_list else "{}"
        return self.value(node, indent)

    def step(self, node: Node) -> int:
        role = (node.is_list, node.name is None)
        if isinstance(node.layout, Indented) and node.layout.role == role and node.sign:
            return node.layout.step
        return self.usual_steps.get(role, 2)


def _is_block(node: Node) -> bool:
    """Brackets can't hold lines, so they give way to what moves into them."""
    if not node.members:
        return False
    return isinstance(node.layout, Indented) or any(
        isinstance(each.home, Indented) or _is_block(each) for each in node.members
    )


def _behind_dash(body: str, comment: str, indent: str, inner: str) -> str:
    """A list's entry starts on the line of its dash, so the comments on its first key go above that."""
    above = re.match(r"(?:\s*#.*)*\s*", body)
    assert above
    comments = [comment] if comment else []
    comments += COMMENT.findall(above[0])
    dash = "-".ljust(max(2, len(inner) - len(indent)))
    return "".join(f"{each}\n{indent}" for each in comments) + dash + body[above.end() :]


def _moved(text: str, node: Node, indent: str) -> str:
    if not isinstance(node.home, Indented) or node.home.indent == indent:
        return text
    return re.sub(rf"\n{node.home.indent}(?!\n)", f"\n{indent}", text)


def _comments_beside(node: Node) -> str:
    return "".join(f"  {comment}" for comment in COMMENT.findall(node.trail))


def yaml_syntax(anchors: Mapping[str, Value]) -> Syntax:
    """`anchors` are those that the text refers to, which may lie outside it."""

    def load(text: str, name: str = "") -> Any:
        try:
            return Composer().roots(text, anchors)[0].data()
        except Fault:
            raise SpellingError from None

    def decode(spelled: str) -> Any:
        return load(f"value: {spelled}\n")["value"]

    return Syntax(load, lambda text: parse(text, decode), render, decode)
