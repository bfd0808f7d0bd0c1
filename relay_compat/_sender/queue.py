"""One destination's bounded queue. An item stays in it until its fate is known."""

import math
import os
import threading
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from relay_compat._deadline import Deadline
from relay_compat._plan.dialect import BATCH_VARIABLES
from relay_compat._plan.routing import Route
from relay_compat._sender.transports.base import LONGEST_TIMEOUT
from relay_compat._sender.wire import Item

# How much a destination's outbox holds, how it batches, and how long it keeps trying.


QUEUE_BYTES = 64 * 2**20
REQUEST_BYTES = 10**6  # within nginx's usual limit, and a quarter of gRPC's
_USUAL_BATCH = 512
_USUAL_DELAY_MILLIS = 5000
_BRIEF_RETRY_SECONDS = 0.5  # about what Relay 0.11 does


class Limits(NamedTuple):
    retry_seconds: float  # for how long the destination may have been failing, and data still be kept
    batch_size: int = _USUAL_BATCH
    delay: float = 0  # how long a batch that isn't full waits
    queue_size: int | None = None  # in items, beside the cap in bytes


def limits_of(route: Route) -> Limits:
    table, section = route.destination.table, route.destination.sections[-1]
    limits = Limits(math.inf if route.is_reliable else _BRIEF_RETRY_SECONDS)
    if route.signal == "metrics":  # Relay has batched them already
        return limits
    if route.signal == "events":
        return limits._replace(batch_size=1) if table.transport == "http_post" else limits
    if route.signal == "logs":
        queue, batch, delay = (getattr(section, name) for name in BATCH_VARIABLES)
    else:
        queue, batch, delay = (getattr(table, name) or _number(variable) for name, variable in BATCH_VARIABLES.items())
    queue = None if route.is_reliable else queue  # a count that suits a burst would cut an outage short
    return limits._replace(
        batch_size=min(batch or _USUAL_BATCH, queue or batch or _USUAL_BATCH),
        delay=min((delay or _USUAL_DELAY_MILLIS) / 1000, LONGEST_TIMEOUT),
        queue_size=queue,
    )


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return (text.isdecimal() and int(text)) or None


_OVERHEAD_BYTES = 128
_PATIENCE_SECONDS = 0.3


class Outbox:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # The batch that is on its way takes no room in Relay's own queues either.
        self._most_items = limits.queue_size + limits.batch_size if limits.queue_size else math.inf
        self._changed = threading.Condition()  # guards all below
        self._items: deque[Item] = deque()
        self._bytes = 0
        # Running totals: items whose fate is known, and items that won't wait for a full batch.
        self._settled = self._due = 0
        self._is_closing = self._is_closed = False

    def __len__(self) -> int:
        return len(self._items)

    def put(self, items: Sequence[Item], *, may_wait: bool) -> dict[str, int]:
        """Gives how many found no room, by cause. A lump that outnumbers the queue may wait a little for it to move."""
        patience, refused = Deadline(_PATIENCE_SECONDS if may_wait else 0), dict[str, int]()
        with self._changed:
            for item in items:
                if len(self._items) >= self._most_items:
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self._items) < self._most_items, patience.left())
                if cause := self._lack_of_room(item):
                    refused[cause] = refused.get(cause, 0) + 1
                else:
                    self._items.append(item)
                    self._bytes += _size(item)
            if self._is_closing or not self._limits.delay:
                self.hurry()
            elif self._is_ready():
                self._changed.notify_all()
        return refused

    def hurry(self, *, from_now_on: bool = False) -> int:
        """Has all that is queued sent without waiting for a full batch. Gives a mark for `wait`."""
        with self._changed:
            self._due = self._settled + len(self._items)
            self._is_closing |= from_now_on
            self._changed.notify_all()
            return self._due

    def wait(self, mark: int, timeout: float) -> bool:
        """Whether all before the mark has been dealt with in time."""
        with self._changed:
            return self._changed.wait_for(lambda: self._settled >= mark, timeout)

    def next_batch(self, most_bytes: int, timeout: float | None) -> list[Item]:
        """The oldest items, once they are due or fill a batch. Empty if that takes too long, or after closing."""
        with self._changed:
            if not self._changed.wait_for(self._is_ready, timeout):
                return []
            batch: list[Item] = []
            for item in islice(self._items, self._limits.batch_size):
                most_bytes -= len(item.data)
                if batch and most_bytes < 0:
                    break
                batch.append(item)
            return batch

    def settle(self, number: int) -> None:
        with self._changed:
            for _ in range(min(number, len(self._items))):
                self._bytes -= _size(self._items.popleft())
                self._settled += 1
            self._changed.notify_all()

    def close(self) -> int:
        """Gives up whatever is left, and says how much that was."""
        with self._changed:
            self._is_closed, left = True, len(self._items)
            self.settle(left)
            return left

    def _is_ready(self) -> bool:
        is_full = len(self._items) >= self._limits.batch_size or self._bytes >= REQUEST_BYTES
        return is_full or self._settled < self._due or self._is_closed

    def _lack_of_room(self, item: Item) -> str | None:
        if self._is_closed:
            return "closing ran out of time"
        if len(self._items) >= self._most_items:
            return f"the queue was full at max_queue_size = {self._limits.queue_size}"
        return f"the queue was full at {QUEUE_BYTES // 2**20} MiB" if self._bytes + _size(item) > QUEUE_BYTES else None


def _size(item: Item) -> int:
    """With what Python needs beside the data, and an eighth for the gaps that the allocator leaves."""
    return len(item.data) * 9 // 8 + _OVERHEAD_BYTES
