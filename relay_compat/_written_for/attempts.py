"""Ties each call of an execution intercept's `next` to the callback that it leads to, however many run at once.

Relay 0.6 runs that callback in a copy of the context of `next`. Later lines hand on nothing but the payload and a
snapshot of the scope stack, so there an idle scope-local subscriber marks the snapshot, until the callback removes it.
"""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from relay_compat._registry import installed, installed_relay
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.wrapping import call_with

EXECUTION_INTERCEPT = re.compile("register_(tool|llm|llm_stream)_execution")  # in a registration's name

_relay = installed_relay()
_native = _relay._native  # past our hooks, which would copy a mark to other stacks
_HANDS_ON_CONTEXT = not installed().since("0.7")
_numbers = itertools.count()
_attempt: ContextVar["Attempt | None"] = ContextVar("relay_compat.attempt", default=None)


class Attempt:
    """One call of `next`."""

    def __init__(self) -> None:
        self._name, self._scope = f"relay_compat.attempt.{next(_numbers)}", ""

    def start(self, started: list[Any], next_call: Callback, payload: Any) -> Any:
        """Calls `next`, and joins the list of its managed call's attempts."""
        started.append(self)
        if _HANDS_ON_CONTEXT:
            return call_with(_attempt, self, next_call, payload)
        with _on_the_contexts_stack():
            self._scope = _native.get_handle().uuid
            _native.scope_register_subscriber(self._scope, self._name, id)
            try:
                return next_call(payload)
            finally:
                self._unmark()

    def _unmark(self) -> bool:
        with suppress(RuntimeError):  # this stack lacks the scope
            return bool(_native.scope_deregister_subscriber(self._scope, self._name))
        return False


def arriving(started: list[Any]) -> Any:
    """Gives the attempt that has led to the running callback, or None. From 0.7 it is told only once."""
    if not started:
        return None
    if _HANDS_ON_CONTEXT:
        return _attempt.get() if _attempt.get() in started else None
    with _on_the_contexts_stack():
        return next((each for each in reversed(started) if each._unmark()), None)


@contextmanager
def _on_the_contexts_stack() -> Iterator[None]:
    """Relay's native functions use the thread's stack, which is left as it was found."""
    binding = _native.capture_thread_scope_stack()
    if (stack := _relay._scope_stack_var.get(None)) is not None:
        _native.sync_thread_scope_stack(stack)
    try:
        yield
    finally:
        _native.restore_thread_scope_stack(binding)
