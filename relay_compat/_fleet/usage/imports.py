"""Where Relay and relay-compat enter a project's code: by an import, by their name in a string, or as a context."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._changes import CONTEXT
from relay_compat._fleet.python.flow import Flow, Step
from relay_compat._fleet.python.names import Names
from relay_compat._fleet.python.syntax import Syntax, Variable, argument, last_name
from relay_compat._fleet.usage.api import PACKAGES, members_of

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
