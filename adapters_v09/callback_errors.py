"""A callback's exception on either side of 0.10, before which it reaches the caller only as text."""

import inspect
import re
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from relay_compat._runtime.callbacks import is_async
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api
from relay_compat._written_for.wrapping import TranslatedStream, Translation, fitting, like, then

_RELAYS_OWN = re.compile(
    "internal error|guardrail rejected|invalid argument|not found|already exists|scope stack empty"
)
_EXECUTION_INTERCEPT = re.compile("register_(tool|llm|llm_stream)_execution")
# What `typed` calls outside the managed call, so that its errors have always arrived as themselves.
_OUTER_CODECS = {"args_codec": "to_json", "result_codec": "from_json", "response_json_codec": "from_json"}
# Middleware doesn't know which call it serves, so errors wait here for whoever gets their text.
_lately_raised: deque[Exception] = deque(maxlen=32)


def as_runtime_errors(below: Api, name: str) -> Callback:
    """Going up."""
    function: Callback = below[name]
    if _EXECUTION_INTERCEPT.search(name):
        # What an intercept only lets through must reach a newer caller as itself.
        return fitting(function, lambda intercept: _translating(_translating_next(intercept, _wrapped), _cause))
    if "register" in name:
        return function
    if name.startswith("typed."):
        return like(function, partial(_call_typed, function, inspect.signature(function)))
    if name.endswith("execute"):
        return like(function, lambda *arguments, **options: _translated(function(*arguments, **options), _wrapped))
    return like(function, _translating(function, _wrapped))  # outside a loop, it runs the middleware at once


def as_themselves(below: Api, name: str) -> Callback:
    """Going down: each error is remembered as it leaves its callback, and known again by its text."""
    function = below[name]
    if _EXECUTION_INTERCEPT.search(name):
        return fitting(function, lambda intercept: _remembering(_translating_next(intercept, _recalled)))
    if "register" in name:
        return fitting(function, _remembering)
    signature = inspect.signature(function)

    def execute(*arguments: Any, **options: Any) -> Any:
        own: list[Exception] = []
        call = signature.bind(*arguments, **options)
        for parameter in call.arguments.keys() & {"func", "collector"}:
            call.arguments[parameter] = _remembering(call.arguments[parameter], own)
        return _translating(function, partial(_taken, own))(*call.args, **call.kwargs)

    return like(function, execute)


def _text(error: BaseException) -> str:
    return f"{type(error).__qualname__}: {error}"


def _wrapped(error: Exception) -> Exception:
    if isinstance(error, StopAsyncIteration) or (type(error) is RuntimeError and _RELAYS_OWN.match(str(error))):
        return error
    wrapped = RuntimeError(f"internal error: {_text(error)}")
    wrapped.__cause__ = error
    return wrapped


def _cause(error: Exception) -> Exception:
    cause = error.__cause__
    return cause if isinstance(cause, Exception) and str(error) == f"internal error: {_text(cause)}" else error


def _call_typed(function: Callback, signature: inspect.Signature, /, *arguments: Any, **options: Any) -> Any:
    outer: list[Exception] = []
    call = signature.bind(*arguments, **options)
    for parameter in call.arguments.keys() & _OUTER_CODECS:
        codec, method = call.arguments[parameter], _OUTER_CODECS[parameter]
        methods = {"to_json": codec.to_json, "from_json": codec.from_json}
        methods[method] = _translating(methods[method], partial(_noted, outer))
        call.arguments[parameter] = SimpleNamespace(**methods)
    return _translated(function(*call.args, **call.kwargs), lambda error: error if error in outer else _wrapped(error))


def _noted(errors: "list[Exception] | deque[Exception]", error: Exception) -> Exception:
    if not isinstance(error, StopAsyncIteration) and error not in errors:
        errors.append(error)
    return error


def _remembering(callback: Callback, own: list[Exception] | None = None) -> Callback:
    return _translating(callback, lambda error: _noted(_lately_raised, error if own is None else _noted(own, error)))


def _recalled(error: Exception, own: Sequence[Exception] = ()) -> Exception:
    """A call's own errors come first, since another call may have raised one with the same text."""
    if type(error) is not RuntimeError or not str(error).startswith("internal error"):
        return error
    candidates = (*own, *reversed(_lately_raised.copy()))
    return next((each for each in candidates if str(error).endswith(_text(each))), error)


def _taken(own: list[Exception], error: Exception) -> Exception:
    original = _recalled(error, own)
    with suppress(ValueError):
        _lately_raised.remove(original)
    return original


def _translating_next(intercept: Callback, translate: Translation) -> Callback:
    def call(*arguments: Any) -> Any:
        *given, next_call = arguments
        return intercept(*given, lambda payload: _translated(next_call(payload), translate))

    return call


def _translating(callback: Callback, translate: Translation) -> Callback:
    """The callback, with its errors translated whenever they come. It is as async as before."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return _translated(callback(*arguments, **keywords), translate)
        except Exception as error:
            translated = translate(error)
        raise translated

    async def call_and_await(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    return call_and_await if is_async(callback) else call


def _translated(outcome: Any, translate: Translation) -> Any:
    def follow(result: Any) -> Any:
        return TranslatedStream(result, translate) if isinstance(result, AsyncIterator) else result

    return then(outcome, follow, translate)
