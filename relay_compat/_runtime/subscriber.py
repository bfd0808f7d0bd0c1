"""Hands Relay's events to a pipeline that makes or mends spans with them.

Relay's one dispatcher needs the GIL for each event that it gives to Python, and every output waits meanwhile. So we
subscribe only once there is a use for events, do no more there than queue them, and hurry it if it falls behind.
"""

from contextlib import suppress
from typing import Any
from uuid import uuid4

from relay_compat._runtime import gil, hooks
from relay_compat._sender.pipeline import Pipeline
from relay_compat._spans.values import nanoseconds
from relay_compat._threads import Bell, RLock, Thread

_LLM_CALLS = ("llm_call", "llm_call_execute", "llm_stream_call_execute")
_READING_SECONDS = 0.1  # between the batches of events


class Subscriber:
    """Subscribes at once, or at the program's first LLM call if the pipeline wants no other events."""

    def __init__(self, relay: Any, pipeline: Pipeline) -> None:
        self._subscribers, self._pipeline = relay.subscribers, pipeline
        self._name, self._lock, self._bell = f"relay_compat.events.{uuid4().hex}", RLock(), Bell()
        self._is_registered = self._is_unsubscribed = self._is_closed = False
        awaited = dict.fromkeys(() if pipeline.wants_every_event else _LLM_CALLS, self._register_and_call)
        with self._lock:
            self._unhook = hooks.wrap(hooks.Layer.ADAPTER, awaited)
        if not awaited:
            self._register()

    def unsubscribe(self) -> None:
        """The events that Relay has queued so far still come, and are read until the close."""
        with self._lock:
            self._unhook()
            if self._is_registered and not self._is_unsubscribed:
                self._subscribers.deregister(self._name)
            self._is_unsubscribed = True

    def close(self) -> None:
        self._is_closed = True
        self._bell.ring()

    def _register_and_call(self, proceed: hooks.Function, *arguments: Any, **options: Any) -> Any:
        self._register()
        return proceed(*arguments, **options)

    def _register(self) -> None:
        with self._lock:
            if not (self._is_registered or self._is_unsubscribed):
                self._subscribers.register(self._name, self._pipeline.events.append)
                self._is_registered = True
                with suppress(RuntimeError):  # early patches of Python 3.12 start no thread during exit
                    Thread(self._read, "relay-compat-events")
            self._unhook()

    def _read(self) -> None:
        seen = None
        while not self._is_closed:
            self._pipeline.catch_up()
            if (latest := self._pipeline.latest_event) is not seen:
                gil.hurry_if_behind(nanoseconds(latest.timestamp) / 1e9)
                seen = latest
            self._bell.wait(_READING_SECONDS)
