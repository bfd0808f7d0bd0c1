"""What the lines' steps share: wrappers that keep the form of a function, a class, an awaitable or a stream."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api, Step

Translation = Callable[[BaseException], BaseException]
_CALLBACK_KEYWORDS = {"fn", "guardrail", "callback"}


def like(original: Any, call: Callback, signature: inspect.Signature | None = None) -> Callback:
    """Gives `call` the name, the help and the asyncness of `original`."""

    async def call_and_await(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    wrapper: Any = functools.wraps(original)(call_and_await if inspect.iscoroutinefunction(original) else call)
    if signature:
        wrapper.__signature__ = signature
    return wrapper  # type: ignore[no-any-return]


def class_like(original: type, build: Callback, signature: inspect.Signature | None = None) -> type:
    """Makes a class that stands for a native one, which can't be subclassed. Calling it gives what `build` does."""

    class Building(type):
        def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
            return build(*arguments, **keywords)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    members = {name: member for name, member in vars(original).items() if not name.startswith("_")}
    described = {"__module__": "nemo_relay", "__doc__": original.__doc__}
    return Building(
        original.__name__, (), members | described | {"__signature__": signature or inspect.signature(original)}
    )


def around(wrapper: Callback) -> Step:
    """Makes the step in which a function becomes `wrapper(function, ...)`."""

    def step(below: Api, name: str) -> Callback:
        function = below[name]
        return like(function, lambda *arguments, **keywords: wrapper(function, *arguments, **keywords))

    return step


def by_name(steps: dict[str, Step], otherwise: Step) -> Step:
    """Makes the step of a change whose names need different ones."""
    return lambda below, name: steps.get(name, otherwise)(below, name)


def fitting(registration: Callback, fit: Callable[[Callback], Callback]) -> Callback:
    """Wraps a registration function, whose last argument is the callback, so that it registers `fit(callback)`."""

    def register(*arguments: Any, **keywords: Any) -> Any:
        if named := keywords.keys() & _CALLBACK_KEYWORDS:
            keywords.update({keyword: fit(keywords[keyword]) for keyword in named})
        elif arguments:
            arguments = (*arguments[:-1], fit(arguments[-1]))
        return registration(*arguments, **keywords)

    return like(registration, register)


def each_callback(fit: Callable[[Callback], Callback]) -> Step:
    """Makes the step in which each registered callback becomes `fit(callback)`."""
    return lambda below, name: fitting(below[name], fit)


def _same(value: Any) -> Any:
    return value


def then(outcome: Any, convert: Callback = _same, translate: Translation = _same) -> Any:
    """Gives `convert(outcome)` in the form that `outcome` has: a future, another awaitable, or a plain value."""
    if isinstance(outcome, asyncio.Future) and outcome.get_loop() is asyncio._get_running_loop():
        return _Follower(outcome, convert, translate)
    return _awaited(outcome, convert, translate) if inspect.isawaitable(outcome) else convert(outcome)


def after(call: Any, convert: Callback = _same, translate: Translation = _same) -> Any:
    """The same as `then`, for what the layer below has just returned. Nobody else has that, so one future will do."""
    if isinstance(call, _Follower) and not call.done():
        call.steps.append((convert, translate))
        return call
    return then(call, convert, translate)


class _Follower(asyncio.Future[Any]):
    """A future that follows a call. The call runs whether or not anyone awaits it, and cancelling reaches it."""

    def __init__(self, running: "asyncio.Future[Any]", convert: Callback, translate: Translation) -> None:
        super().__init__(loop=running.get_loop())
        self._running, self.steps = running, [(convert, translate)]
        running.add_done_callback(self._finish)

    def __await__(self) -> Generator[Any, None, Any]:
        """Waits for the call itself, and so is woken in the same turn of the loop as without us."""
        running = self._running
        if not (running.done() or self.done()):
            try:
                yield from running.__await__()
            except BaseException as error:
                if not running.done() or running.cancelled() or error is not running.exception():
                    raise  # the waiting is being stopped
        return (yield from super().__await__())

    def cancel(self, msg: Any = None) -> bool:
        is_cancelled = super().cancel(msg)
        if is_cancelled:
            self._running.cancel()
        return is_cancelled

    def _finish(self, running: "asyncio.Future[Any]") -> None:
        if running.cancelled():
            self.cancel()
            return
        error = running.exception()  # in any case, or asyncio logs it as never retrieved
        if self.done():
            return
        result = running.result() if error is None else None
        for convert, translate in self.steps:
            try:
                if error is None:
                    result = convert(result)
                else:
                    error = translate(error)
            except Exception as problem:
                error = problem
        if error is None:
            self.set_result(result)
        elif isinstance(error, StopIteration):  # which no future can hold, and the await must end
            self.set_exception(RuntimeError(f"a callback raised {type(error).__name__}"))
        else:
            self.set_exception(error)


async def _awaited(pending: Awaitable[Any], convert: Callback, translate: Translation) -> Any:
    try:
        result = await pending
    except BaseException as error:
        if _is_interruption(error):
            raise
        translated = translate(error)
    else:
        return convert(result)
    raise translated  # out here, it gains no context


def _is_interruption(error: BaseException) -> bool:
    """Whether the waiting is being stopped, as against something that was awaited having failed."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return isinstance(error, GeneratorExit)


class TranslatedStream:
    """An async iterator whose errors go through `translate`, and whose StopAsyncIteration goes through `at_the_end`."""

    def __init__(self, stream: Any, translate: Translation = _same, at_the_end: Translation = _same) -> None:
        self._stream, self._translate, self._at_the_end = stream, translate, at_the_end

    def __aiter__(self) -> "TranslatedStream":
        return self

    async def __anext__(self) -> Any:
        return await _awaited(anext(self._stream), _same, self._translate_or_end)

    def _translate_or_end(self, error: BaseException) -> BaseException:
        return self._at_the_end(error) if isinstance(error, StopAsyncIteration) else self._translate(error)

    async def aclose(self) -> None:
        if close := getattr(self._stream, "aclose", None):
            await then(close(), translate=self._translate)


async def settled(outcome: Any) -> Any:
    """Awaits what a callback gave, if that is awaitable."""
    return await outcome if inspect.isawaitable(outcome) else outcome


def call_with(variable: ContextVar[Any], value: Any, function: Callback, /, *arguments: Any, **keywords: Any) -> Any:
    """Makes a managed call, whose callbacks on the loop will find that value in the variable."""
    token = variable.set(value)
    try:
        call = function(*arguments, **keywords)
    finally:
        variable.reset(token)
    return _awaited_with(variable, value, call) if inspect.iscoroutine(call) else call


async def _awaited_with(variable: ContextVar[Any], value: Any, call: Awaitable[Any]) -> Any:
    token = variable.set(value)
    try:
        return await call
    finally:
        with suppress(ValueError):  # the garbage collector is closing an abandoned coroutine
            variable.reset(token)
