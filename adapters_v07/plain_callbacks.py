"""Where a plain function runs in a managed call: 0.6 calls it on a thread, and later lines on the caller's loop."""

import asyncio
import inspect
import itertools
from _queue import SimpleQueue
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from adapters_v07.intercept_context import handing_on, keeping_back
from relay_compat._runtime.callbacks import is_async
from relay_compat._runtime.calls import Callback
from relay_compat._runtime.threads import is_on_a_loop
from relay_compat._threads import Thread
from relay_compat._written_for.api import Api
from relay_compat._written_for.attempts import EXECUTION_INTERCEPT
from relay_compat._written_for.wrapping import fitting, like, settled

_MOST_THREADS = 256


class _Pool:
    """Daemon threads, as 0.6 has. Those of an executor would hold up the exit, and refuse work once it has begun."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle: list[None] = []  # one entry for each thread that waits
        self._started = itertools.count()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        try:
            self._idle.pop()
        except IndexError:
            if next(self._started) < _MOST_THREADS:
                Thread(self._serve, "relay-compat-callback")

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.append(None)


_POOL = _Pool()
_is_in_a_callback: ContextVar[bool] = ContextVar("relay_compat.is_in_a_callback", default=False)


def on_threads(below: Api, name: str) -> Callback:
    """Makes the step for a program for 0.6, whose plain functions may block, or run a loop of their own."""
    function = below[name]
    if "register" in name:
        return fitting(function, handing_on if EXECUTION_INTERCEPT.search(name) else _off_the_loop)

    def execute(name: str, payload: Any, func: Callback, *more: Any, **options: Any) -> Any:
        start = partial(function, name, payload, _off_the_loop(func), *more, **options)
        # On 0.6, a plain function may give a managed call of its own for the caller's loop to await.
        return _started_later(start) if _is_in_a_callback.get() and not is_on_a_loop() else start()

    return _with_func_third(function, execute)


def on_the_loop(below: Api, name: str) -> Callback:
    """Makes the step for a later program. A blocked function then holds up its own loop, not 0.6's few threads."""
    function = below[name]
    if EXECUTION_INTERCEPT.search(name):
        return fitting(function, keeping_back)
    if "register" in name:
        return function  # type: ignore[no-any-return]  # 0.6 can't await middleware

    def execute(call_name: str, payload: Any, func: Callback, *more: Any, **options: Any) -> Any:
        moved = partial(_open_stream, copy_context(), func) if "stream" in name else partial(_call, func)
        return function(call_name, payload, moved, *more, **options)

    return _with_func_third(function, execute)


def _with_func_third(function: Callback, execute: Callback) -> Callback:
    """Gives `execute` the name, the payload and the function by position, however the program passed them."""
    signature = inspect.signature(function)

    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) < 3:
            bound = signature.bind(*arguments, **options)
            arguments, options = bound.args, bound.kwargs
        return execute(*arguments, **options)

    return like(function, call)


def _off_the_loop(callback: Callback) -> Callback:
    if is_async(callback) or inspect.isasyncgenfunction(callback):
        return callback
    return lambda *arguments: _on_a_thread(callback, arguments) if is_on_a_loop() else callback(*arguments)


async def _on_a_thread(callback: Callback, arguments: tuple[Any, ...]) -> Any:
    outcome: Future[Any] = Future()
    _POOL.submit(partial(copy_context().run, _run, outcome, callback, arguments))
    return await settled(await asyncio.wrap_future(outcome))


def _run(outcome: "Future[Any]", callback: Callback, arguments: tuple[Any, ...]) -> None:
    if not outcome.set_running_or_notify_cancel():
        return
    _is_in_a_callback.set(True)
    try:
        outcome.set_result(callback(*arguments))
    except BaseException as error:
        # On the loop, SystemExit would end the program, and no future can hold a StopIteration.
        is_ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
        outcome.set_exception(error if is_ordinary else RuntimeError(f"{type(error).__qualname__}: {error}"))


async def _started_later(start: Callable[[], Awaitable[Any]]) -> Any:
    return await start()


async def _call(func: Callback, payload: Any) -> Any:
    return await settled(func(payload))


def _open_stream(context: Context, func: Callback, request: Any) -> Any:
    """0.6 wants the stream at once. One that a coroutine opens is opened when its first chunk is asked for."""
    opening = context.copy().run(func, request)
    return _chunks_of(opening) if inspect.isawaitable(opening) else opening


async def _chunks_of(opening: Awaitable[Any]) -> AsyncIterator[Any]:
    stream = await opening
    try:
        async for chunk in stream:
            yield chunk
    finally:
        if close := getattr(stream, "aclose", None):
            await settled(close())
