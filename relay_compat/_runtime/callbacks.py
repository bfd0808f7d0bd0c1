"""Checks a callback when it is registered, and makes a sanitizer fail closed."""

import inspect
import logging
import re
import traceback
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._registry import installed, installed_relay
from relay_compat._runtime import draining
from relay_compat._runtime.calls import Callback, calls

_log = logging.getLogger("relay_compat")
_CONTEXT_NAME = re.compile("context|ctx", re.I)


class CallbackError(RelayCompatError, TypeError):
    """A callback, or what it returned, has a form that can't work. The message never holds a payload."""


def subscriber(name: str, callback: Callback) -> Callback:
    if is_async(callback):
        raise CallbackError(f"the subscriber {name!r} is async, and Relay never awaits one; make it a plain function")
    _count_arguments(name, callback, ("event",))
    draining.at_exit()
    return lambda event: draining.abandoned.is_set() or callback(event)


def guardrail(kind: str, name: str, callback: Callback) -> Callback:
    """What to give Relay's `register_<kind>` in place of `callback`."""
    line = calls()
    if is_async(callback) and not line.uses_callers_loop:
        raise CallbackError(f"{name!r} is async, and Relay {installed()} can't await it; make it a plain function")
    if kind not in _SANITIZERS:
        return callback
    parameters, check = _SANITIZERS[kind]
    count = _count_arguments(name, callback, parameters)
    sanitizer = _Sanitizer(name, callback, count, partial(check, line.relay), line.uses_callers_loop)
    draining.at_exit()
    return line.fit_sanitizer(kind, sanitizer)


def checked_sanitizer(kind: str, name: str, callback: Callback, count: int) -> Callback:
    """A plain sanitizer of `count` arguments, whose form is first put to the test when it is called."""
    _, check = _SANITIZERS[kind]
    return _Sanitizer(name, callback, count, partial(check, installed_relay()), may_await=False)


class _Sanitizer:
    """Gives a result that Relay is sure to accept, or raises an error that is safe for Relay to print."""

    def __init__(self, name: str, callback: Callback, count: int, check: Callback, may_await: bool) -> None:
        self._name, self._callback, self._count, self._check, self._may_await = name, callback, count, check, may_await
        self._causes: set[str] = set()

    def __call__(self, *arguments: Any) -> Any:
        try:
            result = self._callback(*arguments[: self._count])
            if self._may_await and inspect.isawaitable(result):
                return self._awaited(result)
            return self._checked(result)
        except BaseException as problem:  # on the caller's loop, SystemExit would end the application
            raise self._failure(problem) from None

    async def _awaited(self, pending: Awaitable[Any]) -> Any:
        try:
            return self._checked(await pending)
        except BaseException as problem:
            raise self._failure(problem) from None

    def _checked(self, result: Any) -> Any:
        if inspect.iscoroutine(result):
            result.close()
            raise CallbackError(f"returned a coroutine that Relay {installed()} won't await")
        return self._check(result)

    def _failure(self, problem: BaseException) -> RelayCompatError:
        # The exception's own text may quote the payload.
        *_, (frame, line) = traceback.walk_tb(problem.__traceback__)
        raised = f"raised {type(problem).__name__} at {frame.f_code.co_filename}:{line}"
        cause = f"the sanitizer {self._name!r} {problem if isinstance(problem, CallbackError) else raised}"
        if cause not in self._causes:
            self._causes.add(cause)
            _log.warning("%s; whenever it does, the payload is left out", cause)
        return RelayCompatError(cause)


def as_json(relay: Any, value: Any) -> Any:
    """A copy of `value` made by Relay's own converter, which alone knows what it takes."""
    try:
        return relay.LLMRequest({}, value).content
    except (TypeError, ValueError):
        raise CallbackError("returned something that isn't JSON") from None


def _as_request(relay: Any, value: Any) -> Any:
    if value is None or isinstance(value, relay.LLMRequest):
        return value
    raise CallbackError(f"returned {type(value).__name__}, not an LLMRequest")


def _as_fields(relay: Any, value: Any) -> Any:
    if isinstance(value, Mapping):
        return as_json(relay, value)
    raise CallbackError(f"returned {type(value).__name__}, not the event's fields")


_SANITIZERS = {
    "mark_sanitize": (("event", "fields"), _as_fields),
    "scope_sanitize_start": (("event", "fields"), _as_fields),
    "scope_sanitize_end": (("event", "fields"), _as_fields),
    "tool_sanitize_request": (("tool_name", "args"), as_json),
    "tool_sanitize_response": (("tool_name", "result"), as_json),
    "llm_sanitize_request": (("request", "context"), _as_request),
    "llm_sanitize_response": (("response", "context"), as_json),
}


def is_async(callback: Callback) -> bool:
    while isinstance(callback, partial):
        callback = callback.func
    return callable(callback) and any(map(inspect.iscoroutinefunction, (callback, type(callback).__call__)))


def _count_arguments(name: str, callback: Callback, offered: tuple[str, ...]) -> int:
    """How many of the offered arguments `callback` is to get. It may do without a "context"."""
    needed = [parameter for parameter in offered if parameter != "context"]
    if not callable(callback):
        raise CallbackError(f"{name!r} needs a function, not {type(callback).__name__}")
    try:
        signature = inspect.signature(callback)
    except ValueError:  # a built-in
        return len(needed)
    short, full = _bound(signature, len(needed)), _bound(signature, len(offered))
    if short is None and full is None:
        forms = dict.fromkeys(f"({', '.join(form)})" for form in (needed, offered))
        raise CallbackError(f"{name!r} must take {' or '.join(forms)}")
    if short is not None and full is not None:
        # In `redact(request, keep=False)`, the second parameter is not meant for a context.
        last = signature.parameters[full[-1]]
        return len(offered if last.kind is last.VAR_POSITIONAL or _CONTEXT_NAME.search(last.name) else needed)
    return len(needed if full is None else offered)


def _bound(signature: inspect.Signature, count: int) -> list[str] | None:
    """The parameters that so many arguments fill, if a call with them is possible."""
    try:
        return list(signature.bind(*range(count)).arguments)
    except TypeError:
        return None
