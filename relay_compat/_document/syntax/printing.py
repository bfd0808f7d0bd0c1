"""Writes a tree as text. What is unchanged comes back as it was; what is new or has moved follows its neighbours."""

import json
import re

from relay_compat._document.syntax.blocks import Block, Item, Names, blocks, items
from relay_compat._document.syntax.tree import COMMENT, LINES, Form, Layout, Node, blank_lines, indent_after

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
