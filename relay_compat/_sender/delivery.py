"""Delivery to one destination: when its data goes to the spool, when that is sent, and how long a close waits.

One worker sends what this process makes. Where there is a spool, a second one sends the backlog that ended processes
have left in it, so that neither waits for the other.
"""

import math
import os
import time
from collections.abc import Callable

from relay_compat import _diversion
from relay_compat._deadline import Deadline
from relay_compat._document.destinations import Destination
from relay_compat._document.models import SdkExporter
from relay_compat._findings import Finding
from relay_compat._plan.dialect import BATCH_VARIABLES
from relay_compat._plan.paths import make_absolute
from relay_compat._plan.routing import Route
from relay_compat._sender import queue
from relay_compat._sender.carrier import Carrier
from relay_compat._sender.queue import Queue, Rescue, Spool, footprint, size_of
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.wire import Item
from relay_compat._sender.worker import ExportWorker, Limits
from relay_compat._threads import wait_until

_USUAL_DELAY_MILLIS = 500
_BRIEF_RETRY_SECONDS = 0.5  # without `reliable`; about what Relay 0.11 does
_ADOPT_SECONDS = 30  # between looks for a backlog
# In a burst, Relay is kept waiting for this long in all, before we turn to the spool and before we drop.
_PATIENCE_TO_SPOOL, _PATIENCE_TO_DROP = 1.0, 5.0
_FAILING_CLOSE_SECONDS = 1.7  # leaves the rest of a close some of its two seconds
_BACKLOG_SECONDS = 1.0  # from the start, so that a backlog is sent even if every run is short
# A backlog's request that a close cuts off may be sent twice. So a short job's are small, and the last gets some time.
_SHORT_JOB_SECONDS, _BACKLOG_ANSWER_SECONDS = 5, 1.7


class Delivery:
    """`collect` adds whatever is yet to be made. Raises OSError or ValueError if the destination can't be opened."""

    def __init__(
        self,
        route: Route,
        stats: DeliveryStats,
        spool: Spool | None,
        collect: Callable[[], None],
        rescue: Rescue,
    ) -> None:
        self.stats, self._spool = stats, spool
        self._backlog_until = Deadline(_BACKLOG_SECONDS)
        self._full_since: float | None = None  # when the queue first had no room, since it was last empty
        self._closing_since: float | None = None
        self._closing_by = Deadline(math.inf)
        destination, limits = _as_opened(route.destination), limits_of(route)
        self._queue, self._backlog = Queue(spool, stats.drop, rescue), Queue(spool, stats.drop, rescue)
        self._worker = ExportWorker(self._queue, Carrier(route, destination), stats, limits, collect)
        self._replayer: ExportWorker | None = None
        if spool:
            replaying = limits._replace(delay=_ADOPT_SECONDS, gentle_seconds=_SHORT_JOB_SECONDS)
            self._replayer = ExportWorker(
                self._backlog,
                Carrier(route, destination),
                stats,
                replaying,
                lambda: self._backlog.put_spooled(spool.adopt()),
            )
        self._workers = [worker for worker in (self._worker, self._replayer) if worker]

    @property
    def queued(self) -> int:
        """The number of items that wait in memory only."""
        return sum(each.count - each.spooled for each in (self._queue, self._backlog))

    @property
    def spooled(self) -> int:
        return self._queue.spooled + self._backlog.spooled

    def findings(self) -> list[Finding]:
        return [*self.stats.findings(), *([self.stats.spooled_finding(spooled)] if (spooled := self.spooled) else ())]

    def add(self, items: list[Item], *, may_wait: bool) -> None:
        """Queues items. If the queue is full, a caller that `may_wait` gives a working destination time to drain it."""
        needed = footprint(size_of(items), len(items))
        if not self._queue.count:
            self._full_since = None
        # Half is the spool's mark, which leaves room within the cap for the requests that are coming in and going out.
        if self._spool and not self._wait_for_room(needed, queue.MEMORY_CAP / 2, _PATIENCE_TO_SPOOL * may_wait):
            self._queue.spill()
        self._wait_for_room(needed, queue.MEMORY_CAP, _PATIENCE_TO_DROP * may_wait)
        self._queue.put(items)
        self._worker.notify()

    def hurry(self, deadline: Deadline) -> Callable[[], bool]:
        """Sends what is queued at once. Returns a test of whether this process's share of it has been dealt with."""
        if self._replayer:
            self._replayer.hurry(deadline)
        mark = self._worker.hurry(deadline)
        return lambda: self._queue.has_settled(mark)

    def is_away(self, seconds: float, tried_since: float) -> bool:
        """Whether the destination has been failing for so long, has just failed again, and the spool has its data."""
        return self._worker.failed_at > tried_since and self._worker.failing_for() >= seconds and self.spill()

    def is_replaying(self) -> bool:
        """Whether a backlog is being sent, with success so far."""
        replayer = self._replayer
        return bool(replayer and (self._backlog.count or not replayer.has_collected) and not replayer.failing_for())

    def await_or_spool(self, is_settled: Callable[[], bool], deadline: Deadline) -> None:
        """Waits until the deadline at most, and not at all for a failing destination whose data the spool takes."""
        wait_until(lambda: is_settled() or (self._worker.failing_for() and self.spill()), deadline.left())
        self.spill()

    def spill(self) -> bool:
        """Moves all that is queued to the spool, and says whether that took it all."""
        self._queue.spill()
        self._backlog.spill()
        return not self.queued

    def begin_closing(self, deadline: Deadline) -> None:
        """From now on nothing waits for a full batch."""
        self._closing_since, self._closing_by = self._closing_since or time.monotonic(), deadline
        self.stats.is_quiet = True  # the final report follows
        self._worker.hurry(deadline, from_now_on=True)
        if self._replayer and self._backlog_until.has_passed():
            self._replayer.stop()

    def may_close(self) -> bool:
        """Whether there is nothing left that a close should wait for."""
        closing_for = time.monotonic() - (self._closing_since or 0)
        if self._queue.count:
            has_failed_enough = min(closing_for, self._worker.failing_for()) >= _FAILING_CLOSE_SECONDS
            return has_failed_enough and self.spill()
        if not (self._replayer and self.is_replaying()):
            return True
        if not self._backlog_until.has_passed():
            return False
        self._replayer.stop()
        return self._replayer.thread.has_ended() or closing_for >= _BACKLOG_ANSWER_SECONDS

    def close(self) -> None:
        """Spools what is left, or else counts it as lost."""
        for worker in self._workers:
            worker.close()
        if self._spool:
            self._spool.close()

    def join(self, deadline: Deadline) -> None:
        for worker in self._workers:
            worker.thread.join(deadline.left())

    def _wait_for_room(self, needed: float, cap: float, patience: float) -> bool:
        def has_room() -> bool:
            return not self._queue.memory or self._queue.memory + needed <= cap

        if has_room():
            return True
        self._full_since = self._full_since or time.monotonic()
        wait_until(
            lambda: has_room() or self._worker.failing_for() or self._closing_by.has_passed(),
            self._full_since + patience - time.monotonic(),
        )
        return has_room()


def limits_of(route: Route) -> Limits:
    retry_seconds = math.inf if route.is_reliable else _BRIEF_RETRY_SECONDS
    if route.signal not in ("traces", "logs"):  # Relay has batched metrics already, and doesn't batch the others
        return Limits(0, None, retry_seconds)
    delay = batch_setting(route, "scheduled_delay_millis") or _USUAL_DELAY_MILLIS
    return Limits(delay / 1000, batch_setting(route, "max_export_batch_size"), retry_seconds)


def batch_setting(route: Route, name: str) -> int | None:
    """Returns what the document asks for, or else for spans the OTEL_BSP_* variable."""
    if route.signal == "logs":
        section = route.destination.sections[-1]
        return getattr(section, name) if name in section.model_fields_set else None
    if route.signal != "traces":
        return None
    text = os.environ.get(BATCH_VARIABLES[name], "")
    return getattr(route.destination.table, name) or (int(text) if text.isdecimal() else None) or None


def _as_opened(destination: Destination) -> Destination:
    if isinstance(destination.table, SdkExporter):
        return destination
    table = destination.table.model_copy(deep=True)
    make_absolute(table.tables())
    _diversion.divert(destination.kind, table)
    return destination._replace(table=table)
