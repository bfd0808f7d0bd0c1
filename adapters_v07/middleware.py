"""Callbacks on either side of 0.7, from which they run on the caller's event loop and may be async."""

import asyncio
import inspect
import re
from typing import Any

from relay_compat._runtime import callbacks
from relay_compat._runtime.calls import Callback
from relay_compat._runtime.threads import is_on_a_loop
from relay_compat._written_for.api import Api
from relay_compat._written_for.refusals import unsupported
from relay_compat._written_for.wrapping import fitting


def call_without_loop(function: Callback, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls Relay with the running loop hidden.

    It then answers at once, and ties no callback to a loop that a blocking flush would hold up.
    """
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return function(*arguments, **keywords)
    finally:
        asyncio._set_running_loop(loop)


class BlockWithoutLoop:
    """Hides the loop at both ends of a `with` block, but not from its body."""

    def __init__(self, function: Callback, /, *arguments: Any, **keywords: Any) -> None:
        self._block = function(*arguments, **keywords)

    def __enter__(self) -> Any:
        return call_without_loop(self._block.__enter__)

    def __exit__(self, *outcome: Any) -> Any:
        return call_without_loop(self._block.__exit__, *outcome)

    def __call__(self, function: Callback) -> Any:
        return self._block(function)  # as a decorator


def awaitable_in_a_loop(function: Callback, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function that answers at once, and gives its outcome as a future if a loop is running."""
    if not is_on_a_loop():
        return function(*arguments, **keywords)
    outcome = asyncio.get_running_loop().create_future()
    try:
        outcome.set_result(function(*arguments, **keywords))
    except RuntimeError as rejection:
        outcome.set_exception(rejection)
    return outcome


def taking_context(sanitizer: Callback) -> Callback:
    """Checks that a sanitizer takes a context. `failing_closed` is what gives it one."""
    try:
        inspect.signature(sanitizer).bind("payload", "context")
    except (TypeError, ValueError):
        raise callbacks.CallbackError(f"the sanitizer {_name_of(sanitizer)} must take (payload, context)") from None
    return sanitizer


def failing_closed(below: Api, name: str) -> Callback:
    """Wraps a registration function, so that a sanitizer that fails omits the payload."""
    kind = re.sub(r".*register_|_guardrail", "", name)
    return fitting(below[name], lambda sanitizer: callbacks.guardrail(kind, _name_of(sanitizer), sanitizer))


def refusing_async(below: Api, name: str) -> Callback:
    """Wraps a registration function, so that it refuses a callback that 0.6 would never await."""

    def refuse_if_async(callback: Callback) -> Callback:
        if callbacks.is_async(callback):
            raise unsupported(f"{_name_of(callback)} in nemo_relay.{name}", "an async callback", "0.7")
        return callback

    return fitting(below[name], refuse_if_async)


def _name_of(callback: Callback) -> str:
    return getattr(callback, "__qualname__", type(callback).__name__)
