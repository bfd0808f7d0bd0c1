"""Each place where a project reaches a name of Relay or relay-compat, and each where the scan loses sight of one."""

import ast
import re
from collections.abc import Iterable

from relay_compat._fleet.python.flow import Flow, Step
from relay_compat._fleet.python.syntax import argument, last_name
from relay_compat._fleet.usage import imports
from relay_compat._fleet.usage.api import PACKAGES, is_module, members_of
from relay_compat._fleet.usage.imports import Lost, Reference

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
            for found in (*imports.by_statements(module, flow.names), *imports.by_strings(module, flow)):
                if isinstance(found, Lost):
                    self.lost.append(found)
                else:
                    self._look_up(*found)
        for found in imports.by_contexts(flow.names) if self.lookups else ():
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
