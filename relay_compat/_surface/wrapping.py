"""What the lines' steps share: wrappers that keep the form of a function or a class."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from relay_compat._runtime.calls import Callback
from relay_compat._surface.api import Api, Step

_CALLBACK_KEYWORDS = {"fn", "guardrail", "callback"}


def like(original: Any, call: Callback, signature: inspect.Signature | None = None) -> Callback:
    """`call`, with the name, the help and the asyncness of `original`."""

    async def call_and_await(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    wrapper: Any = functools.wraps(original)(call_and_await if inspect.iscoroutinefunction(original) else call)
    if signature:
        wrapper.__signature__ = signature
    return wrapper  # type: ignore[no-any-return]


def class_like(original: type, build: Callback, signature: inspect.Signature | None = None) -> type:
    """For a native class, which can't be subclassed: calling this one gives what `build` does."""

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
    """The step in which a function becomes `wrapper(function, ...)`."""

    def step(below: Api, name: str) -> Callback:
        function = below[name]
        return like(function, lambda *arguments, **keywords: wrapper(function, *arguments, **keywords))

    return step


def by_name(steps: dict[str, Step], otherwise: Step) -> Step:
    """For a change whose names need different steps."""
    return lambda below, name: steps.get(name, otherwise)(below, name)


def fitting(door: Callback, fit: Callable[[Callback], Callback]) -> Callback:
    """A function that registers a callback, which is its last argument, so that it registers `fit(callback)`."""

    def register(*arguments: Any, **keywords: Any) -> Any:
        if named := keywords.keys() & _CALLBACK_KEYWORDS:
            keywords.update({keyword: fit(keywords[keyword]) for keyword in named})
        elif arguments:
            arguments = (*arguments[:-1], fit(arguments[-1]))
        return door(*arguments, **keywords)

    return like(door, register)


def each_callback(fit: Callable[[Callback], Callback]) -> Step:
    return lambda below, name: fitting(below[name], fit)
