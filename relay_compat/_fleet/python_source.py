"""Reads a Python file for its uses of Relay and of relay-compat, without running it."""

import ast
import re
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from relay_compat._detect.texts import parse_python
from relay_compat._document.files import MIB, read_bytes
from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding, error
from relay_compat._fleet.api_rules import RULES_BY_NAME, Rule
from relay_compat._fleet.calls import Call
from relay_compat._fleet.guards import Guards
from relay_compat._fleet.syntax import Syntax
from relay_compat._releases import Release, known_releases

ANY_DOCUMENT = ""  # every path ends with it
DOCUMENT_SUFFIXES = (".toml", ".json")
_LOADERS = ("relay_compat.activate", "relay_compat.load", "relay_compat.convert")
_PROJECT_PATH = re.compile(r"(\S*/)?\.nemo-relay(/(plugins\.toml)?)?")
_MOST_BYTES = MIB
_MOST_USES = 2000


class Use(NamedTuple):
    name: str
    rule: Rule
    line: int


class Source(NamedTuple):
    path: str
    uses_relay: bool
    names_project_file: bool
    uses: list[Use]
    loads: set[str]  # how the paths of the documents that it gives to relay-compat end

    def faults(self, release: Release) -> Iterator[Finding]:
        broken = [use for use in self.uses if not use.rule.works_on(release)]
        missing = {(use.name, use.line) for use in broken if not use.rule.applies}
        for name, rule, line in broken:
            if not rule.applies or (name, line) not in missing:
                yield error(rule.code, f"{name} {rule.problem}", path=self.path, line=line, hint=rule.hint)

    def mixtures(self) -> Iterator[Finding]:
        """The first two uses that each work on some release, but on none together."""
        firsts = {use.rule: use for use in reversed(self.uses)}.values()
        releases = known_releases() if len(firsts) > 1 else []
        works = {use: {release for release in releases if use.rule.works_on(release)} for use in firsts}
        for old, new in permutations(sorted(firsts, key=lambda use: use.line), 2):
            if old.rule.before and works[old] and works[new] and works[old].isdisjoint(works[new]):
                message = (
                    f"no release runs this file: {old.name} is used as before {old.rule.before} (line {old.line}), "
                    f"and {new.name} as from {new.rule.since} on (line {new.line})"
                )
                yield error("mixed-api", message, path=self.path, line=max(old.line, new.line), hint=old.rule.hint)
                return


def read_source(path: str) -> Source:
    syntax = Syntax(parse_python(read_bytes(path, _MOST_BYTES), path))
    found = [(node, use) for node in syntax.nodes for use in _uses(syntax, node)]
    if len(found) > _MOST_USES:
        message = f"has more than {_MOST_USES} uses of API that differs between releases"
        raise UnreadableError([error("input-too-large", message, path=path)])
    guards = Guards(syntax, [(node, use.rule) for node, use in found])
    packages = {name.partition(".")[0] for node in syntax.nodes for name in _imported(syntax, node)}
    calls = (Call(node, syntax) for node in syntax.nodes if isinstance(node, ast.Call))
    texts = (node.value for node in syntax.nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return Source(
        path,
        uses_relay=bool(found or packages & {"nemo_relay", "relay_compat"}),
        names_project_file=any(map(_PROJECT_PATH.fullmatch, texts)),
        uses=sorted((use for node, use in found if not guards.cover(node, use.rule)), key=lambda use: use.line),
        loads={ending for call in calls if syntax.dotted(call.node.func) in _LOADERS for ending in _endings(call)},
    )


def _imported(syntax: Syntax, node: ast.AST) -> list[str]:
    match node, syntax.parents.get(node):
        case ast.alias(name), ast.ImportFrom(module, _, 0):
            return [f"{module}.{name}"]
        case ast.alias(name), ast.Import():
            return [name]
    return []


def _uses(syntax: Syntax, node: ast.AST) -> Iterator[Use]:
    """A name counts where it is imported or looked up; a way of calling, at the call."""
    if not isinstance(node, ast.alias | ast.Attribute | ast.Call) or isinstance(getattr(node, "ctx", None), ast.Store):
        return
    call = Call(node, syntax) if isinstance(node, ast.Call) else None
    for name in _imported(syntax, node) or [syntax.dotted(call.node.func if call else node)]:
        for rule in RULES_BY_NAME.get(name, ()):
            if rule.applies(call) if call and rule.applies else not (call or rule.applies):
                yield Use(name.partition(".")[2], rule, node.lineno)


def _endings(loader: Call) -> list[str]:
    """The last part of a path such as `HERE / "relay/plugins.toml"`; nothing for config that is written in place."""
    match loader.syntax.value(loader.argument(0, "source")):
        case ast.Dict():
            return []
        case (
            ast.Constant(str(text))
            | ast.BinOp(_, ast.Div(), ast.Constant(str(text)))
            | ast.Call(ast.Name("Path") | ast.Attribute(attr="Path" | "join"), [*_, ast.Constant(str(text))])
        ) if text.endswith(DOCUMENT_SUFFIXES):
            return [text]
    return [ANY_DOCUMENT]
