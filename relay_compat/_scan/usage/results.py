"""What code does with the result of a call of Relay: in which shape it reads it, and whether it keeps a handle."""

import ast
from collections.abc import Callable, Collection, Iterator

from relay_compat._scan.python.codebase import argument, last_name
from relay_compat._scan.python.flow import FlowStep
from relay_compat._scan.usage.calls import CodeEvidence, RelayCall
from relay_compat._scan.usage.references import EMITTERS

DISPLAY_FUNCTIONS = ("print", "pprint", "repr", "str", "debug", "info", "warning", "error")
_TESTS_OF_TYPE = ("isinstance", "type", "hasattr", "getattr")
_OF_A_DICT = ("get", "items", "keys", "values")
_OF_A_HANDLE = ("close", "report", "is_active", "__aenter__", "__aexit__")
_FLAT_KEYS = ("diagnostics", "runtime_diagnostics")
_NESTING_KEYS = ("config", "dynamic_plugins", "config_paths", "resolved_config")
_HOLDERS = ("enter_async_context", "push_async_exit", "setattr")


def is_read_as_a_dict(call: RelayCall) -> Iterator[CodeEvidence]:
    return _is_read(_as_a_dict, call)


def is_read_as_a_handle(call: RelayCall) -> Iterator[CodeEvidence]:
    return _is_read(_as_a_handle, call)


def may_start_again(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a start that is one of several, in a loop, or in a function with several callers, and isn't closed."""
    code = call.flow.code
    function = code.function_around(call.node)
    is_repeated = (
        call.references.call_counts[f"nemo_relay.{call.name}"] > 1
        or any(isinstance(each, ast.For | ast.AsyncFor | ast.While) for each, _ in code.above(call.node))
        or (function is not None and len(call.flow.references(function)) > 1)
    )
    if is_repeated and not any(is_read_as_a_handle(call)):
        yield CodeEvidence()


def _as_a_dict(user: ast.AST) -> bool:
    if isinstance(user, ast.Call):
        return last_name(user) in ("dumps", "dump", "dict")
    return isinstance(user, ast.Subscript) or getattr(user, "attr", None) in _OF_A_DICT


def _as_a_handle(user: ast.AST) -> bool:
    return isinstance(user, ast.withitem) or getattr(user, "attr", None) in _OF_A_HANDLE


def _is_read(in_that_shape: Callable[[ast.AST], bool], call: RelayCall) -> Iterator[CodeEvidence]:
    uses = list(call.uses_of_result())
    is_examined = any(isinstance(user, ast.Call) and last_name(user) in _TESTS_OF_TYPE for user, _ in uses)
    uncertainty = "the code chooses by the type of its result" if is_examined else None
    return (CodeEvidence.at(step, uncertainty) for user, step in uses if in_that_shape(user))


def reads_the_flat_report(call: RelayCall) -> Iterator[CodeEvidence]:
    return _reads_only(_FLAT_KEYS, _NESTING_KEYS, call)


def reads_the_nested_report(call: RelayCall) -> Iterator[CodeEvidence]:
    return _reads_only(_NESTING_KEYS, _FLAT_KEYS, call)


def _reads_only(keys: Collection[str], others: Collection[str], call: RelayCall) -> Iterator[CodeEvidence]:
    uses = [(_key_read(user, call), step) for user, step in call.uses_of_result()]
    if any(_is_the_default(step, call) for _, step in uses):
        return
    uncertainty = "the code reads its report in both shapes" if any(key in others for key, _ in uses) else None
    for key, step in uses:
        if key in keys:
            yield CodeEvidence.at(step, uncertainty)
        elif key is None and not _is_only_shown(step.node, call):
            yield CodeEvidence.at(step, "its report goes where the scan can't see how it is read")


def _key_read(user: ast.AST, call: RelayCall) -> str | None:
    """Gives the key in `report[key]`, `report.get(key)` or `key in report`."""
    if isinstance(user, ast.Subscript):
        return call.flow.names.text(user.slice)
    if isinstance(user, ast.Compare):
        return call.flow.names.text(user.left)
    getting = call.flow.code.call_of(user) if getattr(user, "attr", None) == "get" else None
    return call.flow.names.text(getting and argument(getting, 0))


def _is_the_default(step: FlowStep, call: RelayCall) -> bool:
    """Whether it is the default in `report.get("config", report)`, which takes either shape."""
    getting = call.flow.code.call_given(step.node)
    return getting is not None and last_name(getting) == "get" and argument(getting, 1) is step.node


def _is_only_shown(node: ast.AST, call: RelayCall) -> bool:
    code = call.flow.code
    return (
        isinstance(code.parents[node], ast.Expr | ast.FormattedValue)
        or last_name(code.call_given(node)) in DISPLAY_FUNCTIONS
    )


def is_dropped(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a handle that isn't kept.

    One lives as long as a global, an attribute or a block holds it; a local one, until its function returns.
    """
    code = call.flow.code
    walked = list(call.flow.walk(FlowStep(call.node)))
    ends = [step for step, is_end in walked if is_end]
    discards = [end for end in ends if isinstance(code.parents[end.node], ast.Expr)]
    yield from map(CodeEvidence.at, discards)
    if any(_keeps(step.node, call) for step, _ in walked):
        return
    # A function that returns the handle leaves it to its callers, who may be in another project.
    givers = {code.scopes[step.node] for step, _ in walked if isinstance(code.parents[step.node], ast.Return)}
    variables = [step for step, _ in walked if isinstance(step.node, ast.Name) and step.node in code.variables]
    holders = [step for step in variables if code.variables[step.node].scope not in givers]
    for holder in holders:
        yield from _dies_with_its_function(holder, call)
    if not holders and len(discards) < len(ends):
        yield CodeEvidence("the scan can't see that its result is kept")


def _keeps(node: ast.AST, call: RelayCall) -> bool:
    code = call.flow.code
    if node in code.variables:
        scope, name = code.variables[node]
        return scope in code.paths and name != "_"
    parent = code.parents[node]
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(parent, ast.withitem)
    return is_stored or getattr(parent, "attr", None) == "close" or last_name(code.call_given(node)) in _HOLDERS


def _dies_with_its_function(holder: FlowStep, call: RelayCall) -> Iterator[CodeEvidence]:
    code = call.flow.code
    scope, name = code.variables[holder.node]
    assigned_by = getattr(code.parents[holder.node], "end_lineno", 0)
    later = [node for node in code.nodes_in(scope) if getattr(node, "lineno", 0) > assigned_by]
    work = [
        node for node in later if isinstance(node, ast.Call | ast.Yield) and last_name(node) not in DISPLAY_FUNCTIONS
    ]
    if name == "_" or not work:
        yield CodeEvidence.at(holder)
    elif not any(isinstance(node, ast.Yield) or call.relay_name(node) in EMITTERS for node in work):
        yield CodeEvidence.at(holder, "its result is kept only until its function returns")
