"""Whether a call of Relay runs inside an event loop, itself or through the functions that lead to it."""

import ast
from collections.abc import Iterator

from relay_compat._fleet.python.flow import Flow, Step, decorators
from relay_compat._fleet.python.syntax import Function, last_name
from relay_compat._fleet.usage.calls import Call, Sign

# Each runs the function that it is given on another thread, or once the loop has ended.
_OFF_THE_LOOP = ("to_thread", "run_in_executor", "run_sync", "run_in_threadpool", "submit", "Thread", "Timer")
_AT_EXIT = "atexit.register"
_AS_BLOCKS = {"contextmanager", "property", "cached_property"}  # the body runs where the function is used
_ASYNCIO = ("gather", "wait", "ensure_future", "isawaitable", "iscoroutine", "isfuture")


def blocks_a_loop(call: Call) -> Iterator[Sign]:
    """Inside a sanitizer, `flush` returns at once."""
    return _loops_around(call, spares_sanitizers=call.name == "subscribers.flush")


def _loops_around(call: Call, spares_sanitizers: bool) -> Iterator[Sign]:
    code, steps, seen = call.flow.code, [Step(call.node)], set()
    for step in steps:
        function = code.function_around(step.node)
        if function is None or (function, step.is_certain) in seen:
            continue
        seen.add((function, step.is_certain))
        if isinstance(function, ast.AsyncFunctionDef):
            if not (spares_sanitizers and _only_sanitizes(function, call)):
                yield Sign.at(step)
            continue
        if _is_called_unseen(function, call):
            yield Sign.at(step, "a framework may call its function inside an event loop")
        for reference in _references(function, call):
            if code.call_of(reference.node) or decorators(function) & _AS_BLOCKS:
                steps.append(step.to(reference.node, reference.is_certain))
            elif not is_run_off_the_loop(reference.node, call.flow) and not (
                spares_sanitizers and _is_sanitizer(reference, call)
            ):
                yield Sign.at(
                    step.to(reference.node), "its function is handed on, and may be called inside an event loop"
                )


def _references(function: Function, call: Call) -> list[Step]:
    """A `with` runs `__exit__` wherever the object goes, so that place is only a guess."""
    owner = call.flow.code.scopes[function]
    if getattr(function, "name", "") in ("__enter__", "__exit__", "__call__", "__del__") and isinstance(
        owner, ast.ClassDef
    ):
        made = filter(None, (call.flow.code.call_of(each.node) for each in call.flow.ends(Step(owner))))
        return [Step(each.func, isinstance(call.flow.code.parents[each], ast.withitem)) for each in made]
    return call.flow.references(function)


def _is_called_unseen(function: Function, call: Call) -> bool:
    """It is decorated, or may override a method of a class from outside the project."""
    names, owner = call.flow.names, call.flow.code.scopes[function]
    listed = getattr(function, "decorator_list", [])
    if decorators(function) - _AS_BLOCKS and _AT_EXIT not in map(names.dotted, listed):
        return True
    bases = [base for each in names.lineage(owner) for base in each.bases] if isinstance(owner, ast.ClassDef) else []
    return any(
        names.dotted(base).count(".") and not names.dotted(base).startswith(("abc.", "typing.", "unittest."))
        for base in bases
    )


def is_run_off_the_loop(function: ast.AST, flow: Flow) -> bool:
    runner = flow.code.call_given(function)
    return runner is not None and (last_name(runner) in _OFF_THE_LOOP or flow.names.dotted(runner.func) == _AT_EXIT)


def _only_sanitizes(function: Function, call: Call, callers: tuple[Function, ...] = ()) -> bool:
    """Whether it runs only as a sanitizer, or for one."""
    code, references = call.flow.code, call.flow.references(function)
    for reference in references:
        caller = code.function_around(reference.node) if code.call_of(reference.node) else None
        serves_one = caller and caller not in callers and _only_sanitizes(caller, call, (*callers, caller))
        if not serves_one and not _is_sanitizer(reference, call):
            return False
    return bool(references)


def _is_sanitizer(reference: Step, call: Call) -> bool:
    registration = call.flow.code.call_given(reference.node)
    return registration is not None and "sanitize" in call.relay_name(registration)


def is_not_awaited(call: Call) -> Iterator[Sign]:
    steps = [step for step, _ in call.flow.walk(Step(call.node))]
    takers = {last_name(call.flow.code.call_given(step.node)) for step in steps}
    if not any(isinstance(step.node, ast.Await) for step in steps) and takers.isdisjoint(_ASYNCIO):
        yield from _loops_around(call, spares_sanitizers=False)


def is_awaited(call: Call) -> Iterator[Sign]:
    steps = [step for step, _ in call.flow.walk(Step(call.node))]
    if not any(
        last_name(call.flow.code.call_given(step.node)).startswith("is") for step in steps
    ):  # such as isawaitable
        yield from (Sign.at(step) for step in steps if isinstance(step.node, ast.Await))
