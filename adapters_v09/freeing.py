"""Frees Relay's OTLP subscribers where that can't hang the process.

From 0.9, freeing one waits for every queued event and managed call, and keeps the GIL meanwhile. If any of those needs
Python, nothing ever moves again. Relay skips that wait only inside a subscriber, so the next event does the freeing.
"""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_NAME = "relay_compat.freeing"
_held: dict[int, Any] = {}
_closed: list[int] = []
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_held))  # nor is the interpreter's end such a place


def hold(relay: Any, subscriber: Any) -> Callable[[], None]:
    key = id(subscriber)
    _held[key] = subscriber

    def free(event: object) -> None:
        relay.subscribers.deregister(_NAME)
        while _closed:
            del _held[_closed.pop()]

    def let_go() -> None:
        _closed.append(key)
        with suppress(RuntimeError):  # it is waiting for an event already
            relay.subscribers.register(_NAME, free)

    return let_go
