"""Follows a value forwards: through names, attributes, imports, arguments and results, to where it is used."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._fleet.python.names import Names
from relay_compat._fleet.python.readers import Readers, readers_of
from relay_compat._fleet.python.syntax import Function, argument, defaults, last_name, positional

# Each gives back its argument at that position, or what that gives when it is awaited.
PASS_THROUGH = {"run": 0, "run_until_complete": 0, "wait_for": 0, "shield": 0, "create_task": 0, "cast": 1}
# A function under one of these is still called as it is written.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "cache", "lru_cache", "override", "final", "wraps"}
_PROPERTIES = {"property", "cached_property"}
_MOST_STEPS = 10_000


class Step(NamedTuple):
    node: ast.AST  # an expression or a binding that has the value
    is_certain: bool = True
    trail: tuple[ast.AST, ...] = ()  # the nodes that led here
    entered: tuple[tuple[Function, ast.Call], ...] = ()  # so that a result goes back to the call that it came by

    @property
    def way(self) -> tuple[ast.AST, ...]:
        return (*self.trail, self.node)

    def to(self, node: ast.AST, is_certain: bool = True) -> "Step":
        return Step(node, self.is_certain and is_certain, self.way, self.entered)


class Flow:
    def __init__(self, names: Names) -> None:
        self.names, self.code = names, names.code
        self._readers: dict[ast.AST, Readers] = {}
        self._references: dict[Function, list[Step]] = {}

    def ends(self, start: Step) -> list[Step]:
        """Where the value is used. An end that is a binding or a `return` says that it went on unseen from there."""
        return [step for step, is_end in self.walk(start) if is_end]

    def walk(self, start: Step) -> Iterator[tuple[Step, bool]]:
        """Every step, and whether it is an end."""
        steps, seen = [start], set()
        for step in steps:
            if (key := (step.node, step.entered[-1:])) not in seen:
                seen.add(key)
                onward, is_end = self.onward(step) if len(seen) < _MOST_STEPS else ([], True)
                steps += onward
                yield step, is_end

    def references(self, function: Function) -> list[Step]:
        """The expressions that call a function or hand it to code outside the project; or it itself, if more may."""
        if function not in self._references:
            self._references[function] = []  # for one that calls itself
            is_constructor = getattr(function, "name", None) == "__init__"
            self._references[function] = self.ends(Step(self.code.scopes[function] if is_constructor else function))
        return self._references[function]

    def onward(self, step: Step) -> tuple[list[Step], bool]:
        """The next steps, and whether this one is an end."""
        node, parent = step.node, self.code.parents[step.node]
        if node in self.code.variables or isinstance(getattr(node, "ctx", None), ast.Store):
            return self._to_readers(step)
        match parent:
            case ast.Assign(targets) if all(isinstance(each, ast.Name | ast.Attribute) for each in targets):
                return [step.to(target) for target in targets], False
            case ast.AnnAssign(ast.Name() | ast.Attribute() as target, value=value) if value is node:
                return [step.to(target)], False
            case ast.NamedExpr(target):
                return [step.to(target), step.to(parent)], False
            case ast.arguments():
                return [step.to(each) for each, default in defaults(parent).items() if default is node], False
            case ast.Await() | ast.BoolOp():
                return [step.to(parent)], False
            case ast.IfExp(test) if test is not node:
                return [step.to(parent)], False
            case ast.Return() | ast.Lambda() if function := self.code.function_around(node):
                return self._to_callers(step, function)
        if call := self.code.call_given(node):
            return self._into(step, call)
        return [], True

    def _to_readers(self, step: Step) -> tuple[list[Step], bool]:
        if not isinstance(step.node, ast.Attribute) and step.node not in self.code.variables:
            return [], True
        if step.node not in self._readers:
            self._readers[step.node] = readers_of(step.node, self.names)
        certain, possible, are_all = self._readers[step.node]
        onward = [*map(step.to, certain), *(step.to(node, is_certain=False) for node in possible)]
        return onward, not are_all

    def _to_callers(self, step: Step, function: Function) -> tuple[list[Step], bool]:
        if step.entered and step.entered[-1][0] is function:
            return [step.to(step.entered[-1][1])._replace(entered=step.entered[:-1])], False
        onward, is_lost = [], not decorators(function) <= _PROPERTIES
        for reference in self.references(function):
            result = reference.node if decorators(function) & _PROPERTIES else self.code.call_of(reference.node)
            if isinstance(result, ast.expr):
                onward.append(step.to(result, reference.is_certain)._replace(entered=()))
            else:
                is_lost = True
        return onward, is_lost

    def _into(self, step: Step, call: ast.Call) -> tuple[list[Step], bool]:
        callees = list(self.names.callees(call))
        if not any(callees) and passed_through(call) is step.node:
            return [step.to(call)], False
        onward = [
            step.to(parameter)._replace(entered=(*step.entered[-3:], (function, call)))
            for function in filter(None, callees)
            for parameter, given in self.arguments(function, call).items()
            if given is step.node
        ]
        return onward, len(onward) < len(callees)

    def arguments(self, function: Function, call: ast.Call) -> dict[ast.arg, ast.expr | None]:
        """What a call gives to each named parameter."""
        by_position = positional(function)[1:] if self.names.takes_self(function) else positional(function)
        given = {each: argument(call, index, each.arg) for index, each in enumerate(by_position)}
        return given | {each: argument(call, None, each.arg) for each in function.args.kwonlyargs}


def passed_through(call: ast.Call) -> ast.expr | None:
    return argument(call, PASS_THROUGH[last_name(call)]) if last_name(call) in PASS_THROUGH else None


def decorators(function: Function) -> set[str]:
    """Those that change how it is called."""
    return set(map(last_name, getattr(function, "decorator_list", ()))) - _PLAIN_DECORATORS
