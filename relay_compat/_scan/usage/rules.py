"""The scan's rules, made from the adapters' tables of what each line changed."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from relay_compat._changes import Change
from relay_compat._releases import Release
from relay_compat._scan.python.flow import Flow, Step, decorators, origins
from relay_compat._scan.python.names import overrides_of
from relay_compat._scan.python.syntax import Function, is_spread, last_name, positional
from relay_compat._scan.usage import calls
from relay_compat._scan.usage.api import CHANGES
from relay_compat._scan.usage.calls import Call, Sign, blocks_a_loop, is_run_off_the_loop
from relay_compat._scan.usage.references import References

# What the callback in a call of Relay takes and gives.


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


# For each change of behaviour in the adapters' tables, how code shows that it depends on one side of it.


# "before" and "from": such code works only before the change, or only from it on. "same": it works on both sides, but
# differently, which only a run can judge.
Side = Literal["before", "from", "same"]


class Form(NamedTuple):
    side: Side
    signs: Callable[[Call], Iterable[Sign]] | None  # None: any use of the name
    code: str = ""
    problem: str = ""  # follows the name; {since} is the change's release
    hint: str | None = None
    raises: str | None = None  # what the call raises on the wrong side, by which code may tell the sides apart
    only: str = ""  # a part of the names that it is about, if not all of the change's


ACTIVATE = "use relay_compat.activate"
EXPORTER = "use relay_compat.open_exporter"
MODELS = "build the config with relay_compat.config"
_TOOLS = "use relay_compat.tools"
_WRAPPERS = "register it through relay_compat.guardrails or relay_compat.scope_local"
_FLAT_ATOF = ("output_directory", "filename", "mode", "endpoints")

# By the change's key. A change of a callback's arguments needs no entry; any other change without one makes each use
# of its names `unchecked` for a move across it.
# fmt: off
FORMS: dict[str, list[Form]] = {
    "atof_sinks": [
        Form("before", partial(calls.has, 2, _FLAT_ATOF), "flat-atof-config",
             "takes no output_directory, filename, mode or endpoints from Relay {since} on", "list them under sinks=",
             "TypeError"),
    ],
    "llm_sanitizer": [
        Form("before", partial(cannot_take, 2), "sanitizer-signature",
             "rejects a sanitizer of one argument from Relay {since} on", _WRAPPERS, "TypeError"),
        Form("from", partial(cannot_take, 1), "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer needs a context", _WRAPPERS),
    ],
    "async_middleware": [
        Form("from", is_async, "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer is async", "make it a plain function",
             only="sanitize"),
        Form("from", is_async, "api-too-new",
             "takes no async callback before Relay {since}", "make it a plain function",
             only="conditional|register_(tool|llm)_request"),
    ],
    "awaitable_middleware": [
        Form("before", calls.is_not_awaited, "unawaited-guardrail",
             "does not stop a rejected call from Relay {since} on unless it is awaited", "await it",
             only="conditional"),
        Form("before", calls.is_not_awaited, "unawaited-guardrail",
             "gives an awaitable inside an event loop from Relay {since} on", "await it", only="intercepts"),
        Form("from", calls.is_awaited, "awaited-guardrail",
             "returns nothing to await before Relay {since}", "drop the await", "TypeError"),
    ],
    "blocking_flush": [
        Form("before", calls.blocks_a_loop, "blocking-in-async",
             "raises inside a running event loop from Relay {since} on", "call it through `await asyncio.to_thread`",
             "RuntimeError"),
    ],
    "typed_exporter": [
        Form("before", partial(calls.lacks, 0, ["otel_type"]), "untyped-otel-config",
             "needs a type and an endpoint from Relay {since} on", EXPORTER, "TypeError", only="Config"),
        Form("from", partial(calls.has, 0, ["otel_type"]), "typed-otel-config",
             "takes no arguments before Relay {since}", EXPORTER, "TypeError", only="Config"),
    ],
    "config_version_3": [
        Form("before", partial(calls.has, None, ["openinference"]), "api-removed",
             "takes no openinference from Relay {since} on", MODELS, "TypeError"),
    ],
    "tool_result": [
        Form("before", gives_a_plain_result, "plain-tool-result",
             "raises after the tool has run from Relay {since} on, unless its result is wrapped", _TOOLS,
             only="execut"),
        Form("before", gives_a_plain_result, "plain-tool-result",
             "takes only a wrapped result from Relay {since} on", _TOOLS, "TypeError", only="call_end"),
        Form("before", calls.is_read_as_a_dict, "plain-tool-result",
             "gives its caller a wrapper from Relay {since} on", f"read its .result, or {_TOOLS}", only="execute"),
    ],
    "owning_handle": [
        Form("before", calls.is_dropped, "discarded-activation",
             "exports nothing from Relay {since} on unless its result is kept", f"keep it and close it, or {ACTIVATE}",
             only="initialize"),
        Form("before", calls.is_read_as_a_dict, "discarded-activation",
             "returns a handle to keep from Relay {since} on, not a dict",
             f"keep it and read its .report, or {ACTIVATE}", only="initialize"),
        Form("from", calls.is_read_as_a_handle, "api-too-new",
             "returns a dict before Relay {since}, not a handle", ACTIVATE, only="initialize"),
    ],
    "validate_report": [
        Form("before", calls.reads_the_flat_report, "report-shape",
             "nests its diagnostics under `config` from Relay {since} on", "use relay_compat.validate"),
        Form("from", calls.reads_the_nested_report, "report-shape",
             "has its diagnostics at the top before Relay {since}, with no `config`", "use relay_compat.validate"),
    ],
    "plain_http": [
        Form("before", calls.sends_plain_http, "plain-http-refused",
             "refuses plain HTTP to another host from Relay {since} on", f"use https, or {EXPORTER}"),
    ],
    "callback_errors": [Form("same", calls.expects_wrapped_errors, only="^(tools|llm|typed)")],
    "cache_priority": [Form("same", partial(calls.lacks, None, ["priority"]))],
    "allowed_types": [Form("same", partial(calls.lacks, None, ["allowed_types"]))],
}
# fmt: on
_JUDGED_WITH_DOCUMENTS = ("project_file", "config_version_4")
_HARMLESS = (
    *("failing_sanitizer", "queued_sanitizers", "credential_headers", "codec_error", "finalizer_errors"),
    *("intercepted_call_id", "intercepted_name", "deprecated_diagnostics"),
)
FORMS |= {key: [] for key in (*_JUDGED_WITH_DOCUMENTS, *_HARMLESS)}


_HINTS = {
    "openinference": EXPORTER,
    "otlp_section": MODELS,
    "typed_endpoints": MODELS,
    "host": ACTIVATE,
    "flush_async": "use relay_compat.subscribers",
    "result_class": "use relay_compat.tools, which takes plain results",
}
# The stand-ins in relay_compat pass these calls on as they are.
_PASSED_ON = ("unawaited-guardrail", "awaited-guardrail", "intercept-signature")


class Rule(NamedTuple):
    change: Change
    form: Form

    def breaks(self, release: Release) -> bool:
        return self.form.side == ("before" if release.since(self.change.since) else "from")

    def is_bridged(self, written_for: Release) -> bool:
        """Whether `written_for` carries code of that release across the change."""
        return (self.change.down if written_for.since(self.change.since) else self.change.up) in ("adapted", "dropped")


def _forms(change: Change) -> Iterator[Form]:
    if change.sort == "added":
        hint = _HINTS.get(change.key, "upgrade nemo-relay")
        yield Form("from", None, "api-too-new", "does not exist before Relay {since}", hint)
    elif change.sort == "removed":
        hint = _HINTS.get(change.key, f"it served for {change.summary}")
        yield Form("before", None, "api-removed", "is gone from Relay {since} on", hint)
    elif change.sort == "parameters":
        for name in change.parameters:
            problem = f"takes no {name} before Relay {{since}}"
            yield Form("from", partial(calls.has, None, [name]), "api-too-new", problem, raises="TypeError")
        if change.position is not None:
            yield Form("same", partial(calls.has, change.position, []))
    elif change.key in FORMS:
        yield from FORMS[change.key]
    elif change.arguments:
        hint = "write the callback for the release; a wrong one fails on the first call"
        before, after = change.arguments
        problem = f"calls its callback with {after} arguments from Relay {{since}} on"
        yield Form("before", partial(cannot_take, after), "intercept-signature", problem, hint)
        problem = f"calls its callback with {before} arguments before Relay {{since}}"
        yield Form("from", partial(cannot_take, before), "intercept-signature", problem, hint)
    else:
        yield Form("same", None)


RULES: dict[str, list[Rule]] = defaultdict(list)  # by full name
for _change in CHANGES:
    for _form in _forms(_change):
        for _name in filter(re.compile(_form.only).search, _change.names):
            RULES[f"nemo_relay.{_name}"].append(Rule(_change, _form))
            if _form.code in _PASSED_ON:
                RULES[f"relay_compat.{_name}"].append(Rule(_change, _form))


# Puts references and rules together: each use of Relay that some release treats differently.


_SEES_TOOL_RESULTS = re.compile(r"\.register_tool_(execution|sanitize_response)")


class Use(NamedTuple):
    name: str  # in full
    rule: Rule
    node: ast.AST
    sign: Sign

    @property
    def raises(self) -> tuple[str, ...]:
        """What catches its failure. A broad handler around a call hides a fault, and cures none."""
        if self.rule.form.signs:
            return (self.rule.form.raises,) if self.rule.form.raises else ()
        if isinstance(self.node, ast.Attribute):
            return ("AttributeError",)
        if isinstance(self.node, ast.Call):  # of getattr or import_module
            return ("AttributeError", "ImportError", "ModuleNotFoundError")
        return ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")


def find_uses(references: References, flow: Flow) -> list[Use]:
    return [*_of_names(references, flow), *_of_calls(references, flow), *_handed_on(references, flow)]


def _of_names(references: References, flow: Flow) -> Iterator[Use]:
    has_tool_middleware = any(_SEES_TOOL_RESULTS.search(name) for name, _ in references.lookups)
    for name, step in references.lookups:
        # `from a.b import c` needs `a.b` too, whereas `a.b.c` looks each part up.
        owners = [] if isinstance(step.node, ast.Attribute) else _owners(name)
        for each in (*owners, name):
            for rule in RULES.get(each, ()):
                if not rule.form.signs and (has_tool_middleware or rule.change.key != "tool_envelope"):
                    yield Use(each, rule, step.node, Sign.at(step))
    defaulted = {step.node for _, step in references.optional}
    for name, step in references.calls:
        has_other = any(isinstance(node, ast.BoolOp | ast.IfExp) for node in step.trail)
        if not defaulted.isdisjoint(step.way) and not has_other:
            sign = Sign.at(step, "getattr's default is called in its place")
            yield from (Use(name, rule, step.node, sign) for rule in RULES.get(name, ()) if not rule.form.signs)


def _owners(name: str) -> list[str]:
    return [name[: dot.start()] for dot in re.finditer(r"\.", name)]


def _of_calls(references: References, flow: Flow) -> Iterator[Use]:
    for reference in references.calls:
        call, reached = Call.of(reference, flow, references), Sign.at(reference.step)
        for rule in RULES.get(reference.name, ()):
            for doubt, needs in rule.form.signs(call) if rule.form.signs else ():
                yield Use(reference.name, rule, call.node, Sign(doubt or reached.doubt, (*needs, *reached.needs)))


def _handed_on(references: References, flow: Flow) -> Iterator[Use]:
    for name, step in references.handed_on:
        sign = Sign.at(step, "it is handed on, so the scan can't see how it is called")
        for rule in RULES.get(name, ()):
            if rule.form.signs and not (rule.form.signs is blocks_a_loop and is_run_off_the_loop(step.node, flow)):
                yield Use(name, rule, step.node, sign)
