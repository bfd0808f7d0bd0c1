"""The tree, and the edits that it allows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter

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
