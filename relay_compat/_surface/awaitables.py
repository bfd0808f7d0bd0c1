"""Changes the result or the error of something that Relay has yet to finish, and nothing else about it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from relay_compat._runtime.calls import Callback

Translation = Callable[[Exception], Exception]


def then(outcome: Any, convert: Callback = lambda result: result, translate: Translation = lambda error: error) -> Any:
    """`convert(outcome)` in the form that `outcome` has: a future, another awaitable, or a plain value."""
    if asyncio.isfuture(outcome) and outcome.get_loop() is asyncio._get_running_loop():
        return _following(outcome, convert, translate)
    return _awaited(outcome, convert, translate) if inspect.isawaitable(outcome) else convert(outcome)


def _following(running: "asyncio.Future[Any]", convert: Callback, translate: Translation) -> "asyncio.Future[Any]":
    """The call has begun whether or not anyone awaits it, and cancelling reaches it."""
    follower = running.get_loop().create_future()

    def finish(_: object) -> None:
        if running.cancelled():
            follower.cancel()
            return
        error = running.exception()  # in any case, or asyncio logs it as never retrieved
        if follower.cancelled():
            return
        if error is None:
            try:
                follower.set_result(convert(running.result()))
            except Exception as problem:
                follower.set_exception(problem)
        else:
            follower.set_exception(translate(error) if isinstance(error, Exception) else error)

    running.add_done_callback(finish)
    follower.add_done_callback(lambda _: running.cancel())
    return follower


async def _awaited(pending: Awaitable[Any], convert: Callback, translate: Translation) -> Any:
    try:
        result = await pending
    except Exception as error:
        translated = translate(error)
    else:
        return convert(result)
    raise translated  # out here, it gains no context


class TranslatedStream:
    """An async iterator whose errors, its StopAsyncIteration included, go through `translate`."""

    def __init__(self, stream: Any, translate: Translation) -> None:
        self._stream, self._translate = stream, translate

    def __aiter__(self) -> "TranslatedStream":
        return self

    async def __anext__(self) -> Any:
        return await _awaited(anext(self._stream), lambda chunk: chunk, self._translate)

    async def aclose(self) -> None:
        if close := getattr(self._stream, "aclose", None):
            await then(close(), translate=self._translate)


@contextmanager
def loop_hidden() -> Iterator[None]:
    """Relay then does what it does for a caller with no event loop."""
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)


async def settled(outcome: Any) -> Any:
    """What a callback gives, be it sync or async."""
    return await outcome if inspect.isawaitable(outcome) else outcome


def call_with(variable: ContextVar[Any], value: Any, function: Callback, /, *arguments: Any, **keywords: Any) -> Any:
    """Makes a managed call, whose callbacks on the loop will find that value in the variable."""

    async def call_and_await() -> Any:
        with _set(variable, value):
            return await function(*arguments, **keywords)

    if inspect.iscoroutinefunction(function):
        return call_and_await()
    with _set(variable, value):
        return function(*arguments, **keywords)


@contextmanager
def _set(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
