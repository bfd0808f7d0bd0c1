"""The one place that wraps Relay, to see each scope and call begin and end.

Relay's public functions call its native ones through private module globals, such as `scope._native_push_scope`.
Those globals are what is replaced here, so it makes no difference how a program imported the public function, or who
else has wrapped it. An operation that has no hook is Relay's own function, and costs nothing.
"""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum, auto
from functools import cache, partial
from types import BuiltinFunctionType, ModuleType
from typing import Any, NamedTuple

from relay_compat._registry import installed_relay

Function = Callable[..., Any]
Remove = Callable[[], None]

# An operation is named as the function of `nemo_relay._native` that performs it.
MANAGED_CALLS = ("tool_call_execute", "llm_call_execute", "llm_stream_call_execute")
MANUAL_CALLS = ("tool_call", "llm_call")
MANUAL_ENDS = ("tool_call_end", "llm_call_end")
MARKS = ("event", "metric")
MIDDLEWARE_RUNS = (
    "tool_conditional_execution",
    "tool_request_intercepts",
    "llm_conditional_execution",
    "llm_request_intercepts",
)
EMITTING = ("push_scope", "pop_scope", *MARKS, *MANUAL_CALLS, *MANUAL_ENDS, *MANAGED_CALLS, *MIDDLEWARE_RUNS)
_MODULES = ("scope", "scope_local", "tools", "llm", "guardrails", "subscribers", "plugin")


class Layer(IntEnum):
    """The order of the wrappers around one operation, from the program's side to Relay's."""

    CANCELLATION = auto()  # before TURNS, which may put off the end of a scope until its exception is gone
    PROPAGATION = auto()
    TRACES = auto()
    TURNS = auto()
    ADAPTER = auto()  # what one line of Relay needs mended
    COUNTING = auto()
    SURROGATES = auto()


class _Site(NamedTuple):
    """The module global through which Relay performs an operation."""

    module: ModuleType
    name: str
    original: Function


_lock = threading.RLock()
# Each hook is filed under a key of its own, by which it is removed.
_wrappers: dict[object, tuple[Layer, Mapping[str, Function]]] = {}
_checks: dict[object, tuple[Callable[[str], None], frozenset[str]]] = {}
_wrapped: dict[str, Function] = {}  # each operation within its wrappers, but without its checks


def wrap(layer: Layer, wrappers: Mapping[str, Function]) -> Remove:
    """Has each operation call `wrapper(proceed, *arguments, **options)`, and returns the function that undoes it.

    `proceed` takes the same arguments, and performs the operation. Relay passes the required arguments by position and
    all others by keyword. An operation that the installed release lacks is passed over.
    """
    return _add(_wrappers, (layer, wrappers), tuple(wrappers))


def before(check: Callable[[str], None], operations: Iterable[str] = EMITTING) -> Remove:
    """Has `check(operation)` called before each operation and its wrappers, and returns the function that undoes it.

    A check may raise, or remove itself. Wrappers that it adds already apply to the operation that it interrupted.
    """
    operations = frozenset(operations)
    return _add(_checks, (check, operations), operations)


def operations() -> Iterable[str]:
    """The operations that the installed release has."""
    return _sites().keys()


def unhooked(operation: str) -> Function:
    """Relay's own function for an operation."""
    return _sites()[operation].original


def wrapped_within(layer: Layer | None, operation: str) -> Function:
    """An operation as a layer's wrappers get it to proceed with; for None, within all the wrappers."""
    function = unhooked(operation)
    for inner, wrappers in sorted(_wrappers.values(), key=lambda hook: hook[0], reverse=True):
        if operation in wrappers and (layer is None or inner > layer):
            function = partial(wrappers[operation], function)
    return function


@cache
def _sites() -> dict[str, _Site]:
    relay = installed_relay()
    return {
        value.__name__: _Site(module, name, value)
        for module in (relay, *(getattr(relay, name) for name in _MODULES))
        for name, value in vars(module).copy().items()
        if name.startswith("_") and isinstance(value, BuiltinFunctionType)
    }


def _add(hooks: dict[object, Any], hook: object, operations: Iterable[str]) -> Remove:
    key, sites = object(), _sites()
    present = [operation for operation in operations if operation in sites]

    def remove() -> None:
        with _lock:
            hooks.pop(key, None)
            _install(present)

    with _lock:
        hooks[key] = hook
        _install(present)
    return remove


def _install(operations: list[str]) -> None:
    for operation in operations:
        function = _wrapped[operation] = wrapped_within(None, operation)
        if checks := [check for check, checked in _checks.values() if operation in checked]:
            function = partial(_check_and_perform, checks, operation)
        site = _sites()[operation]
        setattr(site.module, site.name, function)


def _check_and_perform(checks: list[Callable[[str], None]], operation: str, /, *arguments: Any, **options: Any) -> Any:
    for check in checks:
        check(operation)
    return _wrapped[operation](*arguments, **options)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
