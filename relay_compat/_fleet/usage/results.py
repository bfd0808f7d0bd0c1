"""In which shape code reads the result of a call of Relay."""

import ast
from collections.abc import Callable, Collection, Iterator

from relay_compat._fleet.python.flow import Step
from relay_compat._fleet.python.syntax import argument, last_name
from relay_compat._fleet.usage.calls import Call, Sign

SHOWERS = ("print", "pprint", "repr", "str", "debug", "info", "warning", "error")
_TESTS_OF_TYPE = ("isinstance", "type", "hasattr", "getattr")
_OF_A_DICT = ("get", "items", "keys", "values")
_OF_A_HANDLE = ("close", "report", "is_active", "__aenter__", "__aexit__")
_FLAT_KEYS = ("diagnostics", "runtime_diagnostics")
_NESTING_KEYS = ("config", "dynamic_plugins", "config_paths", "resolved_config")


def is_read_as_a_dict(call: Call) -> Iterator[Sign]:
    return _is_read(_as_a_dict, call)


def is_read_as_a_handle(call: Call) -> Iterator[Sign]:
    return _is_read(_as_a_handle, call)


def _as_a_dict(user: ast.AST) -> bool:
    if isinstance(user, ast.Call):
        return last_name(user) in ("dumps", "dump", "dict")
    return isinstance(user, ast.Subscript) or getattr(user, "attr", None) in _OF_A_DICT


def _as_a_handle(user: ast.AST) -> bool:
    return isinstance(user, ast.withitem) or getattr(user, "attr", None) in _OF_A_HANDLE


def _is_read(in_that_shape: Callable[[ast.AST], bool], call: Call) -> Iterator[Sign]:
    uses = list(call.uses_of_result())
    is_examined = any(isinstance(user, ast.Call) and last_name(user) in _TESTS_OF_TYPE for user, _ in uses)
    doubt = "the code chooses by the type of its result" if is_examined else None
    return (Sign.at(step, doubt) for user, step in uses if in_that_shape(user))


def reads_the_flat_report(call: Call) -> Iterator[Sign]:
    return _reads_only(_FLAT_KEYS, _NESTING_KEYS, call)


def reads_the_nested_report(call: Call) -> Iterator[Sign]:
    return _reads_only(_NESTING_KEYS, _FLAT_KEYS, call)


def _reads_only(keys: Collection[str], others: Collection[str], call: Call) -> Iterator[Sign]:
    uses = [(_key_read(user, call), step) for user, step in call.uses_of_result()]
    if any(_is_the_default(step, call) for _, step in uses):
        return
    doubt = "the code reads its report in both shapes" if any(key in others for key, _ in uses) else None
    for key, step in uses:
        if key in keys:
            yield Sign.at(step, doubt)
        elif key is None and not _is_only_shown(step.node, call):
            yield Sign.at(step, "its report goes where the scan can't see how it is read")


def _key_read(user: ast.AST, call: Call) -> str | None:
    """By `report[key]`, `report.get(key)` or `key in report`."""
    if isinstance(user, ast.Subscript):
        return call.flow.names.text(user.slice)
    if isinstance(user, ast.Compare):
        return call.flow.names.text(user.left)
    getting = call.flow.code.call_of(user) if getattr(user, "attr", None) == "get" else None
    return call.flow.names.text(getting and argument(getting, 0))


def _is_the_default(step: Step, call: Call) -> bool:
    """`report.get("config", report)` takes either shape."""
    getting = call.flow.code.call_given(step.node)
    return getting is not None and last_name(getting) == "get" and argument(getting, 1) is step.node


def _is_only_shown(node: ast.AST, call: Call) -> bool:
    code = call.flow.code
    return isinstance(code.parents[node], ast.Expr | ast.FormattedValue) or last_name(code.call_given(node)) in SHOWERS
