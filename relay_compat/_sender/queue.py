"""One destination's queue, in memory and in the spool. An item stays in it until its fate is known.

The queue is a line of batches, oldest first. Any thread may add to its end, or move batches to disk. Only the export
worker removes them, so a position that it was given stays valid while its request is on the way.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from relay_compat._sender.spool import DAMAGED, EXPIRED, Entry, Spool
from relay_compat._sender.wire import Item
from relay_compat._threads import RLock

MEMORY_CAP = 64 * 2**20
_BATCH_BYTES = 10**6  # and so the size of a file in the spool
_ITEM_OVERHEAD_BYTES = 128
__all__ = ["Queue", "Request", "Rescue", "Spool", "footprint", "size_of"]
Rescue = Callable[[list[Item]], None]


@dataclass(eq=False)
class _Batch:
    serial: int  # how many items were queued before its first
    count: int
    size: int
    items: list[Item]  # empty while it is only on disk
    entry: Entry | None = None
    is_set_apart: bool = False  # it is sent by itself, to find out what the destination chokes on
    strikes: int = 0

    @property
    def memory(self) -> float:
        return footprint(self.size, self.count) if self.items else 0

    @property
    def fault(self) -> str:
        """Why its file can't be sent."""
        return EXPIRED if self.entry and self.entry.has_expired else DAMAGED


class Request(NamedTuple):
    """The items that are to be sent next, and where they are in the queue."""

    position: int
    items: list[Item]
    is_set_apart: bool


class Queue:
    """`drop` counts items that are lost, given the cause and their number. `rescue` is given those in memory."""

    def __init__(self, spool: Spool | None, drop: Callable[[str, int], None], rescue: Rescue) -> None:
        self._spool, self._drop, self.rescue = spool, drop, rescue
        self._lock = RLock()
        self._batches: deque[_Batch] = deque()
        self._is_closed = False
        self.total = 0  # items that were ever queued
        self.count = self.size = 0  # items that wait, and their bytes, wherever they are
        self.spooled = 0  # those of them that are on disk
        self.memory = 0.0

    def put(self, items: list[Item]) -> None:
        """Adds items at the end, and drops those that would pass the memory cap."""
        with self._lock:
            if self._is_closed:
                self._drop("closing ran out of time", len(items))
                self.rescue(items)
                return
            refused = []
            for item in items:
                # Into an empty queue goes an item of any size, since Relay would have sent it.
                if self.memory and self.memory + footprint(len(item.data), 1) > MEMORY_CAP:
                    refused.append(item)
                else:
                    self._append(item)
        self._drop(f"the queue was full at {MEMORY_CAP // 2**20} MiB", len(refused))
        self.rescue(refused)

    def put_spooled(self, entries: Iterable[Entry]) -> None:
        """Adds what is on disk already."""
        with self._lock:
            for entry in entries:
                self._insert(len(self._batches), _Batch(self.total, entry.count, entry.size, [], entry))
                self.total += entry.count

    def has_settled(self, number: int) -> bool:
        """Whether the fate of the first `number` items that were ever queued is known."""
        with self._lock:
            return not self._batches or self._batches[0].serial >= number

    def peek(self, position: int, most_items: int, most_bytes: int) -> Request:
        """Returns the items from the batch at `position` on, or from the first if there is none there.

        Raises OSError if the spool can't be read for now.
        """
        with self._lock:
            position = position if position < len(self._batches) else 0
            while position < len(self._batches) and not self._load(self._batches[position]):
                self._drop(self._batches[position].fault, self._batches[position].count)
                self._discard(position)
            items: list[Item] = []
            for item in islice(self._items_from(position), most_items):
                most_bytes -= len(item.data)
                if items and most_bytes < 0:
                    break
                items.append(item)
            return Request(position, items, bool(items) and self._batches[position].is_set_apart)

    def settle(self, position: int, number: int) -> None:
        """Removes `number` items, from the batch at `position` on."""
        with self._lock:
            while number and position < len(self._batches):
                batch = self._batches[position]
                if number < batch.count:
                    self._trim(position, number)
                    return
                number -= batch.count
                self._discard(position)

    def bisect(self, request: Request) -> int:
        """Sets the halves of a request apart from each other and from the rest. Returns the position after them."""
        with self._lock:
            if self._is_closed:
                return 0
            position, items = request.position, request.items
            serial, middle = self._batches[position].serial, len(items) // 2
            for half in filter(None, (items[:middle], items[middle:])):
                self._insert(position, _Batch(serial, len(half), size_of(half), half, is_set_apart=True))
                position, serial = position + 1, serial + len(half)
            self.settle(position, len(items))  # last, as in `_trim`
            return position

    def strike(self, position: int) -> int:
        """Notes that the batch failed though the destination was working. Returns how often it has."""
        with self._lock:
            if self._is_closed:
                return 0
            self._batches[position].strikes += 1
            return self._batches[position].strikes

    def spill(self) -> None:
        """Moves what is in memory to the spool, as far as that takes it."""
        with self._lock:
            if not self._spool:
                return
            for batch in [each for each in self._batches if each.items]:
                if not batch.entry:
                    batch.entry = self._spool.put(batch.items)
                    if not batch.entry:
                        return
                    self.spooled += batch.count
                self.memory -= batch.memory
                batch.items = []

    def close(self) -> int:
        """Leaves what it can in the spool, and returns the number of items that are lost."""
        with self._lock:
            self.spill()
            lost = self.count - self.spooled
            self.rescue([item for batch in self._batches if not batch.entry for item in batch.items])
            self._batches.clear()
            self._is_closed, self.count, self.size, self.memory = True, self.spooled, 0, 0
            return lost

    def _append(self, item: Item) -> None:
        size, last = len(item.data), self._batches[-1] if self._batches else None
        if last and not (last.entry or last.is_set_apart) and last.size + size <= _BATCH_BYTES:
            last.items.append(item)
            last.count += 1
            last.size += size
            self.count += 1
            self.size += size
            self.memory += footprint(size, 1)
        else:
            self._insert(len(self._batches), _Batch(self.total, 1, size, [item]))
        self.total += 1

    def _items_from(self, position: int) -> Iterator[Item]:
        """Yields items for as long as they may share a request."""
        for offset, batch in enumerate(islice(self._batches, position, None)):
            if (offset and batch.is_set_apart) or not self._load(batch):
                return
            yield from batch.items
            if batch.is_set_apart:
                return

    def _load(self, batch: _Batch) -> bool:
        """Reads a batch from disk if need be, and says whether its items are there."""
        if not batch.items and self._spool and batch.entry:
            batch.items = self._spool.read(batch.entry) or []
            self.memory += batch.memory
        return bool(batch.items)

    def _trim(self, position: int, number: int) -> None:
        """Removes the first items of a batch. Its file goes too, or they would be sent again from there."""
        batch = self._batches[position]
        if not self._load(batch):
            self._drop(batch.fault, batch.count - number)
        if rest := batch.items[number:]:
            size = batch.size - size_of(batch.items[:number])
            self._insert(
                position + 1,
                replace(batch, serial=batch.serial + number, count=len(rest), size=size, items=rest, entry=None),
            )
        self._discard(position)  # last, since a close ends as soon as it sees a count of 0

    def _insert(self, position: int, batch: _Batch) -> None:
        self._batches.insert(position, batch)
        self._tally(batch, +1)

    def _discard(self, position: int) -> None:
        batch = self._batches[position]
        del self._batches[position]
        self._tally(batch, -1)
        if self._spool and batch.entry:
            self._spool.remove(batch.entry)

    def _tally(self, batch: _Batch, sign: int) -> None:
        self.count += sign * batch.count
        self.size += sign * batch.size
        self.memory += sign * batch.memory
        self.spooled += sign * batch.count if batch.entry else 0


def size_of(items: Iterable[Item]) -> int:
    return sum(len(item.data) for item in items)


def footprint(size: int, count: int) -> float:
    """Returns the memory that items take: with Python's overhead, and an eighth for the allocator's gaps."""
    return size * 1.125 + count * _ITEM_OVERHEAD_BYTES
