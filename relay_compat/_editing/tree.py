"""The syntax tree: its nodes, the order in which they are written, and the edits that it allows."""

from __future__ import annotations

import datetime
import heapq
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter
from typing import Any, NamedTuple

COMMENT = re.compile(r"#[^\r\n]*")
_COMMENT_LINES = re.compile(r"(?:\s*#[^\r\n]*)*")
by_place = attrgetter("place")


class SpellingError(Exception):
    """The text is valid, but is written in a way that the tree can't hold."""


class Form(Enum):
    VALUE = auto()  # a string, a number and so on
    BRACKETS = auto()  # an inline table or array, and any container of JSON or YAML
    HEADER = auto()  # [a] or [[a]]
    DOTTED = auto()  # the `a` of `a.b = 1`
    IMPLIED = auto()  # the `a` of `[a.b]`, and the list that the entries `[[a]]` make
    REMARK = auto()  # comments that stand by themselves among pairs or entries
    BLOCK_REMARK = auto()  # the same, among headers


@dataclass(eq=False, frozen=True)
class Layout:
    """The white space in a pair of brackets: before the first item, before later ones, and after the last."""

    first: str = ""
    between: str = " "
    last: str = ""
    ends_in_comma: bool = False
    indent: str = ""  # of the line that they open on

    @property
    def is_tall(self) -> bool:
        return "\n" in self.between


@dataclass(eq=False, frozen=True)
class Indented(Layout):
    """A table or list of YAML's block style. It counts as one in brackets, and `indent` is that of its items."""

    step: int = 2  # from its key, or its dash, to its items
    role: tuple[bool, bool] = (False, False)  # whether it is a list, and whether a list's entry


LINES = Layout(between="\n")  # the layout of what stands in no brackets


@dataclass(eq=False)
class Node:
    form: Form
    name: str | None = None  # None for a list's entry and a remark
    place: float = 0  # its offset in the source; a new node lies between two
    children: list[Node] = field(default_factory=list)
    is_list: bool = False
    text: str = ""  # a value, as written
    layout: Layout | None = None  # of its own brackets

    # Its line, as written. `lead` starts with the end of the line before, and `trail` holds any comma.
    home: Layout | None = None  # where that spacing is right; anywhere else only its comments are kept
    lead: str = ""
    key: str = ""
    key_parts: tuple[tuple[str, str], ...] = ()  # each name in `key`, with its spelling
    sign: str = ""
    trail: str = ""

    @property
    def is_remark(self) -> bool:
        return self.form in (Form.REMARK, Form.BLOCK_REMARK)

    @property
    def members(self) -> list[Node]:
        return [child for child in self.children if not child.is_remark]

    @property
    def opening(self) -> Node:
        """The first line of a dotted table."""
        return min(self.members, key=by_place).opening if self.form is Form.DOTTED and self.members else self

    def get(self, name: str) -> Node | None:
        return next((child for child in self.children if child.name == name), None)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def has_comments(self) -> bool:
        return any("#" in node.lead + node.trail for node in self.walk())

    def recast(self, form: Form) -> None:
        if form is Form.HEADER and self.form is Form.DOTTED:  # the gap above its first line goes above the header
            self.opening.lead = re.sub(r"\A\s*\n", "\n", self.opening.lead)
        if form is not self.form:
            self.form, self.home = form, None

    def add(self, child: Node, *, first: bool = False) -> None:
        members = self.members or [self]
        child.place = min(map(by_place, members)) - 0.25 if first else max(map(by_place, self.walk())) + 0.25
        self.children.append(child)

    def erase(self) -> None:
        """Leaves only its comments, and those of all that it holds, where they stood."""
        lines = []
        for node in sorted(self.walk(), key=by_place):
            above = _COMMENT_LINES.match(node.lead)
            lines.append(above[0] if above else "")
            lines += (f"\n{indent_after(node.lead)}{comment}" for comment in COMMENT.findall(node.trail))
        is_block = self.form in (Form.HEADER, Form.IMPLIED)
        comments = "".join(line if "\n" in line or not line else f"\n{line}" for line in lines)
        self.lead = blank_lines(self.lead) + comments if comments and not blank_lines(comments) else comments
        self.form = Form.BLOCK_REMARK if is_block else Form.REMARK
        self.name, self.children, self.trail = None, [], ""
        self.home = self.home if self.home and self.home.is_tall else None


def indent_after(space: str, otherwise: str = "") -> str:
    """The indent of the line that `space` leads to, if it starts a new one."""
    _, line_end, indent = space.rpartition("\n")
    return indent if line_end and "#" not in indent else otherwise


def blank_lines(lead: str) -> str:
    """A line end for each empty line that `lead` opens with."""
    return "\n" * (lead.partition("#")[0].count("\n") - 1)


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


_NOT_TEXT = re.compile(r"true|false|null|inf|nan|yes|no|on|off|y|n", re.I)
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z/][\w./-]*+(?::[\w./-]++)*", re.A)
_FIRST_KEYS = ("version", "enabled", "type")


def canonical(data: Any) -> str:
    """Equal for equal data. Python's own == takes true for 1, and no NaN for itself."""
    return json.dumps(data, sort_keys=True, default=repr)


class Editor:
    def __init__(self, settings: Node, decode: Callable[[str], Any]) -> None:
        self.decode = decode
        self.orphans: list[float] = []  # where comments have lost what they were about
        quotes = Counter(_quote_of(node.text) for node in settings.walk())
        self.quote = max(('"', "'", ""), key=quotes.__getitem__)

    def remove(self, node: Node) -> None:
        if node.has_comments():
            self.orphans.append(node.place)
        node.erase()

    def update(self, node: Node, wanted: Any) -> None:
        if node.form is Form.VALUE:
            if canonical(self.decode(node.text)) != canonical(wanted):
                self.fill(node, wanted)
        elif node.is_list:
            self.update_list(node, wanted)
        else:
            self.update_table(node, wanted)

    def update_list(self, node: Node, wanted: list[Any]) -> None:
        entries = node.members
        for entry, value in zip(entries, wanted, strict=False):
            self.update(entry, value)
        for value in wanted[len(entries) :]:
            entry = self.fill(Node(Form.VALUE), value)
            node.children.append(entry)

    def update_table(self, table: Node, wanted: dict[str, Any]) -> None:
        wanted = self.with_merge_key(table, wanted)
        kept: dict[str, Node] = {}  # two tables that were merged may both have had a key
        for child in table.members:
            if child.name in wanted and child.name not in kept and _can_hold(child, wanted[child.name]):
                kept[child.name] = child
            else:
                self.remove(child)
        for name, value in wanted.items():
            if name in kept:
                self.update(kept[name], value)
            else:
                layout = table.layout if value and table.layout and table.layout.is_tall else None
                table.add(self.fill(Node(Form.VALUE, name, layout=layout), value), first=name in _FIRST_KEYS)

    def with_merge_key(self, table: Node, wanted: dict[str, Any]) -> dict[str, Any]:
        """YAML's `<<: *alias` stays, in place of the keys that it gives, unless it gives one that must go."""
        merge = table.get("<<")
        merged = self.decode(merge.text) if merge and merge.text.startswith("*") else None
        if not isinstance(merged, dict) or not merged.keys() <= wanted.keys():
            return wanted
        given = {key for key in merged if not table.get(key) and canonical(merged[key]) == canonical(wanted[key])}
        return {"<<": merged} | {key: value for key, value in wanted.items() if key not in given}

    def fill(self, node: Node, value: Any) -> Node:
        if isinstance(value, dict | list):
            named = value.items() if isinstance(value, dict) else ((None, entry) for entry in value)
            node.form, node.is_list = Form.BRACKETS, isinstance(value, list)
            node.children = [self.fill(Node(Form.VALUE, name, node.place), item) for name, item in named]
        elif isinstance(value, datetime.date | datetime.time):
            node.text = value.isoformat()
        elif isinstance(value, str):
            own_quote = _quote_of(node.text)
            node.text = _quoted(value, self.quote if own_quote is None else own_quote)
        else:
            node.text = json.dumps(value)
        return node


def _quote_of(spelled: str) -> str | None:
    """Empty for text without quotes, which only YAML has, and None for what isn't text."""
    if spelled.startswith(("'", '"')):
        return spelled[0]
    return "" if spelled[:1].isalpha() and not _NOT_TEXT.fullmatch(spelled) else None


def _quoted(text: str, quote: str) -> str:
    if not quote and _NEEDS_NO_QUOTES.fullmatch(text) and not _NOT_TEXT.fullmatch(text):
        return text
    if quote == "'" and text.isprintable() and "'" not in text:
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _can_hold(node: Node, value: Any) -> bool:
    if node.form is Form.VALUE:
        return True
    # With nothing in it, a table or list that only its children name would no longer be there.
    is_named = node.form in (Form.BRACKETS, Form.HEADER) or bool(value)
    return is_named and isinstance(value, list if node.is_list else dict)
