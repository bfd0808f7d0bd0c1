"""The stretch of a file that is one document: all of a TOML or JSON file, or a part of a YAML one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from relay_compat._document.outline import Outline
from relay_compat._document.syntax.languages import Syntax
from relay_compat._findings import Finding

UNCHECKED = "unchecked"  # the code for what may be a document, but can't be read as it stands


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
