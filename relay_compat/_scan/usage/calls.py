"""One call of Relay, and the signs by which it shows which side of a change it was written for."""

import ast
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from relay_compat._document.urls import plaintext_host
from relay_compat._scan.python.flow import Flow, Step, decorators, origins
from relay_compat._scan.python.syntax import Function, argument, is_spread, last_name
from relay_compat._scan.usage.api import EMITTERS
from relay_compat._scan.usage.references import Reference, References


class Sign(NamedTuple):
    """With a `doubt` it only may be so, and that says what the scan couldn't tell."""

    doubt: str | None = None
    needs: tuple[ast.AST, ...] = ()  # it holds only on a release that runs all of these

    @classmethod
    def at(cls, step: Step, doubt: str | None = None) -> "Sign":
        if not step.is_certain:
            doubt = doubt or "it depends on a name that may stand for several things"
        return cls(doubt, step.way)


class Call(NamedTuple):
    name: str  # below the package, such as plugin.clear
    node: ast.Call
    flow: Flow
    references: References

    @classmethod
    def of(cls, called: Reference, flow: Flow, references: References) -> "Call":
        node = flow.code.call_of(called.step.node)
        assert node
        return cls(called.name.partition(".")[2], node, flow, references)

    def origins(self, position: int | None, *keywords: str) -> list[Step]:
        """Of an argument. If none is to be seen, the call itself stands in, which no test takes for a known value."""
        given = argument(self.node, position, *keywords)
        return origins(given, self.flow) if given else [Step(self.node)]

    def uses_of_result(self) -> Iterator[tuple[ast.AST, Step]]:
        """Each node that does something with the result, and the step that brought it there."""
        for end in self.flow.ends(Step(self.node)):
            yield self.flow.code.parents[end.node], end

    def relay_name(self, node: ast.AST) -> str:
        """What `node` calls, below the package; or "" if it isn't a call of Relay."""
        return self.references.named.get(node.func, "").partition(".")[2] if isinstance(node, ast.Call) else ""


# What a call of Relay shows by its own arguments, and by the code around it.


_SPREAD = "its arguments are spread from a variable"


def has(position: int | None, keywords: Collection[str], call: Call) -> Iterator[Sign]:
    if argument(call.node, position, *keywords):
        yield Sign()
    elif is_spread(call.node):
        yield Sign(_SPREAD)


def lacks(position: int | None, keywords: Collection[str], call: Call) -> Iterator[Sign]:
    if not argument(call.node, position, *keywords):
        yield Sign(_SPREAD if is_spread(call.node) else None)


def expects_wrapped_errors(call: Call) -> Iterator[Sign]:
    code = call.flow.code
    tries = [parent for parent, child in code.above(call.node) if isinstance(parent, ast.Try) and child in parent.body]
    caught = [node for each in tries for handler in each.handlers if handler.type for node in ast.walk(handler.type)]
    matches_text = any("internal error" in text for text, _ in code.texts[code.module_of(call.node)])
    if matches_text or "RuntimeError" in map(last_name, caught):
        yield Sign()


def sends_plain_http(call: Call) -> Iterator[Sign]:
    """To another host, by an argument or by an attribute that is set afterwards."""
    parents = call.flow.code.parents
    given = {keyword.arg: keyword.value for keyword in call.node.keywords}
    for user, _ in call.uses_of_result():
        if isinstance(user, ast.Attribute) and isinstance(assignment := parents[user], ast.Assign):
            given[user.attr] = assignment.value
    for value in [*call.node.args, *given.values()] if "allow_insecure" not in given else ():
        for origin in origins(Step(value), call.flow):
            if isinstance(origin.node, ast.Constant) and plaintext_host(str(origin.node.value)):
                yield Sign.at(origin)


# In which shape code reads the result of a call of Relay.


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


# Whether code keeps the handle that `initialize` gives, for as long as it wants events exported.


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


# Whether a call of Relay runs inside an event loop, itself or through the functions that lead to it.


# Each runs the function that it is given on another thread, or once the loop has ended.
_OFF_THE_LOOP = ("to_thread", "run_in_executor", "run_sync", "run_in_threadpool", "submit", "Thread", "Timer")
_AT_EXIT = "atexit.register"
_AS_BLOCKS = {"contextmanager", "property", "cached_property"}  # the body runs where the function is used
_SPECIAL_METHODS = ("__enter__", "__exit__", "__call__", "__del__")
_MOST_CALLERS = 25
_TESTS = ("isawaitable", "iscoroutine", "isfuture")
_ASYNCIO = ("gather", "wait", "ensure_future", *_TESTS)


def blocks_a_loop(call: Call) -> Iterator[Sign]:
    """Inside a sanitizer, `flush` returns at once."""
    return _loops_around(call, spares_sanitizers=call.name == "subscribers.flush")


def _loops_around(call: Call, spares_sanitizers: bool) -> Iterator[Sign]:
    """Goes from caller to caller. Once there is a doubt, only a certain caller can add anything."""
    code, steps, seen, has_doubt = call.flow.code, [Step(call.node)], set(), False
    for step in steps:
        function = code.function_around(step.node)
        if function is None or (function, step.is_certain) in seen or (has_doubt and not step.is_certain):
            continue
        seen.add((function, step.is_certain))
        if isinstance(function, ast.AsyncFunctionDef):
            if not (spares_sanitizers and _only_sanitizes(function, call)):
                yield Sign.at(step)
            continue
        references = _references(function, call) if len(seen) < _MOST_CALLERS else [Step(function)]
        unseen = _is_called_unseen(function, call)
        for reference in references:
            if code.call_of(reference.node) or decorators(function) & _AS_BLOCKS:
                steps.append(step.to(reference.node, reference.is_certain))
            elif not (spares_sanitizers and _is_sanitizer(reference, call)):
                unseen |= not is_run_off_the_loop(reference.node, call.flow)
        if unseen:
            has_doubt = True
            yield Sign.at(step, "the scan can't see all that calls it")


def _references(function: Function, call: Call) -> list[Step]:
    """Python calls a method such as `__exit__` wherever the object goes; where that is made is only a guess."""
    code = call.flow.code
    if getattr(function, "name", "") not in _SPECIAL_METHODS:
        return call.flow.references(function)
    made = filter(None, (code.call_of(each.node) for each in call.flow.ends(Step(code.scopes[function]))))
    return [Step(each.func, is_certain=isinstance(code.parents[each], ast.withitem)) for each in made]


def _is_called_unseen(function: Function, call: Call) -> bool:
    """It is decorated, or may override a method of a class from outside the project."""
    names, owner = call.flow.names, call.flow.code.scopes[function]
    if decorators(function) - _AS_BLOCKS:
        return _AT_EXIT not in map(names.dotted, getattr(function, "decorator_list", []))
    classes = names.lineage(owner) if isinstance(owner, ast.ClassDef) else []
    packages = {names.dotted(base).rpartition(".")[0] for each in classes for base in each.bases}
    return not packages <= {"", "abc", "typing", "unittest"}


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
    if not any(last_name(call.flow.code.call_given(step.node)) in _TESTS for step in steps):
        yield from (Sign.at(step) for step in steps if isinstance(step.node, ast.Await))
