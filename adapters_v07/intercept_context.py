"""The context variables that an execution intercept sets, which only 0.6 hands on to what `next` runs."""

from contextvars import Context, ContextVar, copy_context
from functools import cache, partial
from typing import Any

from relay_compat._registry import installed_relay
from relay_compat._runtime import hooks
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.attempts import Attempt, arriving
from relay_compat._written_for.wrapping import call_with, settled

Values = dict[ContextVar[Any], Any]

_RELAYS_OWN = {each for each in vars(installed_relay()).copy().values() if isinstance(each, ContextVar)}
_UNSET = object()


class _Handover(Attempt):
    def __init__(self, values: Values) -> None:
        super().__init__()
        self.values = values


_handovers: ContextVar[list[_Handover] | None] = ContextVar("relay_compat.handovers", default=None)


def handing_on(intercept: Callback) -> Callback:
    """Fits an intercept of a program for 0.6."""
    _follow_calls()

    def run(*arguments: Any) -> Any:
        *given, next_call = arguments
        callers, handovers = copy_context(), _handovers.get()

        def hand_on(payload: Any) -> Any:
            values = {variable: value for variable, value in _set_since(callers).items() if _is_programs(variable)}
            if values and handovers is not None:
                return _Handover(values).start(handovers, next_call, payload)
            return next_call(payload)

        return _receive(handovers, intercept, *given, hand_on)

    return run


def keeping_back(intercept: Callback) -> Callback:
    """Fits an intercept of a later program."""

    async def run(*arguments: Any) -> Any:  # as a coroutine, it runs in the call's context
        *given, next_call = arguments
        callers = copy_context()

        def keep_back(payload: Any) -> Any:
            context = callers.copy()
            for variable, value in _set_since(callers).items():
                if not _is_programs(variable):
                    context.run(variable.set, value)
            return context.run(next_call, payload)

        return await settled(intercept(*given, keep_back))

    return run


@cache
def _follow_calls() -> None:
    """Follows every call from the first intercept on, since that also serves the calls of other lines' code."""
    hooks.wrap(hooks.Layer.ADAPTER, dict.fromkeys(hooks.MANAGED_CALLS, _begin))


def _begin(proceed: Callback, name: str, payload: Any, callback: Callback, *more: Any, **options: Any) -> Any:
    handovers: list[_Handover] = []
    callback = partial(_receive, handovers, callback)
    return call_with(_handovers, handovers, proceed, name, payload, callback, *more, **options)


def _receive(handovers: list[_Handover] | None, callback: Callback, *arguments: Any) -> Any:
    """Relay gives each callback a context of its own, so nothing needs resetting."""
    if handovers and (handover := arriving(handovers)):
        for variable, value in handover.values.items():
            variable.set(value)
    return callback(*arguments)


def _set_since(before: Context) -> Values:
    return {variable: value for variable, value in copy_context().items() if before.get(variable, _UNSET) is not value}


def _is_programs(variable: ContextVar[Any]) -> bool:
    return variable not in _RELAYS_OWN and not variable.name.startswith("relay_compat")
