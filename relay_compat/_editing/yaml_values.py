"""YAML values that know their place, so that one can be cut out of its text and another spelled there.

PyYAML's loaders forget where an alias stood, and set no limits.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import yaml

from relay_compat._files import DOCUMENT_LIMIT, MAX_DEPTH, MAX_VALUES, MIB

_CORE = "tag:yaml.org,2002:"
_TYPED = {_CORE + name for name in ("null", "bool", "int", "float")}
_UNTYPED = {None, "!", *(_CORE + name for name in ("str", "map", "seq"))}
_LEAST_SIZE = 8  # of a value, so that empty ones count too


class Fault(Exception):
    def __init__(self, code: str, message: str, offset: int) -> None:
        self.code, self.message, self.offset = code, message, offset


@dataclass(eq=False)
class Value:
    event: Any  # the one that it opens with
    end: int
    children: list[Value] = field(default_factory=list)  # a table's keys and values take turns
    target: Value | None = None  # of an alias
    size: int = _LEAST_SIZE  # this and `height` are as if every alias were written out
    height: int = 0

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def line(self) -> int:
        return int(self.event.start_mark.line) + 1

    @property
    def real(self) -> Value:
        return self.target or self

    @property
    def text(self) -> str | None:
        """A scalar's."""
        return self.real.event.value if isinstance(self.real.event, yaml.ScalarEvent) else None

    @property
    def is_table(self) -> bool:
        return isinstance(self.real.event, yaml.MappingStartEvent)

    @property
    def entries(self) -> list[Value]:
        return [] if self.is_table else self.real.children

    @property
    def pairs(self) -> list[tuple[Value, Value]]:
        children = self.real.children if self.is_table else []
        return list(zip(children[::2], children[1::2], strict=True))

    @cached_property
    def fields(self) -> dict[str | None, Value]:
        """With those that `<<` merges in."""
        own = {key.text: value for key, value in self.pairs}
        merged: dict[str | None, Value] = {}
        if source := own.pop("<<", None):
            for table in reversed(source.entries or [source]):
                merged |= table.fields
        return merged | own

    def get(self, key: str) -> Value:
        return self.fields.get(key, NOTHING)

    def walk(self) -> Iterator[Value]:
        yield self
        for child in self.children:
            yield from child.walk()

    def data(self) -> Any:
        """Keys and dates are text, as they are to Kubernetes. No tag builds anything but a plain value."""
        event = self.real.event
        if event.tag not in _UNTYPED and (self.text is None or event.tag not in _TYPED):
            raise _invalid(f"the tag {event.tag[:60].replace(_CORE, '!!')} isn't read", self.start)
        if self.text is not None:
            return _scalar(event)
        if not self.is_table:
            return [entry.data() for entry in self.entries]
        seen = set()
        for key, value in self.pairs:
            if key.text is None or key.text in seen:
                cause = (
                    "a key isn't text" if key.text is None else f"the key '{key.text[:60]}' stands twice in one table"
                )
                raise _invalid(cause, key.start)
            if key.text == "<<" and not all(table.is_table for table in value.entries or [value]):
                raise _invalid("only tables can be merged", key.start)
            seen.add(key.text)
        return {name: value.data() for name, value in self.fields.items()}


NOTHING = Value(None, 0)  # it has no text, entries or fields


class Composer:
    """One for each file, since the limit on aliases is the file's."""

    def __init__(self) -> None:
        self.repeated = 0

    def roots(self, text: str, anchors: Mapping[str, Value] | None = None) -> list[Value]:
        self.anchors, self.count, self.events = dict(anchors or {}), 0, events(text)
        return [self.value(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)]

    def value(self, event: Any, depth: int) -> Value:
        value = Value(event, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            self.follow(value)
        self.count += 1
        if self.count > MAX_VALUES:
            raise Fault("input-too-large", f"holds more than {MAX_VALUES} keys and values", value.start)
        if depth + value.height > MAX_DEPTH:
            raise _too_deep(value.start)
        if isinstance(event, yaml.CollectionStartEvent):
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                value.children.append(child := self.value(inner, depth + 1))
                value.size, value.height = value.size + child.size, max(value.height, child.height + 1)
            value.end = inner.end_mark.index  # type: ignore[union-attr]
        elif isinstance(event, yaml.ScalarEvent):
            value.size += len(event.value)
        if event.anchor and not value.target:  # only now, so that nothing can hold itself
            self.anchors[event.anchor] = value
        return value

    def follow(self, alias: Value) -> None:
        if not (target := self.anchors.get(alias.event.anchor)):
            raise _invalid("an alias names nothing that ends before it", alias.start)
        alias.target, alias.size, alias.height = target, target.size, target.height
        self.repeated += target.size
        if self.repeated > DOCUMENT_LIMIT:
            raise Fault(
                "input-too-large", f"has aliases that repeat more than {DOCUMENT_LIMIT / MIB:g} MiB", alias.start
            )


def events(text: str) -> Iterator[Any]:
    try:
        yield from yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as problem:
        offset = problem.problem_mark.index if problem.problem_mark else 0
        if "nesting depth" in str(problem.problem):  # libyaml reads ahead, and so may come to its own limit first
            raise _too_deep(offset) from None
        raise _invalid(str(problem.problem), offset) from None
    except yaml.reader.ReaderError as problem:
        raise _invalid(problem.reason, max(0, text.find(chr(problem.character)))) from None


def _scalar(event: Any) -> Any:
    tag = event.tag or yaml.resolver.Resolver().resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
    if tag not in _TYPED:
        return event.value
    try:
        return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, event.value))
    except (LookupError, OverflowError, ValueError):
        raise _invalid(f"a value is no {tag.removeprefix(_CORE)}", event.start_mark.index) from None


def _too_deep(offset: int) -> Fault:
    return Fault("input-too-deep", f"is nested deeper than {MAX_DEPTH} levels", offset)


def _invalid(cause: str, offset: int) -> Fault:
    return Fault("syntax-error", f"is not valid YAML: {cause}", offset)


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
