"""Each place where a project reaches a name of Relay or relay-compat, and each where the scan loses sight of one."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from relay_compat._changes import CONTEXT
from relay_compat._releases import DISTRIBUTION
from relay_compat._scan.python.flow import Flow, Step
from relay_compat._scan.python.names import Names
from relay_compat._scan.python.syntax import Syntax, Variable, argument, last_name
from relay_compat._scan.usage.api import PACKAGES, is_module, is_on_every_release, members_of

# Where Relay and relay-compat enter a project's code: by an import, by their name in a string, or as a context.


_MODULE_NAME = re.compile(rf"({'|'.join(PACKAGES)})(\.\w*)*")
_IMPORT_IN_TEXT = re.compile(r"(?m)(^|;) *(import nemo_relay\b|from nemo_relay[\w.]* import )")
_IMPORTERS = ("import_module", "__import__", "importorskip")
_WORKER_SDK = "nemo_relay_plugin"  # its context has the same methods, with arguments of its own
_MAY_IMPORT = re.compile(r"(?i)import|load|require|locate|resolve|lazy|module")


class Reference(NamedTuple):
    name: str  # such as nemo_relay.plugin.clear
    step: Step


class Lost(NamedTuple):
    """From here on, anything may happen to Relay."""

    node: ast.AST
    reason: str


def by_statements(module: ast.Module, names: Names) -> Iterator[Reference]:
    for alias in names.code.imports[module]:
        name = names.bound_by(alias)
        if name.partition(".")[0] in PACKAGES:
            yield from _by_star(name, module, names) if alias.name == "*" else [Reference(name, Step(alias))]
            if name in PACKAGES and "." in alias.name:  # `import a.b` binds `a`, and needs `a.b`
                yield Reference(alias.name, Step(names.code.parents[alias]))


def _by_star(pattern: str, module: ast.Module, names: Names) -> Iterator[Reference]:
    is_only_star = len(names.code.bindings[Variable(module, "*")]) == 1
    for read in [read for (owner, _), reads in names.code.reads.items() if owner is module for read in reads]:
        if not names.sources(read):
            yield Reference(pattern.replace("*", read.id), Step(read, is_only_star))


def by_strings(module: ast.Module, flow: Flow) -> Iterator[Reference | Lost]:
    for text, node in flow.code.texts[module]:
        if _MODULE_NAME.fullmatch(text):
            yield from filter(None, (_by_name(text, end.node, flow.code) for end in flow.ends(Step(node))))
        elif _IMPORT_IN_TEXT.search(text) and not isinstance(flow.code.parents[node], ast.Expr):
            yield Lost(node, "a string holds Python that imports Relay")


def _by_name(name: str, node: ast.AST, code: Syntax) -> Reference | Lost | None:
    call = code.call_given(node)
    match call or code.parents[node]:
        case ast.Call(args=[_], keywords=[]) as found if last_name(call) in _IMPORTERS:
            return Reference(name.partition(".")[0] if last_name(call) == "__import__" else name, Step(found))
        case ast.Call(ast.Attribute(ast.Attribute(attr="modules"), "get")) as found:
            return Reference(name, Step(found))
        case ast.Subscript(ast.Attribute(attr="modules"), ctx=ast.Load()) as found:
            return Reference(name, Step(found))
    may_import = _MAY_IMPORT.search(last_name(call)) if call else _imports_a_computed_name(code.module_of(node), code)
    return Lost(node, "Relay may be imported here, in a way that the scan can't follow") if may_import else None


def _imports_a_computed_name(module: ast.AST, code: Syntax) -> bool:
    importers = [
        node
        for name in _IMPORTERS
        for node in (*code.reads.get(Variable(module, name), ()), *code.attributes.get(name, ()))
        if code.module_of(node) is module
    ]
    calls = filter(None, map(code.call_of, importers))
    return any(not isinstance(argument(call, 0, "name"), ast.Constant) for call in calls)


def by_contexts(names: Names) -> Iterator[Reference]:
    """Relay hands a plugin its context, so no import leads there. Its methods are known by their long names."""
    context = f"nemo_relay.{CONTEXT}"
    names.code.read_mentions(".register_", "|".join(members_of(context)))
    for method in members_of(context):
        for node in list(names.code.attributes.get(method, ())):
            imported = map(names.bound_by, names.code.imports[names.code.module_of(node)])
            is_a_worker = any(name.startswith(_WORKER_SDK) for name in imported)
            if not (is_a_worker or names.sources(node) or names.dotted(node.value)):
                yield Reference(f"{context}.{method}", Step(node))


_ONLY_LOOK = ("hasattr", "callable", "isinstance", "issubclass", "bool", "dir", "signature", "print", "repr")
_PRIVATE = re.compile(r"\._(?!_(version|file|name|path|doc)__)")
_MOST_PARTS = 5


class References:
    def __init__(self, flow: Flow, sources: Iterable[ast.Module]) -> None:
        self._flow, self._code = flow, flow.code
        self.named: dict[ast.AST, str] = {}  # every expression and binding that holds one
        self.lookups: list[Reference] = []  # where a missing name would raise
        self.optional: list[Reference] = []  # where `getattr` has a default for it
        self.calls: list[Reference] = []
        self.handed_on: list[Reference] = []  # functions and classes that go where the scan can't follow
        self.lost: list[Lost] = []
        for module in sources:
            for found in (*by_statements(module, flow.names), *by_strings(module, flow)):
                if isinstance(found, Lost):
                    self.lost.append(found)
                else:
                    self._look_up(*found)
        for found in by_contexts(flow.names) if self.lookups else ():
            self._look_up(*found)

    def _look_up(self, name: str, step: Step) -> None:
        if _PRIVATE.search(name) and is_module(name.partition("._")[0]):
            self.lost.append(Lost(step.node, f"{name} is private, so any release may change it"))
        else:
            self.lookups.append(Reference(name, step))
            self._follow(name, step)

    def _follow(self, name: str, start: Step) -> None:
        if name.count(".") >= _MOST_PARTS or isinstance(start.node, ast.stmt):
            return
        for step, is_end in self._flow.walk(start):
            self.named.setdefault(step.node, name)
            if is_end:
                self._note_end(name, step)

    def _note_end(self, name: str, step: Step) -> None:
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
            self.lost.append(Lost(step.node, f"the module {name} goes where the scan can't follow it"))
        else:
            self.handed_on.append(Reference(name, step))

    def _note_getattr(self, owner: str, step: Step, call: ast.Call) -> None:
        attribute = self._flow.names.text(argument(call, 1))
        if attribute and argument(call, 2):
            self.optional.append(Reference(f"{owner}.{attribute}", step))
            self._follow(f"{owner}.{attribute}", step)
        elif attribute:
            self._look_up(f"{owner}.{attribute}", step)
        elif is_module(owner):
            self.lost.append(Lost(call, f"a name in {owner} is computed"))

    def _follow_object(self, kind: str, made: Step) -> None:
        for end in self._flow.ends(made):
            if isinstance(parent := self._code.parents[end.node], ast.Attribute):
                self.lookups.append(Reference(f"{kind}.{parent.attr}", end.to(parent)))

    def _is_only_tested(self, node: ast.AST) -> bool:
        parent = self._code.parents[node]
        is_test = getattr(parent, "test", None) is node or isinstance(parent, ast.UnaryOp | ast.Compare | ast.Expr)
        return is_test or any(is_annotation(*pair) for pair in self._code.above(node))


def is_annotation(parent: ast.AST, child: ast.AST) -> bool:
    return child in (getattr(parent, "annotation", None), getattr(parent, "returns", None))


# Finds the values that depend on which Relay is installed. Only a test of one of them can be a guard.


_BY_NAME = ("hasattr", "getattr")
_LOOK_INSIDE = ("dir", "vars", "signature", "getfullargspec", "iscoroutinefunction")
_VERSION_LOOKUPS = ("version", "distribution", "get_distribution", "metadata")
_NAMED_AS_A_VERSION = re.compile(r"(?i)relay_?(version|release|line)")
_MOST_STEPS = 24  # past this a guard isn't seen, so what it guards is reported


class Probes:
    def __init__(self, references: References, flow: Flow) -> None:
        self._flow, self._code = flow, flow.code
        self.versions = self._spread(self._versions(references))  # made from Relay's version
        self.dependent = self._spread([*self.versions, *self._questions(references), *self._attempts(references)])
        versioned = [step.node for name, step in references.lookups if not is_on_every_release(name)]
        self.modules = set(map(self._code.module_of, [*self.dependent, *versioned]))  # that may hold a guard

    def _versions(self, references: References) -> Iterator[ast.AST]:
        code, names = self._code, self._flow.names
        code.read_mentions(DISTRIBUTION, rf"({'|'.join(_VERSION_LOOKUPS)})\(")
        yield from (step.node for name, step in references.calls if name == "relay_compat.detect")
        for node in [node for spelling in (DISTRIBUTION, "nemo_relay") for node in code.constants.get(spelling, ())]:
            for call in filter(None, (code.call_given(end.node) for end in self._flow.ends(Step(node)))):
                if last_name(call) in _VERSION_LOOKUPS or "metadata" in names.dotted(call.func):
                    yield call
        yield from (node for key, nodes in code.reads.items() if _NAMED_AS_A_VERSION.search(key.name) for node in nodes)
        yield from (node for key, nodes in code.attributes.items() if _NAMED_AS_A_VERSION.search(key) for node in nodes)

    def _questions(self, references: References) -> Iterator[ast.AST]:
        for node, name in references.named.items():
            call = self._code.call_given(node)
            if call and last_name(call) in _LOOK_INSIDE:
                yield call
            elif call and last_name(call) in _BY_NAME:
                member = self._flow.names.text(argument(call, 1))
                if member is None or not is_on_every_release(f"{name}.{member}"):
                    yield call
        for text, nodes in self._code.constants.items():
            if not is_on_every_release(text):
                yield from (
                    call for call in map(self._code.call_given, nodes) if call and last_name(call) == "find_spec"
                )

    def _attempts(self, references: References) -> Iterator[ast.AST]:
        """What a `try` sets, if it uses a name that some release lacks."""
        for name, step in references.lookups:
            if not is_on_every_release(name):
                attempt = next((each for each, _ in self._code.above(step.node) if isinstance(each, ast.Try)), None)
                yield from self._flags_in(attempt) if attempt else ()

    def _flags_in(self, statement: ast.AST) -> Iterator[ast.AST]:
        for node in ast.walk(statement):
            if isinstance(node, ast.alias):
                yield node
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Return) and isinstance(node.value, ast.Constant):
                yield node.value

    def _spread(self, starts: Iterable[ast.AST]) -> dict[ast.AST, None]:
        """With what is computed from them, or chosen by them."""
        found: dict[ast.AST, None] = {}
        steps = list(map(Step, starts))
        for step in steps:
            if step.node not in found and len(step.trail) < _MOST_STEPS:
                found[step.node] = None
                steps += [*self._flow.onward(step)[0], *map(step.to, self._made_from(step.node))]
        return found

    def _made_from(self, node: ast.AST) -> Iterator[ast.AST]:
        parent = self._code.parents[node]
        if isinstance(parent, ast.If) and parent.test is node:
            yield from self._flags_in(parent)
        elif isinstance(parent, ast.keyword | ast.comprehension):
            yield self._code.parents[parent]
        # Which function is called may depend on the release; what it gives is no answer to that.
        elif isinstance(parent, ast.expr) and not (self._code.call_of(node) and not isinstance(node, ast.Attribute)):
            yield parent
