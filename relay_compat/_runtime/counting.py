"""Counts the scopes and calls that a program begins and ends, to set against the spans that Relay hands over.

It counts on the program's own threads. A subscriber could too, but would make every output wait for the GIL.
"""

import asyncio
from typing import Any

from relay_compat._runtime import hooks
from relay_compat._runtime.hooks import Function

_AWAITED_CALLS = ("tool_call_execute", "llm_call_execute")  # a stream ends later than its call


class Tally:
    """Only what begins after `start` counts, since an exporter makes no span of the rest."""

    def __init__(self) -> None:
        self.open_scopes: set[str] = set()
        self.ended = 0  # at least this many spans are due; a managed call that fails may or may not have one
        self._open_calls: set[str] = set()

    def start(self, *, with_calls: bool) -> hooks.Remove:
        wrappers: dict[str, Function] = {"push_scope": self._begin_scope, "pop_scope": self._end}
        if with_calls:
            wrappers |= dict.fromkeys(hooks.MANUAL_CALLS, self._begin_call)
            wrappers |= dict.fromkeys(hooks.MANUAL_ENDS, self._end)
            wrappers |= dict.fromkeys(_AWAITED_CALLS, self._execute)
        return hooks.wrap(hooks.Layer.COUNTING, wrappers)

    def _begin_scope(self, proceed: Function, /, *arguments: Any, **options: Any) -> Any:
        handle = proceed(*arguments, **options)
        self.open_scopes.add(handle.uuid)
        return handle

    def _begin_call(self, proceed: Function, /, *arguments: Any, **options: Any) -> Any:
        handle = proceed(*arguments, **options)
        self._open_calls.add(handle.uuid)
        return handle

    def _end(self, proceed: Function, handle: Any, /, *arguments: Any, **options: Any) -> Any:
        result, uuid = proceed(handle, *arguments, **options), handle.uuid
        if uuid in self.open_scopes or uuid in self._open_calls:
            self.open_scopes.discard(uuid)
            self._open_calls.discard(uuid)
            self.ended += 1
        return result

    def _execute(self, proceed: Function, /, *arguments: Any, **options: Any) -> Any:
        call = proceed(*arguments, **options)
        if isinstance(call, asyncio.Future):
            call.add_done_callback(self._note_outcome)
        return call

    def _note_outcome(self, call: asyncio.Future[Any]) -> None:
        if not call.cancelled() and call.exception() is None:
            self.ended += 1
