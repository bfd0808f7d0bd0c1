"""Hands Relay's events to the pipelines that make or mend spans with them.

Relay's one dispatcher needs the GIL for each event that it gives to Python, and every output waits meanwhile. So we
subscribe only once there is a use for events, and hurry the dispatcher along whenever it falls behind.
"""

import time
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from relay_compat._runtime import gil, hooks
from relay_compat._spans.values import nanoseconds
from relay_compat._threads import RLock

_LLM_CALLS = ("llm_call", "llm_call_execute", "llm_stream_call_execute")
_LOOK_SECONDS = 0.05  # between looks at how old the events are


class Subscriber:
    """Calls `take` with each event until the close: from now on, or from the program's first LLM call."""

    def __init__(self, relay: Any, take: Callable[[Any], None], *, from_first_llm_call: bool) -> None:
        self._subscribers, self._take = relay.subscribers, take
        self._name, self._lock = f"relay_compat.events.{uuid4().hex}", RLock()
        self._next_look = 0.0
        self._is_registered = self._is_closed = False
        awaited = dict.fromkeys(_LLM_CALLS if from_first_llm_call else (), self._register_and_call)
        with self._lock:
            self._unhook = hooks.wrap(hooks.Layer.ADAPTER, awaited)
        if not from_first_llm_call:
            self._register()

    def close(self) -> None:
        with self._lock:
            self._unhook()
            if self._is_registered and not self._is_closed:
                self._subscribers.deregister(self._name)
            self._is_closed = True

    def _register_and_call(self, proceed: hooks.Function, *arguments: Any, **options: Any) -> Any:
        self._register()
        return proceed(*arguments, **options)

    def _register(self) -> None:
        with self._lock:
            if not (self._is_registered or self._is_closed):
                self._subscribers.register(self._name, self._on_event)
                self._is_registered = True
            self._unhook()

    def _on_event(self, event: Any) -> None:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            gil.hurry_if_behind(nanoseconds(event.timestamp) / 1e9)
        self._take(event)
