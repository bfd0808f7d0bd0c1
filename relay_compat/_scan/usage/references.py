"""Finds where a project reaches a name of Relay or relay-compat, and where the scan loses track of one."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from relay_compat._changes import CONTEXT, Change, changes
from relay_compat._releases import LINES, Release
from relay_compat._scan.python.codebase import Syntax, Variable, argument, last_name
from relay_compat._scan.python.flow import Flow, FlowStep
from relay_compat._scan.python.names import Names

PACKAGES = ("nemo_relay", "relay_compat")
CHANGES = [change for line in LINES.values() for change in changes(line)]
# Below nemo_relay: what makes events, and what starts Relay with a document.
EMITTERS = (
    *("scope.scope", "scope.push", "scope.event", "scope.metric", "tools.call", "tools.execute"),
    *("llm.call", "llm.execute", "llm.stream_execute", "typed.tool_execute", "typed.llm_execute"),
    "typed.llm_stream_execute",
)
STARTERS = ("plugin.initialize", "plugin.plugin", "plugin.activate", "plugin.initialize_with_dynamic_plugins")
_MODULE_NAME = re.compile(rf"({'|'.join(PACKAGES)})(\.\w*)*")
_IMPORT_IN_TEXT = re.compile(r"(?m)(^|;) *(import nemo_relay\b|from nemo_relay[\w.]* import )")
_IMPORTERS = ("import_module", "__import__", "importorskip")
_PATCHERS = ("patch", "setattr")  # of mock, and of pytest's monkeypatch
_WORKER_SDK = "nemo_relay_plugin"  # its context has the same methods, with arguments of its own
_MAY_IMPORT = re.compile(r"(?i)import|load|require|locate|resolve|lazy|module")
_ONLY_LOOK = ("hasattr", "callable", "isinstance", "issubclass", "bool", "dir", "signature", "print", "repr")
_PRIVATE = re.compile(r"\._(?!_(version|file|name|path|doc)__)")
_MOST_PARTS = 5


def _changed_members() -> dict[str, dict[str, None]]:
    members: dict[str, dict[str, None]] = defaultdict(dict)
    for change in CHANGES:
        for name in change.names:
            parts = ["nemo_relay", *name.split(".")]
            for count in range(1, len(parts)):
                members[".".join(parts[:count])][parts[count]] = None
    return members


def _additions_and_removals() -> dict[str, list[Change]]:
    rows = defaultdict(list)
    for change in CHANGES:
        if change.sort in ("added", "removed"):
            for name in change.names:
                rows[f"nemo_relay.{name}"].append(change)
    return rows


_MEMBERS = _changed_members()
_COMES_OR_GOES = _additions_and_removals()


def members_of(name: str) -> Collection[str]:
    """Names the members of a module or a class that some line changed."""
    return _MEMBERS.get(name, ())


def is_module(name: str) -> bool:
    return name in PACKAGES or (name in _MEMBERS and name.islower())


def is_on_every_release(name: str) -> bool:
    return name not in _COMES_OR_GOES


def exists(name: str, release: Release) -> bool:
    owner = name.rpartition(".")[0]
    is_there = all(release.since(row.since) == (row.sort == "added") for row in _COMES_OR_GOES.get(name, ()))
    return is_there and (not owner or exists(owner, release))


class Reference(NamedTuple):
    """A place that holds a name of Relay or relay-compat."""

    name: str  # such as nemo_relay.plugin.clear
    step: FlowStep


class Unfollowed(NamedTuple):
    """A place where the scan loses track, so that anything may happen to Relay from there on."""

    node: ast.AST
    reason: str


def _by_statements(module: ast.Module, names: Names) -> Iterator[Reference]:
    for alias in names.code.imports[module]:
        name = names.bound_by(alias)
        if name.partition(".")[0] in PACKAGES:
            yield from _by_star(name, module, names) if alias.name == "*" else [Reference(name, FlowStep(alias))]
            if name in PACKAGES and "." in alias.name:  # `import a.b` binds `a`, and needs `a.b`
                yield Reference(alias.name, FlowStep(names.code.parents[alias]))


def _by_star(pattern: str, module: ast.Module, names: Names) -> Iterator[Reference]:
    is_only_star = len(names.code.bindings[Variable(module, "*")]) == 1
    names.code.spend(module, len(names.code.reads[module]))
    for read in names.code.reads[module]:
        if not names.sources(read):
            yield Reference(pattern.replace("*", read.id), FlowStep(read, is_only_star))


def _by_strings(module: ast.Module, flow: Flow) -> Iterator[Reference | Unfollowed]:
    computes_a_name = _imports_a_computed_name(module, flow.code)
    for text, node in flow.code.texts[module]:
        if _MODULE_NAME.fullmatch(text):
            ends = flow.ends(FlowStep(node))
            yield from filter(None, (_by_name(text, end.node, flow.code, computes_a_name) for end in ends))
        elif _IMPORT_IN_TEXT.search(text) and not isinstance(flow.code.parents[node], ast.Expr):
            yield Unfollowed(node, "a string holds Python that imports Relay")


def _by_name(name: str, node: ast.AST, code: Syntax, computes_a_name: bool) -> Reference | Unfollowed | None:
    call = code.call_given(node)
    match call or code.parents[node]:
        case ast.Call(args=[_], keywords=[]) as found if last_name(call) in _IMPORTERS:
            return Reference(name.partition(".")[0] if last_name(call) == "__import__" else name, FlowStep(found))
        case ast.Call(ast.Attribute(ast.Attribute(attr="modules"), "get")) as found:
            return Reference(name, FlowStep(found))
        case ast.Subscript(ast.Attribute(attr="modules"), ctx=ast.Load()) as found:
            return Reference(name, FlowStep(found))
        case ast.Call(_, [first, *_], keywords) if last_name(call) in _PATCHERS and first is node:
            # The name must be there, but isn't used. From a statement, nothing is followed.
            statement = next(each for each, _ in code.above(node) if isinstance(each, ast.stmt))
            is_optional = any(each.arg in ("create", "raising") for each in keywords)
            return None if is_optional else Reference(name, FlowStep(statement))
    may_import = _MAY_IMPORT.search(last_name(call)) if call else computes_a_name
    return Unfollowed(node, "Relay may be imported here, in a way that the scan can't follow") if may_import else None


def _imports_a_computed_name(module: ast.AST, code: Syntax) -> bool:
    calls = (call for call in code.calls[module] if last_name(call) in _IMPORTERS)
    return any(not isinstance(argument(call, 0, "name"), ast.Constant) for call in calls)


def _by_contexts(names: Names) -> Iterator[Reference]:
    """Finds the methods of a plugin's context by their long names: Relay hands it over, so no import leads there."""
    context = f"nemo_relay.{CONTEXT}"
    names.code.read_mentions(".register_", "|".join(members_of(context)))
    imports = names.code.imports.items()
    workers = {
        module for module, aliases in imports for each in aliases if names.bound_by(each).startswith(_WORKER_SDK)
    }
    for method in members_of(context):
        for node in list(names.code.attributes.get(method, ())):
            if not (names.code.module_of(node) in workers or names.sources(node) or names.dotted(node.value)):
                yield Reference(f"{context}.{method}", FlowStep(node))


class References:
    """All the references to Relay in a program, sorted by how they are used."""

    def __init__(self, flow: Flow, sources: Iterable[ast.Module]) -> None:
        self._flow, self._code = flow, flow.code
        self.named: dict[ast.AST, str] = {}  # every expression and binding that holds one
        self.lookups: list[Reference] = []  # where a missing name would raise
        self.optional: list[Reference] = []  # where `getattr` has a default for it
        self.calls: list[Reference] = []
        self.handed_on: list[Reference] = []  # functions and classes that go where the scan can't follow
        self.lost: list[Unfollowed] = []
        for module in sources:
            for found in (*_by_statements(module, flow.names), *_by_strings(module, flow)):
                if isinstance(found, Unfollowed):
                    self.lost.append(found)
                else:
                    self._look_up(*found)
        for found in _by_contexts(flow.names) if self.lookups else ():
            self._look_up(*found)

    @cached_property
    def matching_error_text(self) -> set[ast.AST]:
        """The modules that have the text with which some releases wrap a callback's exception."""
        constants = self._code.constants.items()
        return {self._code.module_of(node) for text, nodes in constants if "internal error" in text for node in nodes}

    @cached_property
    def call_counts(self) -> Counter[str]:
        return Counter(name for name, _ in self.calls)

    def _look_up(self, name: str, step: FlowStep) -> None:
        if _PRIVATE.search(name) and is_module(name.partition("._")[0]):
            self.lost.append(Unfollowed(step.node, f"{name} is private, so any release may change it"))
        else:
            self.lookups.append(Reference(name, step))
            self._follow(name, step)

    def _follow(self, name: str, start: FlowStep) -> None:
        if name.count(".") >= _MOST_PARTS or isinstance(start.node, ast.stmt):
            return
        for step, is_end in self._flow.walk(start):
            self.named.setdefault(step.node, name)
            if is_end:
                self._note_end(name, step)

    def _note_end(self, name: str, step: FlowStep) -> None:
        parent, given_to = self._code.parents[step.node], self._code.call_given(step.node)
        if name in PACKAGES:  # whatever else `x` may be bound to, `x.plugin.clear` is Relay's
            step = step._replace(is_certain=True)
        if isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Load):
            self._look_up(f"{name}.{parent.attr}", step.to(parent))
        elif call := self._code.call_of(step.node):
            self.calls.append(Reference(name, step))
            if members_of(name):
                self._follow_object(name, step.to(call))
        elif given_to and last_name(given_to) == "getattr" and argument(given_to, 0) is step.node:
            self._note_getattr(name, step.to(given_to), given_to)
        elif last_name(given_to) in _ONLY_LOOK or self._is_only_tested(step.node):
            return
        elif is_module(name):
            self.lost.append(Unfollowed(step.node, f"the module {name} goes where the scan can't follow it"))
        else:
            self.handed_on.append(Reference(name, step))

    def _note_getattr(self, owner: str, step: FlowStep, call: ast.Call) -> None:
        attribute = self._flow.names.text(argument(call, 1))
        if attribute and argument(call, 2):
            self.optional.append(Reference(f"{owner}.{attribute}", step))
            self._follow(f"{owner}.{attribute}", step)
        elif attribute:
            self._look_up(f"{owner}.{attribute}", step)
        elif is_module(owner):
            self.lost.append(Unfollowed(call, f"a name in {owner} is computed"))

    def _follow_object(self, kind: str, made: FlowStep) -> None:
        for end in self._flow.ends(made):
            if isinstance(parent := self._code.parents[end.node], ast.Attribute):
                self.lookups.append(Reference(f"{kind}.{parent.attr}", end.to(parent)))

    def _is_only_tested(self, node: ast.AST) -> bool:
        parent = self._code.parents[node]
        is_test = getattr(parent, "test", None) is node or isinstance(parent, ast.UnaryOp | ast.Compare | ast.Expr)
        return is_test or any(is_annotation(*pair) for pair in self._code.above(node))


def is_annotation(parent: ast.AST, child: ast.AST) -> bool:
    return child in (getattr(parent, "annotation", None), getattr(parent, "returns", None))
