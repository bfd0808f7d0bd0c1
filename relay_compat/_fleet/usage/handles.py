"""Whether code keeps the handle that `initialize` gives, for as long as it wants events exported."""

import ast
from collections.abc import Iterator

from relay_compat._fleet.python.flow import Step
from relay_compat._fleet.python.syntax import last_name
from relay_compat._fleet.usage.api import EMITTERS
from relay_compat._fleet.usage.calls import Call, Sign
from relay_compat._fleet.usage.results import SHOWERS

_HOLDERS = ("enter_async_context", "push_async_exit", "setattr")


def is_dropped(call: Call) -> Iterator[Sign]:
    """A handle lives as long as a global, an attribute or a block holds it; a local one, until its function returns."""
    code = call.flow.code
    walked = list(call.flow.walk(Step(call.node)))
    ends = [step for step, is_end in walked if is_end]
    discards = [end for end in ends if isinstance(code.parents[end.node], ast.Expr)]
    yield from map(Sign.at, discards)
    if any(_keeps(step.node, call) for step, _ in walked):
        return
    # A function that returns the handle leaves it to its callers, who may be in another project.
    givers = {code.scopes[step.node] for step, _ in walked if isinstance(code.parents[step.node], ast.Return)}
    variables = [step for step, _ in walked if isinstance(step.node, ast.Name) and step.node in code.variables]
    holders = [step for step in variables if code.variables[step.node].scope not in givers]
    for holder in holders:
        yield from _dies_with_its_function(holder, call)
    if not holders and len(discards) < len(ends):
        yield Sign("the scan can't see that its result is kept")


def _keeps(node: ast.AST, call: Call) -> bool:
    code = call.flow.code
    if node in code.variables:
        scope, name = code.variables[node]
        return scope in code.paths and name != "_"
    parent = code.parents[node]
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(parent, ast.withitem)
    return is_stored or getattr(parent, "attr", None) == "close" or last_name(code.call_given(node)) in _HOLDERS


def _dies_with_its_function(holder: Step, call: Call) -> Iterator[Sign]:
    code = call.flow.code
    scope, name = code.variables[holder.node]
    assigned_by = getattr(code.parents[holder.node], "end_lineno", 0)
    later = [node for node in ast.walk(scope) if getattr(node, "lineno", 0) > assigned_by]
    work = [node for node in later if isinstance(node, ast.Call | ast.Yield) and last_name(node) not in SHOWERS]
    if name == "_" or not work:
        yield Sign.at(holder)
    elif not any(isinstance(node, ast.Yield) or call.relay_name(node) in EMITTERS for node in work):
        yield Sign.at(holder, "its result is kept only until its function returns")
