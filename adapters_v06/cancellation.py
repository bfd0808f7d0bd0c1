"""Has a cancelled call or scope fail, as it does from Relay 0.7.

0.6 drops a cancelled call without an end event, and leaves a cancelled scope's status unset. Here Relay never learns
of the cancellation: it sees the call's callback fail instead. The callback itself runs on, as it does on 0.6 alone.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from relay_compat._runtime import hooks
from relay_compat._runtime.calls import Callback

_STATUS, _DESCRIPTION = "otel.status_code", "otel.status_description"
_LONGEST_DELAY_SECONDS = 0.25  # of a cancellation, while Relay ends the call; an intercept may keep it from that


class RelayCallCancelled(Exception):
    """Its name is in the status text, by which the call's span is given the text of later lines."""


def fail_when_cancelled() -> Callable[[], None]:
    """Holds until the returned function is called."""
    wrappers: dict[str, Callback] = {"tool_call_execute": _Call, "llm_call_execute": _Call, "pop_scope": _pop}
    return hooks.wrap(hooks.Layer.CANCELLATION, wrappers)


def _pop(proceed: Callback, handle: Any, **options: Any) -> Any:
    """`scope.scope` pops while the exception passes through it, which is the only case in which it says UNSET."""
    if options["metadata"] == {_STATUS: "UNSET"} and isinstance(cause := sys.exception(), asyncio.CancelledError):
        options["metadata"] = {_STATUS: "ERROR", _DESCRIPTION: str(cause) or "cancelled"}
    return proceed(handle, **options)


class _Call(asyncio.Future[Any]):
    """A managed call's outcome, which the program gets in place of Relay's own future."""

    _is_given_up = _is_in_callback = False
    _message: Any = None  # of the cancellation
    _answer: asyncio.Future[Any] | None = None  # what Relay waits for, while an async callback runs

    def __init__(self, proceed: Callback, name: str, payload: Any, callback: Callback, **options: Any) -> None:
        self._callback = callback
        self._relays: asyncio.Future[Any] = proceed(name, payload, self._run_callback, **options)
        super().__init__(loop=self._relays.get_loop())
        self._relays.add_done_callback(self._settle)

    def cancel(self, msg: Any = None) -> bool:
        """Takes effect once Relay has ended the call, so that its end comes before that of the scope around it."""
        if self.done():
            return False
        self._is_given_up, self._message = True, msg
        if self._answer and not self._answer.done():
            self._answer.set_exception(_cancelled())
        # A plain callback can't be left, and its call ends when it returns, on every release.
        self.get_loop().call_later(0 if self._is_in_callback else _LONGEST_DELAY_SECONDS, self._relays.cancel)
        return True

    def _run_callback(self, payload: Any) -> Any:
        """Relay calls this on a thread of its own."""
        if self._is_given_up:
            raise _cancelled()
        self._is_in_callback = True
        try:
            result = self._callback(payload)
        finally:
            self._is_in_callback = False
        return self._await(result) if hasattr(result, "__await__") else result

    async def _await(self, result: Awaitable[Any]) -> Any:
        running = asyncio.ensure_future(result)
        if self._is_given_up:
            raise _cancelled()
        answer = self._answer = running.get_loop().create_future()
        running.add_done_callback(lambda _: _pass_on(running, answer))
        return await answer

    def _settle(self, relays: asyncio.Future[Any]) -> None:
        if self._is_given_up:
            super().cancel(self._message)
        _pass_on(relays, self)


def _cancelled() -> RelayCallCancelled:
    return RelayCallCancelled("its caller has cancelled it")


def _pass_on(source: asyncio.Future[Any], target: asyncio.Future[Any]) -> None:
    """Gives one future's outcome to another, if that still wants one."""
    problem = None if source.cancelled() else source.exception()
    if target.done():
        return
    if source.cancelled():
        target.cancel()
    elif problem is not None:
        target.set_exception(problem)
    else:
        target.set_result(source.result())
