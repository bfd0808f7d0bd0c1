"""Our redaction on 0.7, which hands a Python sanitizer to the event loop that made the event.

A policy must work whatever that loop does, as Relay's own does: the loop may have ended, or be blocked in `close`. So
the function by which Relay ties a callback to the loop is made to pass ours over, and they run on Relay's thread.
"""

from functools import partial
from importlib import import_module
from typing import Any

from relay_compat._redaction import sanitizers
from relay_compat._runtime.calls import Callback

_context: Any = import_module("nemo_relay._event_sanitizer_context")
_tie_to_loop = _context.loop_affine


class _NeedsNoLoop(partial[Any]):
    pass


class Sanitizers(sanitizers.Sanitizers):
    @staticmethod
    def fit(kind: str, sanitizer: Callback) -> Callback:
        _context.loop_affine = _tie_others_to_loop
        return _NeedsNoLoop(sanitizer)


def _tie_others_to_loop(callback: Callback, **keywords: Any) -> Any:
    return callback if isinstance(callback, _NeedsNoLoop) else _tie_to_loop(callback, **keywords)
