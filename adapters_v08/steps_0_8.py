"""The steps between 0.7 and 0.8.

From 0.8 a tool's result travels in a ToolExecutionResult, beside an annotation that only observers see.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from operator import attrgetter
from typing import Any, Generic, TypeVar

from relay_compat._changes import find_change
from relay_compat._registry import installed
from relay_compat._runtime.calls import Callback
from relay_compat._runtime.owner import OWNER
from relay_compat._written_for import steps
from relay_compat._written_for.api import Api
from relay_compat._written_for.refusals import warn_once
from relay_compat._written_for.steps import Steps, with_defaults
from relay_compat._written_for.wrapping import after, fitting, like, then

T = TypeVar("T")
LogSeverity = Enum("LogSeverity", ["Trace", "Debug", "Info", "Warn", "Error"])


@dataclass(frozen=True)
class ToolExecutionResult(Generic[T]):
    result: T
    annotation: Any = None


def _with_plain_results(below: Api, name: str) -> Callback:
    """Lets an older program give and get plain results."""
    result_class, outcome_class = below["ToolExecutionResult"], below["ToolExecutionInterceptOutcome"]

    def wrap(result: Any) -> Any:
        return result if isinstance(result, result_class) else result_class(result)

    def fit(intercept: Callback) -> Callback:
        return lambda tool, args, next_call: _keeping_annotation(intercept, tool, args, next_call, outcome_class)

    return _converting(below[name], name, to_relay=wrap, to_program=attrgetter("result"), fit=fit)


def _with_wrapped_results(below: Api, name: str) -> Callback:
    """Lets a newer program give and get a ToolExecutionResult."""

    def fit(intercept: Callback) -> Callback:
        return lambda tool, args, next_call: intercept(
            tool, args, lambda new: then(next_call(new), ToolExecutionResult)
        )

    return _converting(below[name], name, to_relay=_unwrap, to_program=ToolExecutionResult, fit=fit)


def _taking_call_id(below: Api, name: str) -> Callback:
    """Accepts a call's id. Only our mends can use it, so it travels in the metadata only while they run."""
    dropping = steps.accepting_parameters(find_change("tool_call_id")[1], below, name)

    def execute(*arguments: Any, **options: Any) -> Any:
        metadata = {} if options.get("metadata") is None else options["metadata"]
        is_wanted = (active := OWNER.active_options) and active.spans_as != "installed"
        can_carry = is_wanted and isinstance(metadata, dict) and "tool_call_id" not in metadata
        if can_carry and options.get("tool_call_id") is not None:
            carried = {"tool_call_id": options.pop("tool_call_id"), "relay_compat.carried": "tool_call_id"}
            options["metadata"] = metadata | carried
        return dropping(*arguments, **options)

    return like(dropping, execute)


def _converting(
    function: Callback, name: str, *, to_relay: Callback, to_program: Callback, fit: Callable[[Callback], Callback]
) -> Callback:
    def execute(name: str, args: Any, func: Callback, *codecs: Any, **options: Any) -> Any:
        return after(function(name, args, lambda given: then(func(given), to_relay), *codecs, **options), to_program)

    def call_end(handle: Any, result: Any, **options: Any) -> None:
        function(handle, to_relay(result), **options)

    if "register" in name:
        return fitting(function, fit)
    return like(function, call_end if name == "tools.call_end" else execute)


def _unwrap(result: Any) -> Any:
    if not isinstance(result, ToolExecutionResult):
        raise TypeError(f"a tool must give a ToolExecutionResult, not {type(result).__name__}")
    if result.annotation is not None:
        warn_once(f"Relay {installed()} can't record the annotation of a tool's result; it is left out")
    return result.result


def _keeping_annotation(intercept: Callback, tool: str, args: Any, next_call: Callback, outcome_class: Any) -> Any:
    """Calls an older intercept, and passes on any annotation that a newer library down the chain has made."""
    annotation = None

    def unwrap(result: Any) -> Any:
        nonlocal annotation
        annotation = result.annotation
        return result.result

    def annotate(outcome: Any) -> Any:
        if annotation is None or not isinstance(outcome, outcome_class):
            return outcome
        return outcome_class(outcome.result, outcome.pending_marks, annotation=annotation)

    return then(intercept(tool, args, lambda new: then(next_call(new), unwrap)), annotate)


def _to_traceparent(_below: Api, _name: str) -> Any:
    """Gives the method to Relay's own contexts, which code with no line may have captured."""
    from relay_compat._written_for.propagation import traceparent_of

    return traceparent_of


STEPS = Steps(
    up={
        "tool_result": _with_plain_results,
        "config_version_4": lambda below, name: with_defaults(below[name], version=3),
    },
    down={
        "result_class": lambda _below, _name: ToolExecutionResult,
        "tool_result": _with_wrapped_results,
        "tool_call_id": _taking_call_id,
        "propagation": _to_traceparent,
        "severities": lambda _below, _name: LogSeverity,
        "config_version_4": lambda below, name: with_defaults(below[name], version=4),
    },
)
