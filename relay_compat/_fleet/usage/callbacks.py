"""What the callback in a call of Relay takes and gives."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._fleet.python.flow import Step, decorators
from relay_compat._fleet.python.origins import origins
from relay_compat._fleet.python.readers import overrides_of
from relay_compat._fleet.python.syntax import Function, is_spread, last_name, positional
from relay_compat._fleet.usage.calls import Call, Sign

_KEYWORDS = ("guardrail", "fn", "func", "callback")
_UNSEEN = "its callback is decorated, or comes from where the scan can't see"
_PLAIN_VALUES = (
    *(ast.Constant, ast.JoinedStr, ast.BinOp, ast.Compare, ast.UnaryOp, ast.Return),
    *(ast.Dict, ast.DictComp, ast.List, ast.ListComp, ast.Tuple),
)
_PLAIN_MAKERS = (
    *("dict", "list", "tuple", "str", "repr", "int", "float", "bool", "len", "sum", "sorted", "round"),
    *("dumps", "loads", "asdict", "model_dump", "join", "format", "upper", "lower", "strip"),
)


class Callback(NamedTuple):
    function: Function | None  # None if the scan can't see it
    step: Step
    given: int = 0  # arguments that it already has: `self`, and those of a `partial`

    def takes(self, count: int) -> bool:
        assert self.function
        signature, most = self.function.args, len(positional(self.function))
        count += self.given
        return most - len(signature.defaults) <= count and (count <= most or signature.vararg is not None)


def callbacks(call: Call) -> Iterator[Callback]:
    position = 2 if call.name.endswith("execute") else -1
    for origin in call.origins(position, *_KEYWORDS):
        heirs = overrides_of(origin.node, call.flow.names) if isinstance(origin.node, Function) else []
        for step in (origin, *(origin.to(heir, is_certain=False) for heir in heirs)):
            yield from _callbacks_at(step, call)


def _callbacks_at(origin: Step, call: Call, given: int = 0) -> Iterator[Callback]:
    names, node = call.flow.names, origin.node
    if isinstance(node, Function) and not decorators(node):
        yield Callback(node, origin, given + names.takes_self(node))
    elif isinstance(node, ast.Call) and _is_plain_partial(node):
        for inner in origins(origin.to(node.args[0]), call.flow):
            yield from _callbacks_at(inner, call, given + len(node.args) - 1)
    elif methods := [method for kind in names.classes(node) for method in names.members(kind, "__call__")]:
        yield from _callbacks_at(origin.to(methods[0]), call, given)
    else:
        yield Callback(None, origin)


def cannot_take(count: int, call: Call) -> Iterator[Sign]:
    for callback in callbacks(call):
        if callback.function is None:
            yield Sign.at(callback.step, _UNSEEN)
        elif not callback.takes(count):
            yield Sign.at(callback.step)
        elif "execution" in call.name and callback.takes(count + 1):  # each line puts `next` last
            yield Sign.at(callback.step, "its callback takes any number of arguments, and may misread them")


def is_async(call: Call) -> Iterator[Sign]:
    for callback in callbacks(call):
        if callback.function is None:
            yield Sign.at(callback.step, _UNSEEN)
        elif isinstance(callback.function, ast.AsyncFunctionDef):
            yield Sign.at(callback.step)


def gives_a_plain_result(call: Call) -> Iterator[Sign]:
    if call.name.endswith("call_end"):
        yield from _plain(call.origins(1, "result"), call)
        return
    for callback in callbacks(call):
        function, step, _ = callback
        if function is None:
            yield Sign.at(step, _UNSEEN)
        elif "register" in call.name:
            # An intercept of two arguments is later than the wrapper; another shows that it knows it by `.result`.
            if not callback.takes(2) and "result" not in (getattr(node, "attr", "") for node in ast.walk(function)):
                yield Sign.at(step, "its intercept may take the wrapper that `next` gives for the result itself")
        elif results := call.flow.code.results[function]:
            yield from _plain([origin for result in results for origin in origins(step.to(result), call.flow)], call)
        elif _is_a_stub(function):
            yield Sign.at(step, "its callback is left to a subclass")
        elif not isinstance(function, ast.Lambda) and not isinstance(function.body[-1], ast.Raise):
            yield Sign.at(step)  # it gives None


def _plain(values: list[Step], call: Call) -> Iterator[Sign]:
    are_all_plain = all(_is_plain(value.node) for value in values)  # then it doesn't matter which
    for value in values:
        if _is_plain(value.node):
            yield Sign.at(value._replace(is_certain=value.is_certain or are_all_plain))
        elif call.relay_name(value.node) not in ("ToolExecutionResult", "tools.execute"):
            yield Sign.at(value, "the scan can't see whether the tool's result is wrapped")


def _is_a_stub(function: Function) -> bool:
    match function:
        case ast.FunctionDef(body=[*_, last]) | ast.AsyncFunctionDef(body=[*_, last]):
            is_empty = isinstance(getattr(last, "value", None), ast.Constant)  # a docstring, or `...`
            return is_empty or last_name(getattr(last, "exc", None)) == "NotImplementedError"
    return False


def _is_plain(node: ast.AST) -> bool:
    return last_name(node) in _PLAIN_MAKERS if isinstance(node, ast.Call) else isinstance(node, _PLAIN_VALUES)


def _is_plain_partial(call: ast.Call) -> bool:
    return last_name(call) == "partial" and bool(call.args) and not call.keywords and not is_spread(call)
