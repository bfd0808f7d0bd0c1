"""Writes a YAML table. What is unchanged comes back as it was, and what has moved is indented anew."""

import json
import re

from relay_compat._document.syntax.blocks import items
from relay_compat._document.syntax.printing import Printer, comment_lines
from relay_compat._document.syntax.tree import COMMENT, Form, Indented, Node, blank_lines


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
