"""One supplied endpoint: what makes its spans, and the outbox that they go to."""

import ctypes
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import uuid4

from adapters_v06.gen_ai import GenAi
from adapters_v06.supplied.hop import Hop
from adapters_v06.supplied.marks import MarkSpans
from adapters_v06.supplied.outbox import Outbox
from adapters_v06.supplied.transports import Transport
from relay_compat._document.hub import Endpoint
from relay_compat._registry import bind

relay = bind("adapters_v06")
_LUMP = 256


class Exporter:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint = endpoint
        self._names: list[str] = []
        self._waiting: deque[Any] = deque()
        self._projecting = threading.Lock()
        self.outbox = Outbox(endpoint, transport, self.catch_up)
        self.hop: Hop | None = None

    def subscribe(self) -> None:
        if self._endpoint.type == "gen_ai":
            self._project_with(GenAi(self.outbox).take)
            return
        marks = MarkSpans(self._endpoint, self.outbox) if self._endpoint.mark_projection == "tool" else None
        self.hop = Hop(self._endpoint, self.outbox, marks.keep_native if marks else None)
        self.hop.subscriber.register(self._new_name())
        if marks:
            self._project_with(marks.take)

    def unsubscribe(self) -> None:
        self.outbox.losses.is_quiet = True  # the final report follows
        while self._names:
            relay.subscribers.deregister(self._names.pop())

    def close(self, time_left: Callable[[], float]) -> None:
        self.outbox.close(time_left())
        if self.hop:
            self.hop.close(time_left())
            self.hop = None

    def catch_up(self) -> None:
        """Projects the events that are waiting."""
        with self._projecting:
            for _ in range(len(self._waiting)):
                try:
                    self._projection(self._waiting.popleft())
                except Exception as problem:  # its text may quote the event
                    self.outbox.drop(f"an event could not be projected ({type(problem).__name__})")

    def _project_with(self, projection: Callable[[Any], None]) -> None:
        """In lumps, since Relay lets go of the GIL after each event, and each hand-over wakes the application."""
        self._projection, lump = projection, min(_LUMP, self.outbox.batch_size)

        def take(event: Any) -> None:
            _keep_thread_state()
            self._waiting.append(event)
            if len(self._waiting) >= lump:
                self.catch_up()

        relay.subscribers.register(self._new_name(), take)

    def _new_name(self) -> str:
        self._names.append(f"relay_compat.supplied.{uuid4().hex}")
        return self._names[-1]


@cache
def _keep_thread_state() -> None:
    """Relay's one dispatcher thread would make and free a Python thread state for each event, doubling our cost."""
    ctypes.pythonapi.PyGILState_Ensure()
