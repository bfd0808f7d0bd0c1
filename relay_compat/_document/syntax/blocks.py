"""Puts a tree's headers and pairs in the order in which they are written."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._document.syntax.tree import Form, Node, by_place

Names = tuple[str, ...]
Item = tuple[Names, Node]  # a pair with its dotted key, or a list's entry or a remark with none


class Block(NamedTuple):
    """A table with the pairs that it holds, or a remark among headers."""

    place: float
    node: Node
    names: Names
    brackets: int  # 1 for [a], 2 for [[a]], 0 for no header


def blocks(node: Node, names: Names = (), brackets: int = 0) -> list[Block]:
    """As in the source, except that a list's entry must have its sub-tables right behind it."""
    if node.form is Form.IMPLIED and node.is_list:
        return [block for entry in node.children for block in blocks(entry, names, 2)]
    if node.form is Form.BLOCK_REMARK or (node.is_remark and brackets == 2):
        return [Block(node.place, node, names, 0)]
    if node.form not in (Form.HEADER, Form.IMPLIED, Form.DOTTED):
        return []
    has_header = node.form is Form.HEADER or any(not pair.is_remark for _, pair in _pairs(node))
    own = [] if node.form is Form.DOTTED else [Block(node.place, node, names, brackets * has_header)]
    below = [blocks(child, (*names, child.name or ""), 1) for child in node.children]
    return [*own, *heapq.merge(*below, key=by_place)] if brackets == 2 else [*heapq.merge(own, *below, key=by_place)]


def items(node: Node) -> list[Item]:
    """What stands below a header, or in a pair of brackets."""
    if node.is_list:
        return [((), entry) for entry in node.children]
    return sorted(_pairs(node), key=lambda item: item[1].place)


def _pairs(table: Node, names: Names = ()) -> Iterator[Item]:
    for child in table.children:
        key = () if child.name is None else (*names, child.name)
        if child.form is Form.DOTTED:
            yield from _pairs(child, key)
        elif child.form in (Form.VALUE, Form.BRACKETS, Form.REMARK):
            yield key, child
