"""Finds the documents in a YAML file: a plugins.toml in a string, or settings that are written as YAML.

Helm values are full of look-alikes. Each place that may hold a document but can't be read is named.
"""

import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple

from relay_compat import _files
from relay_compat._document import versions
from relay_compat._document.blocks import UNCHECKED, Block, Contents, Sign
from relay_compat._document.models import Atif, Atof, Config, Endpoint, OpenTelemetry
from relay_compat._editing import yaml_values
from relay_compat._editing.syntax import JSON, TOML, Syntax
from relay_compat._editing.yaml_syntax import yaml_syntax
from relay_compat._editing.yaml_values import Composer, Fault, Value
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._files import KINDS, may_hold_document
from relay_compat._findings import error, warning
from relay_compat._text import nearest

FILE_KEY = re.compile(r"(?s)(.*[./_-])?plugins\.toml")
_OWN_SECTIONS = {"atof", "atif"}
_PROJECTIONS = {"full", "openinference", "gen_ai"}
_SECTIONS = {*_OWN_SECTIONS, "opentelemetry", "openinference"}
_SETTINGS = {"version", *_SECTIONS, *Config.model_fields}
_SECTION_KEYS = {  # in any config version
    "atof": {*Atof.model_fields, *versions.V1_FILE_KEYS, "endpoints"},
    "atif": {*Atif.model_fields},
    "opentelemetry": {*OpenTelemetry.model_fields, *Endpoint.model_fields, "traces"},
    "openinference": {"enabled", *Endpoint.model_fields},
}
# The kinds that are everyday words, with the settings that show them to be Relay's.
_EVERYDAY_KINDS = {
    "observability": _SETTINGS - {"version", "policy"},
    "pricing": {"sources"},
    "adaptive": {"agent_id", "state", "telemetry", "adaptive_hints", "tool_parallelism", "acg", "response_cache"},
}

_RELAYS_PLACE = re.compile(r"nemo.?relay$|relay.?(?:observability|plugins|config|settings)$", re.I)
_CIPHERTEXT = re.compile(r"ENC\[|[\w+/=]{64}")
_ANY_WORD = re.compile("|".join(("components", r"plugins\.dynamic", *_SECTIONS)))
_NAMES_A_KIND = re.compile(rf"""kind["']?\s*+[=:]\s*+["'](?:{"|".join(KINDS)})["']""")
_OPENS_A_DOCUMENT = re.compile(r"""(?:\s|#.*)*+(?:\[[\["\w]|\{\s*"|[\w."]+ +=|version=)""")
_OPENS_A_SECTION = re.compile(rf"(?m)^[ \t]*+\[\[?(?:components\.config\.)?(?:{'|'.join(_OWN_SECTIONS)})[].]")


def is_document(table: Value, is_expected: bool) -> bool:
    """A whole one, a lone component or only the settings. One `is_expected` at the top, or under Relay's name."""
    fields = table.fields
    if "components" in fields:
        return any(map(_is_component, fields["components"].entries))
    if _is_component(table):
        return "config" in fields
    if not _sections(table) or len(fields.keys() - _SETTINGS) >= len(fields.keys() & _SETTINGS):
        return False
    is_numbered = str(table.get("version").text).isdigit()
    return is_expected or is_numbered or has_own_sections(table)


def sign_of(table: Value, is_whole_file: bool) -> Sign:
    """Tells how sure it is that a table which looks like a document is one."""
    if "components" in table.fields or _is_component(table):
        parts = table.get("components").entries or [table]
        if any(map(_is_surely_relays, parts)) or all(map(_has_nothing_foreign, parts)):
            return Sign.COMPONENT
    elif _is_numbered(table) and _has_only_settings(table):
        return Sign.VERSION
    return Sign.ALONE if is_whole_file else Sign.SECTIONS


def _is_numbered(table: Value) -> bool:
    number = table.fields["version"].data() if "version" in table.fields else None
    # 1 is also what an application calls the first version of its own settings.
    return type(number) is int and (number != 1 or bool(versions.fitting(table.data())))


def _has_only(table: Value, known: Collection[str]) -> bool:
    """A slip of the pen counts as the key that it is close to."""
    return all(key in known or get_close_matches(str(key)[:80], known, 1, cutoff=0.85) for key in table.fields)


def _has_only_settings(table: Value) -> bool:
    sections = (_has_only(table.get(name), keys) for name, keys in _SECTION_KEYS.items())
    return _has_only(table, _SETTINGS) and all(sections)


def _is_surely_relays(part: Value) -> bool:
    telling = _EVERYDAY_KINDS.get(str(part.get("kind").text))
    return _is_component(part) and not (telling and telling.isdisjoint(part.get("config").fields))


def _has_nothing_foreign(part: Value) -> bool:
    is_bare = _has_only(part, ("kind", "enabled", "config"))
    return is_bare and _is_component(part) and _has_only(part.get("config"), _SETTINGS)


def is_relays_place(parent: str, key: str) -> bool:
    """Such as `nemoRelay`, or `relay.observability`."""
    return bool(_RELAYS_PLACE.search(f"{parent[-40:]}.{key[-40:]}"))


def has_own_sections(table: Value) -> bool:
    """Those that no other tool has."""
    otlp = table.get("opentelemetry")
    endpoints = (*otlp.get("endpoints").entries, *otlp.get("traces").entries)
    has_projections = any(endpoint.get("type").text in _PROJECTIONS for endpoint in endpoints)
    return has_projections or not _OWN_SECTIONS.isdisjoint(_sections(table))


def is_document_text(key: str, text: str) -> bool:
    """Told without parsing, so that a broken one is found too. Other tools have a plugins.toml of their own."""
    if FILE_KEY.fullmatch(key):
        return bool(_ANY_WORD.search(text))
    return bool(_OPENS_A_DOCUMENT.match(text) and (_NAMES_A_KIND.search(text) or _OPENS_A_SECTION.search(text)))


def is_encrypted(text: str) -> bool:
    """By SOPS, or as a SealedSecret is."""
    return bool(_CIPHERTEXT.match(text))


def names_a_kind(text: str) -> bool:
    return bool(_NAMES_A_KIND.search(text))


def _is_component(table: Value) -> bool:
    """A mistyped kind counts above Relay's settings, which would otherwise pass as a document of their own."""
    kind = table.get("kind").text or ""
    return kind in KINDS or bool(_sections(table.get("config")) and nearest(kind, ["observability"]))


def _sections(table: Value) -> list[str]:
    return [name for name in _SECTIONS if table.get(name).is_table]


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
_LOOK_ALIKE = (
    "may be an application's own settings, which only look like Relay's",
    "if Relay gets them as they stand, put them in a plugins.toml, or in a component with `kind: observability`",
)


def search(text: str, path: str, least_sign: Sign) -> Contents:
    """Finds the documents. Only the parts of the stream that may hold one are parsed; if none may, all are."""
    if _BARE_RETURN.search(text):
        message = "has a line that ends in a bare carriage return"
        raise UnreadableError([error("syntax-error", message, path=path, hint="save it with LF or CRLF line ends")])
    starts = [0, *(found.start() for found in _PART_START.finditer(text)), len(text)]
    parts = [_Part(text[start:end], start) for start, end in pairwise(starts)]
    finder = _Finder(text, path, least_sign)
    for part in [part for part in parts if may_hold_document(part.text.encode())] or parts:
        finder.read(part)
    return finder.contents


def only_document(text: str, path: str) -> Any:
    """The data of the one document that a file must hold to be run."""
    blocks, findings, _ = search(text, path, Sign.SECTIONS)
    if findings or not blocks:
        raise UnreadableError([replace(each, severity="error") for each in findings] or [_files.no_document(path)])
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
    def __init__(self, text: str, path: str, least_sign: Sign) -> None:
        self.least_sign = least_sign
        self.path, self.composer, self.contents = path, Composer(), Contents([], [], [])
        self.line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.inside: set[Value] = set()  # all that the documents are made of

    def read(self, part: _Part) -> None:
        try:
            for root in self.composer.roots(part.text):
                self.visit(part, root, "", is_expected=not part.is_nested, is_root=not part.is_nested)
        except Fault as fault:
            if fault.code == "syntax-error" and _ANY_HOLE.search(_COMMENT_LINE.sub("", part.text)):
                self.unchecked(part, fault.offset, *_TEMPLATE)
            elif fault.code == "syntax-error" and part.is_nested:
                self.unchecked(part, 0, *_AMONG_OTHER_TEXT)
            else:
                line = self.line(part, fault.offset)
                self.contents.findings.append(error(fault.code, fault.message, path=self.path, line=line))

    def visit(self, part: _Part, value: Value, key: str, is_expected: bool, is_root: bool = False) -> None:
        if value.target:
            if value.target in self.inside and not is_document(value, is_expected=True):
                self.contents.lent.append(value.data())
        elif value.text is not None:
            self.visit_string(part, value, key)
        elif is_document(value, is_expected):
            if sign_of(value, is_root) >= self.least_sign:
                self.add_table(part, value)
            else:
                self.pass_over(part, value, *_LOOK_ALIKE)
        elif has_own_sections(value):
            self.pass_over(part, value, *_AMONG_OTHER_KEYS)
        elif FILE_KEY.fullmatch(key) and part.text.startswith("{{", value.start):
            self.unchecked(part, value.start, *_TEMPLATE)
        else:
            for name, child in value.pairs:
                self.visit(part, child, name.text or "", is_relays_place(key, name.text or ""))
            for entry in value.entries:
                self.visit(part, entry, "", is_expected=False)

    def visit_string(self, part: _Part, value: Value, key: str) -> None:
        text, is_file = str(value.text), bool(FILE_KEY.fullmatch(key))
        decoded = yaml_values.encoded(part.text, value) if is_file and text else None
        if is_document_text(key, decoded.text if decoded else text):
            self.add_string(part, decoded or yaml_values.string(part.text, value))
        elif is_file and re.search(_files.TEMPLATE_HOLE, text):
            self.unchecked(part, value.start, *_TEMPLATE)
        elif is_file and not decoded and (is_encrypted(text) or value.event.tag == "!vault"):
            self.unchecked(part, value.start, *_ENCRYPTED)
        elif key != _KUBECTLS_COPY and "\n" in text and may_hold_document(text.encode()):
            self.visit_text(part, value)

    def visit_text(self, part: _Part, value: Value) -> None:
        """Such as the Helm values in an Argo CD application. A literal block's lines are YAML just as they stand."""
        before = len(self.contents.blocks) + len(self.contents.findings)
        if value.event.style == "|" and not part.is_nested:
            cut = yaml_values.string(part.text, value)
            self.read(_Part(part.text[cut.start : cut.end], part.offset + cut.start, is_nested=True))
        if before == len(self.contents.blocks) + len(self.contents.findings) and names_a_kind(str(value.text)):
            self.unchecked(part, value.start, *_AMONG_OTHER_TEXT)

    def pass_over(self, part: _Part, table: Value, cause: str, hint: str) -> None:
        """Leaves a table as it is, and so too what it takes from a document through an alias."""
        self.unchecked(part, table.start, cause, hint)
        self.contents.lent.extend(each.data() for each in table.walk() if each.target in self.inside)

    def add_table(self, part: _Part, value: Value) -> None:
        cut, own = yaml_values.table(part.text, value), set(value.walk())
        aliases = {each.event.anchor: each.target for each in own if each.target}
        self.inside |= own
        if block := self.block(part, cut, yaml_syntax(aliases)):
            block.data, block.borrows = value.data(), not own.issuperset(aliases.values())
            self.contents.blocks.append(block)

    def add_string(self, part: _Part, cut: yaml_values.Cut) -> None:
        if block := self.block(part, cut, JSON if cut.text.lstrip().startswith("{") else TOML):
            try:
                block.data = block.syntax.load(block.text, self.path)
                self.contents.blocks.append(block)
            except UnreadableError as problem:
                [fault] = problem.findings
                if fault.hint == _files.TEMPLATE_HINT:
                    self.unchecked(part, cut.start, *_TEMPLATE)
                else:
                    self.contents.findings.append(block.located(fault))

    def block(self, part: _Part, cut: yaml_values.Cut, syntax: Syntax) -> Block | None:
        span = slice(part.offset + cut.start, part.offset + cut.end)
        block = Block(self.path, cut.text, syntax, span, cut.spell, self.line(part, cut.start), cut.keeps_lines)
        if len(cut.text.encode()) > _files.DOCUMENT_LIMIT:
            self.contents.findings.extend(
                map(block.located, _files.too_large(self.path, _files.DOCUMENT_LIMIT).findings)
            )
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
