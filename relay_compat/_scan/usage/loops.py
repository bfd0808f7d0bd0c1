"""Whether a call of Relay runs inside an event loop, itself or through the functions that lead to it."""

import ast
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from operator import is_not

from relay_compat._scan.python.codebase import Function, last_name
from relay_compat._scan.python.flow import Flow, FlowStep, decorators
from relay_compat._scan.usage.calls import CodeEvidence, RelayCall, callbacks

# Each runs the function that it is given on another thread, or once the loop has ended.
_OFF_THE_LOOP = ("to_thread", "run_in_executor", "run_sync", "run_in_threadpool", "submit", "Thread", "Timer")
_AT_EXIT = "atexit.register"
_AS_BLOCKS = {"contextmanager", "property", "cached_property"}  # the body runs where the function is used
_SPECIAL_METHODS = ("__enter__", "__exit__", "__call__", "__del__")
_TESTS = ("isawaitable", "iscoroutine", "isfuture")
_ASYNCIO = ("gather", "wait", "ensure_future", *_TESTS)


def blocks_a_loop(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds an event loop that the call would block. Inside a sanitizer, `flush` returns at once."""
    return _loops_around(call, spares_sanitizers=call.name == "subscribers.flush")


def _loops_around(call: RelayCall, spares_sanitizers: bool) -> Iterator[CodeEvidence]:
    """Goes from caller to caller, in search of a coroutine. After an uncertain one, only a certain one counts."""
    code, steps, seen, is_uncertain = call.flow.code, [FlowStep(call.node)], set(), False
    for step in steps:
        function = code.function_around(step.node)
        if function is None or (function, step.is_certain) in seen or (is_uncertain and not step.is_certain):
            continue
        seen.add((function, step.is_certain))
        if isinstance(function, ast.AsyncFunctionDef):
            if not (spares_sanitizers and _only_sanitizes(function, call)):
                yield CodeEvidence.at(step)
            continue
        references = _references(function, call)
        code.spend(function, step.cost * len(references))
        unseen = _is_called_unseen(function, call)
        for reference in references:
            if code.call_of(reference.node) or decorators(function) & _AS_BLOCKS:
                steps.append(step.to(reference.node, reference.is_certain))
            elif not (spares_sanitizers and _is_sanitizer(reference, call)):
                unseen |= not is_run_off_the_loop(reference.node, call.flow)
        if unseen:
            is_uncertain = True
            yield CodeEvidence.at(step, "the scan can't see all that calls it")


def _references(function: Function, call: RelayCall) -> list[FlowStep]:
    """Finds the uses of a function. For a method such as `__exit__`, the places where its object is made stand in."""
    code = call.flow.code
    if getattr(function, "name", "") not in _SPECIAL_METHODS:
        return call.flow.references(function)
    made = filter(None, (code.call_of(each.node) for each in call.flow.ends(FlowStep(code.scopes[function]))))
    return [FlowStep(each.func, is_certain=isinstance(code.parents[each], ast.withitem)) for each in made]


def _is_called_unseen(function: Function, call: RelayCall) -> bool:
    """Whether it is decorated, or may override a method of a class from outside the project."""
    names, owner = call.flow.names, call.flow.code.scopes[function]
    if decorators(function) - _AS_BLOCKS:
        return _AT_EXIT not in map(names.dotted, getattr(function, "decorator_list", []))
    classes = names.lineage(owner) if isinstance(owner, ast.ClassDef) else []
    packages = {names.dotted(base).rpartition(".")[0] for each in classes for base in each.bases}
    return not packages <= {"", "abc", "typing", "unittest"}


def is_run_off_the_loop(function: ast.AST, flow: Flow) -> bool:
    runner = flow.code.call_given(function)
    return runner is not None and (last_name(runner) in _OFF_THE_LOOP or flow.names.dotted(runner.func) == _AT_EXIT)


def _only_sanitizes(function: Function, call: RelayCall, callers: tuple[Function, ...] = ()) -> bool:
    """Whether it runs only as a sanitizer, or for one."""
    code, references = call.flow.code, call.flow.references(function)
    for reference in references:
        caller = code.function_around(reference.node) if code.call_of(reference.node) else None
        serves_one = caller and caller not in callers and _only_sanitizes(caller, call, (*callers, caller))
        if not serves_one and not _is_sanitizer(reference, call):
            return False
    return bool(references)


def _is_sanitizer(reference: FlowStep, call: RelayCall) -> bool:
    registration = call.flow.code.call_given(reference.node)
    return registration is not None and "sanitize" in call.relay_name(registration)


def starts_a_loop(call: RelayCall) -> Iterator[CodeEvidence]:
    """Finds a plain callback that calls `asyncio.run`, which raises on a thread whose loop is running."""
    code = call.flow.code
    for function, step, _ in callbacks(call):
        for node in code.nodes_in(function) if isinstance(function, ast.FunctionDef | ast.Lambda) else ():
            if isinstance(node, ast.Call) and call.flow.names.dotted(node.func) == "asyncio.run":
                inside = takewhile(partial(is_not, function), (parent for parent, _ in code.above(node)))
                if not any(isinstance(each, Function | ast.If | ast.IfExp | ast.Try) for each in inside):
                    yield CodeEvidence.at(step)


def is_not_awaited(call: RelayCall) -> Iterator[CodeEvidence]:
    steps = [step for step, _ in call.flow.walk(FlowStep(call.node))]
    takers = {last_name(call.flow.code.call_given(step.node)) for step in steps}
    if not any(isinstance(step.node, ast.Await) for step in steps) and takers.isdisjoint(_ASYNCIO):
        yield from _loops_around(call, spares_sanitizers=False)


def is_awaited(call: RelayCall) -> Iterator[CodeEvidence]:
    steps = [step for step, _ in call.flow.walk(FlowStep(call.node))]
    if not any(last_name(call.flow.code.call_given(step.node)) in _TESTS for step in steps):
        yield from (CodeEvidence.at(step) for step in steps if isinstance(step.node, ast.Await))
