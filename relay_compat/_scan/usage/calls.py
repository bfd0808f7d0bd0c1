"""One call of Relay, and what its arguments and its callback show of the release that it was written for."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from relay_compat._document.urls import plaintext_host
from relay_compat._scan.python.codebase import Function, argument, is_spread, last_name, positional
from relay_compat._scan.python.flow import Flow, FlowStep, decorators, origins
from relay_compat._scan.usage.references import Reference, References

_SPREAD = "its arguments are spread from a variable"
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
_INSTANT_METHODS = ("dumps", "loads", "format", "upper", "lower", "strip", "split", "append", "items", "keys", "values")
# Where Python names an exception and can't be telling a callback's from another.
_CATCHES_NO_CALLBACK = re.compile(
    rb"""(?s:\"{3}.*?\"{3}|'{3}.*?'{3})|\#.*|\b(?:raise\ [\w.]+|class\ .*|get_\w+_loop\(\)\s+except\ \w+
    |(?:asyncio\.)?(?:(?:Base)?Exception|(?:Import|ModuleNotFound|Cancelled)Error|KeyboardInterrupt|SystemExit)\b)""",
    re.X,
)
_BY_CLASS = re.compile(rb"\b(?:except\b|suppress\(|isinstance\((?:e|exc?|err|error),)[\s(,*]*+(?!as\b)\w|Error\b")


class CodeEvidence(NamedTuple):
    """Evidence that code was written for one side of a change."""

    uncertainty: str | None = None  # what the scan couldn't tell, if it only may be so
    needs: tuple[ast.AST, ...] = ()  # it holds only on a release that runs all of these

    @classmethod
    def at(cls, step: FlowStep, uncertainty: str | None = None) -> "CodeEvidence":
        if not step.is_certain:
            uncertainty = uncertainty or "it depends on a name that may stand for several things"
        return cls(uncertainty, step.nodes)


class RelayCall(NamedTuple):
    """A call of a function or class of Relay or relay-compat."""

    name: str  # below the package, such as plugin.clear
    node: ast.Call
    flow: Flow
    references: References

    @classmethod
    def of(cls, called: Reference, flow: Flow, references: References) -> "RelayCall":
        node = flow.code.call_of(called.step.node)
        assert node
        return cls(called.name.partition(".")[2], node, flow, references)

    def origins(self, position: int | None, *keywords: str) -> list[FlowStep]:
        """Finds where an argument was made. If it is not to be seen, the call itself stands in as an unknown value."""
        given = argument(self.node, position, *keywords)
        return origins(given, self.flow) if given else [FlowStep(self.node)]

    def uses_of_result(self) -> Iterator[tuple[ast.AST, FlowStep]]:
        """Yields each node that does something with the result, and the step that brought it there."""
        for end in self.flow.ends(FlowStep(self.node)):
            yield self.flow.code.parents[end.node], end

    def relay_name(self, node: ast.AST) -> str:
        """Names what `node` calls, below the package; or gives "" if it isn't a call of Relay."""
        return self.references.named.get(node.func, "").partition(".")[2] if isinstance(node, ast.Call) else ""


def has(position: int | None, keywords: Collection[str], call: RelayCall) -> Iterator[CodeEvidence]:
    if argument(call.node, position, *keywords):
        yield CodeEvidence()
    elif is_spread(call.node):
        yield CodeEvidence(_SPREAD)


def lacks(position: int | None, keywords: Collection[str], call: RelayCall) -> Iterator[CodeEvidence]:
    if not argument(call.node, position, *keywords):
        yield CodeEvidence(_SPREAD if is_spread(call.node) else None)


def expects_wrapped_errors(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds code that may catch `RuntimeError`, however far from the call, or matches the text of Relay's wrapper."""
    code = call.flow.code
    if code.module_of(call.node) in call.references.matching_error_text or code.any_file(_names_runtime_error):
        yield CodeEvidence()


def expects_own_errors(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds code that may catch a callback's exception by its class, however far from the call."""
    if call.flow.code.any_file(_tells_errors_apart):
        yield CodeEvidence()


def _names_runtime_error(source: bytes) -> bool:
    return b"RuntimeError" in source and b"RuntimeError" in _CATCHES_NO_CALLBACK.sub(b"", source)


def _tells_errors_apart(source: bytes) -> bool:
    return bool(_BY_CLASS.search(_CATCHES_NO_CALLBACK.sub(b"", source)))


def sends_plain_http(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a plain HTTP address of another host, in an argument or in an attribute that is set afterwards."""
    parents = call.flow.code.parents
    given = {keyword.arg: keyword.value for keyword in call.node.keywords}
    for user, _ in call.uses_of_result():
        if isinstance(user, ast.Attribute) and isinstance(assignment := parents[user], ast.Assign):
            given[user.attr] = assignment.value
    for value in [*call.node.args, *given.values()] if "allow_insecure" not in given else ():
        for origin in origins(FlowStep(value), call.flow):
            if isinstance(origin.node, ast.Constant) and plaintext_host(str(origin.node.value)):
                yield CodeEvidence.at(origin)


class Callback(NamedTuple):
    """A function that is given to Relay."""

    function: Function | None  # None if the scan can't see it
    step: FlowStep
    given: int = 0  # arguments that it already has: `self`, and those of a `partial`

    def takes(self, count: int) -> bool:
        assert self.function
        signature, most = self.function.args, len(positional(self.function))
        count += self.given
        return most - len(signature.defaults) <= count and (count <= most or signature.vararg is not None)


def callbacks(call: RelayCall) -> Iterator[Callback]:
    position = 2 if call.name.endswith("execute") else -1
    for origin in call.origins(position, *_KEYWORDS):
        overrides = call.flow.readers.overrides_of(origin.node) if isinstance(origin.node, Function) else []
        for step in (origin, *(origin.to(override, is_certain=False) for override in overrides)):
            yield from _callbacks_at(step, call)


def _callbacks_at(origin: FlowStep, call: RelayCall, given: int = 0) -> Iterator[Callback]:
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


def cannot_take(count: int, call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a callback that can't be called with `count` arguments."""
    for callback in callbacks(call):
        if callback.function is None:
            yield CodeEvidence.at(callback.step, _UNSEEN)
        elif not callback.takes(count):
            yield CodeEvidence.at(callback.step)
        elif "execution" in call.name and (callback.takes(count - 1) or callback.takes(count + 1)):
            # Each line puts `next` last.
            yield CodeEvidence.at(callback.step, "its callback takes more or fewer arguments too, and may misread them")


def is_async(call: RelayCall) -> Iterator[CodeEvidence]:
    for callback in callbacks(call):
        if callback.function is None:
            yield CodeEvidence.at(callback.step, _UNSEEN)
        elif isinstance(callback.function, ast.AsyncFunctionDef):
            yield CodeEvidence.at(callback.step)


def may_depend_on_its_thread(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a plain callback that does more than shape a value, and so may block, or use the thread's event loop."""
    for function, step, _ in callbacks(call):
        if function is None:
            yield CodeEvidence.at(step, _UNSEEN)
        elif not isinstance(function, ast.AsyncFunctionDef):
            nodes = call.flow.code.nodes_in(function)
            inner = (node for node in nodes if isinstance(node, ast.Call))
            if not all(_is_instant(node, call) for node in inner) or any(_is_property(node, call) for node in nodes):
                yield CodeEvidence.at(step)


def _is_property(node: ast.AST, call: RelayCall) -> bool:
    members = call.flow.names.sources(node) if isinstance(node, ast.Attribute) else ()
    return any(isinstance(each, Function) and decorators(each) for each in members)


def _is_instant(inner: ast.Call, call: RelayCall) -> bool:
    """Whether it only makes a plain value, one of Relay's, or a coroutine."""
    name = last_name(inner)
    if isinstance(inner.func, ast.Name) and call.flow.names.dotted(inner.func) in (
        *_PLAIN_MAKERS,
        "print",
        "isinstance",
    ):
        return True
    is_method = isinstance(inner.func, ast.Attribute) and name in _INSTANT_METHODS
    is_relays_class = call.relay_name(inner)[:1].isupper()
    return (
        is_method
        or is_relays_class
        or all(isinstance(each, ast.AsyncFunctionDef) for each in call.flow.names.callees(inner))
    )


def gives_a_plain_result(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a tool's result that isn't wrapped in `ToolExecutionResult`."""
    if call.name.endswith("call_end"):
        yield from _plain(call.origins(1, "result"), call)
        return
    for callback in callbacks(call):
        function, step, _ = callback
        if function is None:
            yield CodeEvidence.at(step, _UNSEEN)
        elif "register" in call.name:
            # An intercept of two arguments is later than the wrapper; another shows that it knows it by `.result`.
            if not callback.takes(2) and "result" not in _attributes_in(function, call):
                yield CodeEvidence.at(
                    step, "its intercept may take the wrapper that `next` gives for the result itself"
                )
        elif results := call.flow.code.results[function]:
            yield from _plain([origin for result in results for origin in origins(step.to(result), call.flow)], call)
        elif _is_a_stub(function):
            yield CodeEvidence.at(step, "its callback is left to a subclass")
        elif not isinstance(function, ast.Lambda) and not isinstance(function.body[-1], ast.Raise):
            yield CodeEvidence.at(step)  # it gives None


def _attributes_in(function: Function, call: RelayCall) -> set[str]:
    return {node.attr for node in call.flow.code.nodes_in(function) if isinstance(node, ast.Attribute)}


def _plain(values: list[FlowStep], call: RelayCall) -> Iterator[CodeEvidence]:
    are_all_plain = all(_is_plain(value.node) for value in values)  # then it doesn't matter which
    for value in values:
        if _is_plain(value.node):
            yield CodeEvidence.at(value._replace(is_certain=value.is_certain or are_all_plain))
        elif call.relay_name(value.node) not in ("ToolExecutionResult", "tools.execute"):
            yield CodeEvidence.at(value, "the scan can't see whether the tool's result is wrapped")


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
