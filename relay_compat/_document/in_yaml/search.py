"""Finds the documents in a YAML stream, and names each place that may hold one but can't be read."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from relay_compat._document import files
from relay_compat._document.block import UNCHECKED, Block, Contents
from relay_compat._document.in_yaml import cutting, shapes
from relay_compat._document.in_yaml.language import yaml_syntax
from relay_compat._document.in_yaml.values import Composer, Fault, Value
from relay_compat._document.syntax.languages import JSON, TOML, Syntax
from relay_compat._document.yaml_signs import may_hold_document
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._findings import error, warning

_PART_START = re.compile(r"(?m)^(?:%.*\n){0,8}---(?=\s|\Z)")
_BARE_RETURN = re.compile("\r(?!\n)")
_ANY_HOLE = re.compile(r"\{[{%]")
# In text that parses, a hole must be told from a replacement such as {{REDACTED}}.
_SURE_HOLE = re.compile(r"\{\{(?:[-\s.$]|\w{1,100}[\s.])|\{%[-\s]")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*+#.*")
_KUBECTLS_COPY = "kubectl.kubernetes.io/last-applied-configuration"
_TEMPLATE = "is a template", "render it first, as in `helm template CHART | relay-compat check -`"
_ENCRYPTED = "is encrypted", "decrypt it, and pipe that to `relay-compat check -`"
_AMONG_OTHER_TEXT = "has a document among other text", "give the document a key or a file of its own"
_AMONG_OTHER_KEYS = "has Relay's sections among other keys", "check the document that is made from them"


def search(text: str, path: str) -> Contents:
    """Only the parts of the stream that show a sign of Relay are parsed; if none does, all are."""
    if _BARE_RETURN.search(text):
        message = "has a line that ends in a bare carriage return"
        raise UnreadableError([error("syntax-error", message, path=path, hint="save it with LF or CRLF line ends")])
    starts = [0, *(found.start() for found in _PART_START.finditer(text)), len(text)]
    parts = [_Part(text[start:end], start) for start, end in pairwise(starts)]
    finder = _Finder(text, path)
    for part in [part for part in parts if may_hold_document(part.text.encode())] or parts:
        finder.read(part)
    return finder.contents


def only_document(text: str, path: str) -> Any:
    """The data of the one document that a file must hold to be run."""
    blocks, findings, _ = search(text, path)
    if findings or not blocks:
        raise UnreadableError([replace(each, severity="error") for each in findings] or [files.no_document(path)])
    if len(blocks) > 1:
        message = f"holds {len(blocks)} documents, the first two on lines {blocks[0].line} and {blocks[1].line}"
        raise ConfigError([error("several-documents", message, path=path, hint="keep the one to run in its own file")])
    return blocks[0].data


class _Part(NamedTuple):
    """A YAML document of the stream, or YAML in one of its strings. Its values count their places from `offset`."""

    text: str
    offset: int
    is_nested: bool = False


class _Finder:
    def __init__(self, text: str, path: str) -> None:
        self.path, self.composer, self.contents = path, Composer(), Contents([], [], [])
        self.line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.inside: set[Value] = set()  # all that the documents are made of

    def read(self, part: _Part) -> None:
        try:
            for root in self.composer.roots(part.text):
                self.visit(part, root, "", is_expected=not part.is_nested)
        except Fault as fault:
            if fault.code == "syntax-error" and _ANY_HOLE.search(_COMMENT_LINE.sub("", part.text)):
                self.unchecked(part, fault.offset, *_TEMPLATE)
            elif fault.code == "syntax-error" and part.is_nested:
                self.unchecked(part, 0, *_AMONG_OTHER_TEXT)
            else:
                line = self.line(part, fault.offset)
                self.contents.findings.append(error(fault.code, fault.message, path=self.path, line=line))

    def visit(self, part: _Part, value: Value, key: str, is_expected: bool) -> None:
        if value.target:
            if value.target in self.inside and not shapes.is_document(value, is_expected=True):
                self.contents.lent.append(value.data())
        elif value.text is not None:
            self.visit_string(part, value, key)
        elif shapes.is_document(value, is_expected):
            self.add_table(part, value)
        elif shapes.has_own_sections(value):
            self.unchecked(part, value.start, *_AMONG_OTHER_KEYS)
        elif shapes.FILE_KEY.fullmatch(key) and part.text.startswith("{{", value.start):
            self.unchecked(part, value.start, *_TEMPLATE)
        else:
            for name, child in value.pairs:
                self.visit(part, child, name.text or "", shapes.is_relays_place(key, name.text or ""))
            for entry in value.entries:
                self.visit(part, entry, "", is_expected=False)

    def visit_string(self, part: _Part, value: Value, key: str) -> None:
        text, is_file = str(value.text), bool(shapes.FILE_KEY.fullmatch(key))
        decoded = cutting.encoded(part.text, value) if is_file and text else None
        if shapes.is_document_text(key, decoded.text if decoded else text):
            self.add_string(part, decoded or cutting.string(part.text, value))
        elif is_file and re.search(files.TEMPLATE_HOLE, text):
            self.unchecked(part, value.start, *_TEMPLATE)
        elif is_file and not decoded and (shapes.is_encrypted(text) or value.event.tag == "!vault"):
            self.unchecked(part, value.start, *_ENCRYPTED)
        elif key != _KUBECTLS_COPY and "\n" in text and may_hold_document(text.encode()):
            self.visit_text(part, value)

    def visit_text(self, part: _Part, value: Value) -> None:
        """Such as the Helm values in an Argo CD application. A literal block's lines are YAML just as they stand."""
        before = len(self.contents.blocks) + len(self.contents.findings)
        if value.event.style == "|" and not part.is_nested:
            cut = cutting.string(part.text, value)
            self.read(_Part(part.text[cut.start : cut.end], part.offset + cut.start, is_nested=True))
        if before == len(self.contents.blocks) + len(self.contents.findings) and shapes.names_a_kind(str(value.text)):
            self.unchecked(part, value.start, *_AMONG_OTHER_TEXT)

    def add_table(self, part: _Part, value: Value) -> None:
        cut, own = cutting.table(part.text, value), set(value.walk())
        aliases = {each.event.anchor: each.target for each in own if each.target}
        self.inside |= own
        if block := self.block(part, cut, yaml_syntax(aliases)):
            block.data, block.borrows = value.data(), not own.issuperset(aliases.values())
            self.contents.blocks.append(block)

    def add_string(self, part: _Part, cut: cutting.Cut) -> None:
        if block := self.block(part, cut, JSON if cut.text.lstrip().startswith("{") else TOML):
            try:
                block.data = block.syntax.load(block.text, self.path)
                self.contents.blocks.append(block)
            except UnreadableError as problem:
                [fault] = problem.findings
                if fault.hint == files.TEMPLATE_HINT:
                    self.unchecked(part, cut.start, *_TEMPLATE)
                else:
                    self.contents.findings.append(block.located(fault))

    def block(self, part: _Part, cut: cutting.Cut, syntax: Syntax) -> Block | None:
        span = slice(part.offset + cut.start, part.offset + cut.end)
        block = Block(self.path, cut.text, syntax, span, cut.spell, self.line(part, cut.start), cut.keeps_lines)
        if len(cut.text.encode()) > files.DOCUMENT_LIMIT:
            self.contents.findings.extend(map(block.located, files.too_large(self.path, files.DOCUMENT_LIMIT).findings))
        elif _SURE_HOLE.search(_COMMENT_LINE.sub("", cut.text)):
            self.unchecked(part, cut.start, *_TEMPLATE)
        else:
            return block
        return None

    def unchecked(self, part: _Part, offset: int, cause: str, hint: str) -> None:
        message, line = f"{cause}, so it wasn't read", self.line(part, offset)
        self.contents.findings.append(warning(UNCHECKED, message, path=self.path, line=line, hint=hint))

    def line(self, part: _Part, offset: int) -> int:
        return bisect_right(self.line_starts, part.offset + offset)
