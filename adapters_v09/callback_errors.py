"""A callback's exception on either side of 0.10, before which it reaches the caller only as text."""

import inspect
import itertools
import re
from contextvars import ContextVar
from functools import cache, partial
from types import SimpleNamespace
from typing import Any
from weakref import ref

from relay_compat._runtime import hooks
from relay_compat._runtime.callbacks import is_async
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api
from relay_compat._written_for.attempts import EXECUTION_INTERCEPT, Attempt, arriving
from relay_compat._written_for.wrapping import (
    TranslatedStream,
    Translation,
    after,
    call_with,
    fitting,
    like,
    settled,
    then,
)

_RELAYS_OWN = re.compile(
    "internal error|guardrail rejected|invalid argument|not found|already exists|scope stack empty"
)
# What `typed` calls outside the managed call, so that its errors have always arrived as themselves.
_OUTER_CODECS = {"args_codec": "to_json", "result_codec": "from_json", "response_json_codec": "from_json"}


# Going up: an older program gets a RuntimeError with the text.


def as_runtime_errors(below: Api, name: str) -> Callback:
    """Makes the step for an older program."""
    function: Callback = below[name]
    if EXECUTION_INTERCEPT.search(name):
        # What an intercept only lets through must reach a newer caller as itself.
        return fitting(function, lambda intercept: _translating(partial(_intercept, intercept, _wrapped), _cause))
    if "register" in name:
        return function
    if name.startswith("typed."):
        return like(function, partial(_call_typed, function, inspect.signature(function)))
    if name.endswith("execute"):
        follow = partial(_follow, _wrapped)
        return like(function, lambda *arguments, **options: after(function(*arguments, **options), follow, _wrapped))
    return like(function, _translating(function, _wrapped))  # outside a loop, it runs the middleware at once


def _wrapped(error: BaseException) -> BaseException:
    is_relays_own = type(error) is RuntimeError and _RELAYS_OWN.match(str(error))
    if is_relays_own or isinstance(error, KeyboardInterrupt | SystemExit):
        return error
    wrapped = RuntimeError(f"internal error: {_text(error)}")
    wrapped.__cause__ = error
    return wrapped


def _cause(error: BaseException) -> BaseException:
    cause = error.__cause__
    return cause if cause and _text(error) == f"RuntimeError: internal error: {_text(cause)}" else error


def _call_typed(function: Callback, signature: inspect.Signature, /, *arguments: Any, **options: Any) -> Any:
    outer: list[BaseException] = []

    def note(error: BaseException) -> BaseException:
        outer.append(error)
        return error

    def translate(error: BaseException) -> BaseException:
        is_outer = any(error is each for each in outer)
        outer.clear()
        return error if is_outer else _wrapped(error)

    call = signature.bind(*arguments, **options)
    for parameter in call.arguments.keys() & _OUTER_CODECS:
        codec, method = call.arguments[parameter], _OUTER_CODECS[parameter]
        methods = {"to_json": codec.to_json, "from_json": codec.from_json}
        methods[method] = _translating(methods[method], note)
        call.arguments[parameter] = SimpleNamespace(**methods)
    return _translated(function(*call.args, **call.kwargs), translate)


# Going down: each call keeps what its own callbacks raise, and gives it to whoever in that call gets the text.


class _Call:
    """The errors that one call's callbacks have raised, and that nobody has been handed yet.

    Relay holds it only weakly. An error's frames may refer to Relay's objects, and no cycle through those is collected.
    """

    def __init__(self) -> None:
        self.has_begun = False
        self.attempts: list[Attempt] = []
        # Each with the text that Relay's own error ends in, and the attempt that led to it.
        self._errors: list[tuple[str, Attempt | None, BaseException]] = []

    def note(self, error: BaseException, attempt: Attempt | None = None) -> BaseException:
        self._errors.append((_text(error), attempt, error))
        return error

    def original_of(self, error: BaseException, attempt: Attempt | None = None) -> BaseException:
        """Prefers the attempt's own errors. One that came by way of an older intercept may be noted under none."""
        if type(error) is not RuntimeError or not str(error).startswith("internal error"):
            return error
        if (number := _NUMBER.search(str(error))) and number[0] in _numbered:
            return _numbered.pop(number[0])
        own = [each for each in self._errors if each[1] is attempt]
        for each in reversed(self._errors + own):
            text, _, original = each
            if _readable(str(error)).endswith(_readable(text)):
                self._errors = [other for other in self._errors if other is not each]
                return original
        return error

    def end_unasked(self, running: Any) -> None:
        """Ends a call whose caller won't ask for the original of its error."""
        if _numbered and not running.cancelled() and (failure := running.exception()):
            self.original_of(failure)


_call: ContextVar["ref[_Call] | None"] = ContextVar("relay_compat.call", default=None)
# Relay 0.6 runs guardrails and request intercepts on its own threads, so their errors travel by a number in the text.
_numbered: dict[str, BaseException] = {}
_numbers = itertools.count(1)
_NUMBER = re.compile(r"\(error \d+\)$")


def as_themselves(below: Api, name: str) -> Callback:
    """Makes the step for a newer program."""
    _follow_calls()
    function = below[name]
    if EXECUTION_INTERCEPT.search(name):
        return fitting(function, _in_its_call)
    if "register" in name:
        return fitting(function, lambda middleware: _translating(middleware, _note_in_current_call))

    def execute(*arguments: Any, **options: Any) -> Any:
        call = _Call()
        try:
            running = call_with(_call, ref(call), function, *arguments, **options)
        except RuntimeError as error:  # outside a loop, middleware runs at once
            original = call.original_of(error)
        else:
            return after(running, partial(_follow, call.original_of), call.original_of)
        raise original  # out here, it gains no context

    return like(function, execute)


@cache
def _follow_calls() -> None:
    """Follows every call, since a newer intercept also serves those of Relay's integrations and of older code."""
    hooks.wrap(hooks.Layer.ADAPTER, dict.fromkeys((*hooks.MANAGED_CALLS, *hooks.MIDDLEWARE_RUNS), _begin))


def _begin(proceed: Callback, name: str, *arguments: Any, **options: Any) -> Any:
    asked_for = _current_call()
    call = _Call() if asked_for is None or asked_for.has_begun else asked_for  # one that has begun encloses this one
    call.has_begun = True
    if len(arguments) > 1:
        payload, func, *of_a_stream = arguments
        note = partial(_note_in, ref(call), None)
        of_a_stream = [partial(_call_translating, callback, note) for callback in of_a_stream]
        arguments = (payload, partial(_call_func, func, ref(call), call.attempts), *of_a_stream)
    if call is asked_for:
        return proceed(name, *arguments, **options)
    running = call_with(_call, ref(call), proceed, name, *arguments, **options)
    if hasattr(running, "add_done_callback"):
        running.add_done_callback(call.end_unasked)  # this also keeps the call alive
    return running


def _call_func(func: Callback, reference: "ref[_Call]", attempts: list[Attempt], payload: Any) -> Any:
    return _call_translating(func, partial(_note_in, reference, arriving(attempts)), payload)


def _current_call() -> _Call | None:
    current = _call.get()
    return current() if current else None


def _note_in(reference: "ref[_Call]", attempt: Attempt | None, error: BaseException) -> BaseException:
    call = reference()  # on 0.6 a function begins on Relay's thread, and is in its attempt's context only by now
    return call.note(error, attempt or arriving(call.attempts)) if call else error


def _note_in_current_call(error: BaseException) -> BaseException:
    if current := _call.get():
        return _note_in(current, None, error)
    number = f"(error {next(_numbers)})"
    _numbered[number] = error
    return RuntimeError(f"{_text(error)} {number}")


def _in_its_call(intercept: Callback) -> Callback:
    async def run(*arguments: Any) -> Any:  # as a coroutine, it runs in the call's context on 0.6 too
        *given, next_call = arguments
        call = _current_call() or _Call()

        def try_next(payload: Any) -> Any:
            attempt = Attempt()
            running = attempt.start(call.attempts, next_call, payload)
            return _translated(running, partial(call.original_of, attempt=attempt))

        note = partial(call.note, attempt=arriving(call.attempts))
        return await settled(_call_translating(intercept, note, *given, try_next))

    return run


# Both directions.


def _text(error: BaseException) -> str:
    """Words an error as Relay does."""
    try:
        return f"{type(error).__qualname__}: {error}"
    except Exception:
        return f"{type(error).__qualname__}: <exception str() failed>"


def _readable(text: str) -> str:
    """Leaves out lone surrogates, and the marks that Relay puts in their place."""
    return re.sub("[\ud800-\udfff\ufffd]", "", text)


def _intercept(intercept: Callback, translate: Translation, *arguments: Any) -> Any:
    """Calls an execution intercept with a `next` whose errors are translated."""
    *given, next_call = arguments
    return intercept(*given, lambda payload: _translated(next_call(payload), translate))


def _translating(callback: Callback, translate: Translation) -> Callback:
    """Wraps a callback so that its errors are translated. It is as async as before."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        return _call_translating(callback, translate, *arguments, **keywords)

    async def call_and_await(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    return call_and_await if is_async(callback) else call


def _call_translating(callback: Callback, translate: Translation, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a callback, and translates its errors whenever they come: now, when it is awaited, or in its stream."""
    try:
        return _translated(callback(*arguments, **keywords), translate)
    except BaseException as error:
        translated = translate(error)
    raise translated


def _translated(outcome: Any, translate: Translation) -> Any:
    return then(outcome, partial(_follow, translate), translate)


def _follow(translate: Translation, result: Any) -> Any:
    return TranslatedStream(result, translate) if hasattr(type(result), "__anext__") else result
