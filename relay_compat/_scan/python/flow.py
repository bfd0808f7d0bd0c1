"""Follows a value forwards to where it is used, and backwards to where it was made."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._scan.python.codebase import Function, argument, defaults, is_spread, last_name, positional
from relay_compat._scan.python.names import Names, Readers, Reads

# Each gives back its argument at that position, or what that gives when it is awaited.
PASS_THROUGH = {"run": 0, "run_until_complete": 0, "wait_for": 0, "shield": 0, "create_task": 0, "cast": 1}
# A function under one of these is still called as it is written.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "cache", "lru_cache", "override", "final", "wraps"}
_PROPERTIES = {"property", "cached_property"}


class FlowStep(NamedTuple):
    """A place that a value reaches, and how it came there."""

    node: ast.AST  # an expression or a binding that has the value
    is_certain: bool = True
    previous: tuple[ast.AST, ...] = ()  # the nodes that led here
    entered: tuple[tuple[Function, ast.Call], ...] = ()  # so that a result goes back to the call that it came by

    @property
    def nodes(self) -> tuple[ast.AST, ...]:
        return (*self.previous, self.node)

    @property
    def cost(self) -> int:
        """That of a further step, which copies the way so far."""
        return 1 + len(self.previous) // 8

    def to(self, node: ast.AST, is_certain: bool = True) -> "FlowStep":
        return FlowStep(node, self.is_certain and is_certain, self.nodes, self.entered)


class Flow:
    """Follows values through names, attributes, imports, arguments and results."""

    def __init__(self, names: Names) -> None:
        self.names, self.code = names, names.code
        self.readers = Readers(names)
        self._reads: dict[ast.AST, Reads] = {}
        self._references: dict[Function, list[FlowStep]] = {}

    def ends(self, start: FlowStep) -> list[FlowStep]:
        """Finds where a value is used. From an end that is a binding or a `return`, it went on unseen."""
        return [step for step, is_end in self.walk(start) if is_end]

    def walk(self, start: FlowStep) -> Iterator[tuple[FlowStep, bool]]:
        """Yields every step of a value, and whether it is an end."""
        steps, seen = [start], set()
        for step in steps:
            if (key := (step.node, step.entered[-1:])) not in seen:
                seen.add(key)
                onward, is_end = self.onward(step)
                steps += onward
                yield step, is_end

    def references(self, function: Function) -> list[FlowStep]:
        """Finds the expressions that call a function or hand it to outside code. It is among them if more may."""
        if function not in self._references:
            self._references[function] = []  # for one that calls itself
            is_constructor = getattr(function, "name", None) == "__init__"
            self._references[function] = self.ends(FlowStep(self.code.scopes[function] if is_constructor else function))
        self.code.spend(function, len(self._references[function]))
        return self._references[function]

    def onward(self, step: FlowStep) -> tuple[list[FlowStep], bool]:
        """Gives the next steps, and whether this one is an end."""
        steps, is_end = self._onward(step)
        self.code.spend(step.node, step.cost * (1 + len(steps)))
        return steps, is_end

    def _onward(self, step: FlowStep) -> tuple[list[FlowStep], bool]:
        node, parent = step.node, self.code.parents[step.node]
        if node in self.code.variables or isinstance(getattr(node, "ctx", None), ast.Store):
            return self._to_reads(step)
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

    def _to_reads(self, step: FlowStep) -> tuple[list[FlowStep], bool]:
        if not isinstance(step.node, ast.Attribute) and step.node not in self.code.variables:
            return [], True
        if step.node not in self._reads:
            self._reads[step.node] = self.readers.of(step.node)
        certain, possible, are_all = self._reads[step.node]
        onward = [*map(step.to, certain), *(step.to(node, is_certain=False) for node in possible)]
        return onward, not are_all

    def _to_callers(self, step: FlowStep, function: Function) -> tuple[list[FlowStep], bool]:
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

    def _into(self, step: FlowStep, call: ast.Call) -> tuple[list[FlowStep], bool]:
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
        """Tells what a call gives to each named parameter."""
        self.code.spend(
            call, len(positional(function) + function.args.kwonlyargs) * len(call.args + call.keywords) // 8
        )
        by_position = positional(function)[1:] if self.names.takes_self(function) else positional(function)
        given = {each: argument(call, index, each.arg) for index, each in enumerate(by_position)}
        return given | {each: argument(call, None, each.arg) for each in function.args.kwonlyargs}


def passed_through(call: ast.Call) -> ast.expr | None:
    return argument(call, PASS_THROUGH[last_name(call)]) if last_name(call) in PASS_THROUGH else None


def decorators(function: Function) -> set[str]:
    """Names the decorators that change how a function is called."""
    return set(map(last_name, getattr(function, "decorator_list", ()))) - _PLAIN_DECORATORS


def origins(start: ast.AST | FlowStep, flow: Flow) -> list[FlowStep]:
    """Finds each expression or definition that may give a value. Where the way is lost, that node stands in."""
    found, steps = [], [start if isinstance(start, FlowStep) else FlowStep(start)]
    for step in steps:
        before = earlier(step, flow)
        flow.code.spend(step.node, step.cost * (1 + len(before)))
        if not before or any(each.node is step.node for each in before):
            found.append(step)
        steps += (each for each in before if each.node not in each.previous)
    return found


def earlier(step: FlowStep, flow: Flow) -> list[FlowStep]:
    """Takes one step back. The step's own node among the results says that there may be more."""
    match step.node:
        case ast.Await(value) | ast.NamedExpr(value=value):
            return [step.to(value)]
        case ast.IfExp(body=body, orelse=orelse):
            return [step.to(body), step.to(orelse)]
        case ast.BoolOp(values=values):
            return [step.to(value, is_certain=False) for value in values]
        case ast.Call() as call:
            return _results(step, call, flow)
        case ast.arg() as parameter:
            return _arguments(step, parameter, flow)
    sources = flow.names.sources(step.node)
    return [step.to(source, is_certain=len(sources) == 1) for source in sources]


def _results(step: FlowStep, call: ast.Call, flow: Flow) -> list[FlowStep]:
    functions = [each for each in flow.names.meanings(call.func) if isinstance(each, Function)]
    if not functions:
        passed = passed_through(call)
        return [step.to(passed)] if passed else []
    if any(map(decorators, functions)) or len(functions) < len(flow.names.meanings(call.func)):
        return []
    return [
        step.to(result)._replace(entered=(*step.entered, (function, call)))
        for function in functions
        for result in flow.code.results[function]
    ]


def _arguments(step: FlowStep, parameter: ast.arg, flow: Flow) -> list[FlowStep]:
    function = flow.code.variables[parameter].scope
    if not isinstance(function, Function) or decorators(function):
        return []
    calls: list[tuple[ast.Call | None, bool]]
    if step.entered and step.entered[-1][0] is function:
        calls = [(step.entered[-1][1], True)]
    else:
        calls = [(flow.code.call_of(each.node), each.is_certain) for each in flow.references(function)]
    found = []
    for call, is_certain in calls:
        given = call and flow.arguments(function, call).get(parameter)
        if call and not given and not is_spread(call):
            given = defaults(function.args).get(parameter)
        found.append(step.to(given or parameter, is_certain)._replace(entered=step.entered[:-1]))
    return found
