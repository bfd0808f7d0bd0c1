"""Lets a plain sanitizer run on Relay's own thread.

From 0.7, Relay hands a sanitizer to the event loop that made the event. That loop may have ended, or be blocked in a
flush or a close. So the function by which Relay ties a callback to the loop is made to pass some over.
"""

from functools import cache, partial
from importlib import import_module
from typing import Any

from relay_compat._runtime.calls import Callback


class _NeedsNoLoop(partial[Any]):
    pass


def without_loop(sanitizer: Callback) -> Callback:
    _pass_them_over()
    return _NeedsNoLoop(sanitizer)


@cache
def _pass_them_over() -> None:
    context: Any = import_module("nemo_relay._event_sanitizer_context")
    tie_to_loop = context.loop_affine

    def tie_others_to_loop(callback: Callback, **keywords: Any) -> Any:
        return callback if isinstance(callback, _NeedsNoLoop) else tie_to_loop(callback, **keywords)

    context.loop_affine = tie_others_to_loop
