"""Cuts a document out of YAML text, and knows how to spell another in its place."""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import yaml

from relay_compat._document.in_yaml.values import Value

_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_INDENT = re.compile(r"(?m)^ *+(?=[^\r\n])")
_BLANK_LINE = re.compile(r"(?m)^ *+(?=\r?\n)")


class Cut(NamedTuple):
    text: str
    start: int
    end: int
    spell: Callable[[str], str]
    keeps_lines: bool = True


def table(source: str, value: Value) -> Cut:
    """Its lines with their indent. What else stands on the first one becomes spaces."""
    start, end = value.start, value.end
    if value.event.flow_style:
        start = _after_properties(source, start)
    else:  # it ends only where the next thing starts
        start, end = value.children[0].start, start + len(source[start:end].rstrip(" "))
    indent = " " * (start - source.rfind("\n", 0, start) - 1) if not value.event.flow_style else ""
    line_end = _line_end(source[start:end])
    text = indent + source[start:end].replace(line_end, "\n")
    return Cut(text, start, end, lambda new: new.lstrip("\n").removeprefix(indent).replace("\n", line_end))


def string(source: str, value: Value) -> Cut:
    """One that isn't a literal block comes back in double quotes, which can hold any text."""
    text, start = str(value.text), _after_properties(source, value.start)
    if value.event.style not in ("|", ">"):
        return Cut(text, start, value.end, _quoted, keeps_lines=False)
    body = source.find("\n", start) + 1
    written = source[body : value.end].rstrip()
    indent = _first_indent(written)[len(_first_indent(text)) :]
    blank = found[0] if (found := _BLANK_LINE.search(written)) else ""
    spell = partial(_indented, indent=indent, blank=blank[: len(indent)], line_end=_line_end(source[start : value.end]))
    if value.event.style == "|":
        return Cut(text, body, body + len(written), spell)
    header = "|" + source[start + 1 : body]  # folding would join the new lines
    return Cut(text, start, body + len(written), lambda new: header + spell(new), keeps_lines=False)


def encoded(source: str, value: Value) -> Cut | None:
    """A Secret's data. None if it isn't base64 of text."""
    try:
        text = base64.b64decode("".join(str(value.text).split()), validate=True).decode("utf-8-sig")
    except ValueError:
        return None
    cut = string(source, value)
    respell = cut.spell if value.event.style else str
    return cut._replace(
        text=text, spell=lambda new: respell(base64.b64encode(new.encode()).decode()), keeps_lines=False
    )


def _after_properties(source: str, start: int) -> int:
    found = _PROPERTIES.match(source, start)
    return found.end() if found else start


def _first_indent(text: str) -> str:
    found = _INDENT.search(re.sub(r"\A\s*\n", "", text))
    return found[0] if found else ""


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indented(text: str, indent: str, blank: str, line_end: str) -> str:
    return line_end.join(indent + line if line else blank for line in text.rstrip().split("\n"))


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).rstrip()
