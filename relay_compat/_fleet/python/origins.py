"""Follows a value backwards: through names, attributes, imports, parameters and results, to where it was made."""

import ast

from relay_compat._fleet.python.flow import Flow, Step, decorators, passed_through
from relay_compat._fleet.python.syntax import Function, defaults, is_spread

_MOST_STEPS = 500


def origins(start: ast.AST | Step, flow: Flow) -> list[Step]:
    """Each expression or definition that may give the value. Where the way is lost, the node at which it was."""
    found, steps = [], [start if isinstance(start, Step) else Step(start)]
    for count, step in enumerate(steps):
        before = earlier(step, flow) if count < _MOST_STEPS else []
        if not before or any(each.node is step.node for each in before):
            found.append(step)
        steps += (each for each in before if each.node not in each.trail)
    return found


def earlier(step: Step, flow: Flow) -> list[Step]:
    """One step back. The step's own node among them says that there may be more."""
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
    if isinstance(step.node, ast.Name) and (last := _last_assignment(step.node, sources, flow)):
        return [step.to(last)]
    return [step.to(source, is_certain=len(sources) == 1) for source in sources]


def _last_assignment(name: ast.Name, bindings: list[ast.AST], flow: Flow) -> ast.AST | None:
    """The binding that hides the others, as the second does in `a = 1; a = wrap(a); use(a)`."""
    code = flow.code
    assigned = [each for each in bindings if isinstance(each, ast.Name)]
    if len(bindings) < 2 or any(code.scopes[each] is not code.scopes[name] for each in assigned):
        return None
    around = [parent for parent, _ in code.above(name)]
    before = [each for each in assigned if each.lineno < name.lineno]
    statements = {code.parents[each]: each for each in before if code.parents[each] not in around}
    last = next(reversed(statements), None)
    if last is None or any(isinstance(each, ast.For | ast.AsyncFor | ast.While) for each in around):
        return None
    block: list[ast.AST] = getattr(code.parents[last], "body", [])
    return statements[last] if last in block and not set(around).isdisjoint(block) else None


def _results(step: Step, call: ast.Call, flow: Flow) -> list[Step]:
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


def _arguments(step: Step, parameter: ast.arg, flow: Flow) -> list[Step]:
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
