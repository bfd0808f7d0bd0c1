"""The export worker: a thread that takes one queue's items to their destination.

It has one request on the way at a time, as Relay has, so the order is kept. It retries and splits as OTLP specifies.
"""

import math
import random
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from relay_compat._deadline import Deadline
from relay_compat._sender import span_events
from relay_compat._sender.carrier import Carrier, Outcome
from relay_compat._sender.queue import Queue, Request, size_of
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.transports.base import NO_ANSWER, Undelivered
from relay_compat._sender.wire import Item
from relay_compat._threads import Bell, RLock, Thread, block_sigpipe

REQUEST_BYTES = 10**6  # within nginx's usual limit, and a quarter of gRPC's
_MOST_REQUEST_BYTES = 16 * REQUEST_BYTES  # within the Collector's limit over HTTP
_USUAL_BATCH = 512
_BEHIND_SECONDS = 0.5  # a backlog that takes longer than this to send calls for larger requests
_SLOW_ANSWER_SECONDS = 2  # larger requests would gain little, and risk a timeout
_GENTLE_BYTES, _GENTLE_ANSWER_SECONDS = REQUEST_BYTES // 8, 0.25
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_WHEN_AWAITED = 0.1, 5.0, 0.25
_SPILL_SECONDS = 1
_LONGEST_RETRY_AFTER = 300
_LONGEST_ANSWER_SECONDS = 60
_MOST_STRIKES = 5
_TOO_LARGE_HINT = "each was too large for the destination even by itself"
_CHOKES_HINT = "the destination took all else, but never this; it may be too large for a proxy on the way"


class Limits(NamedTuple):
    """How a worker batches, and how long it keeps trying."""

    delay: float  # the seconds between rounds, in each of which all that is queued leaves; 0 sends at once
    batch_size: int | None = None  # items in a request, if the user has set that
    retry_seconds: float = math.inf  # for how long the destination may have been failing, and data still be kept
    gentle_seconds: float = 0  # at first, in which requests start small and stay quick


class ExportWorker:
    """`collect` puts into the queue whatever is yet to be made or found. It is called before each round."""

    def __init__(
        self, queue: Queue, carrier: Carrier, stats: DeliveryStats, limits: Limits, collect: Callable[[], None]
    ) -> None:
        self.queue = queue
        self._failing_since: float | None = None  # as `time.monotonic` counts
        self.failed_at = 0.0  # the latest time
        self.has_collected = False
        self._carrier, self._stats, self._limits, self._collect = carrier, stats, limits, collect
        self._size = _RequestSize(limits.batch_size, limits.gentle_seconds)
        self._due = 0  # this many of the items ever queued don't wait for the next round
        self._position = 0  # of the batch to try next; those before it have just failed
        self._failures = 0  # in a row
        self._last_problem: Undelivered | None = None
        self._awaited_until = Deadline(0)
        self._is_closing = self._is_stopped = self._is_closed = False
        self._settling = RLock()  # so that a request is counted once, by this thread or by `close`
        self._bell = Bell()
        self.thread = Thread(self._serve, "relay-compat-sender")

    def notify(self) -> None:
        """Tells the worker that the queue has grown."""
        if self._is_ready():
            self._bell.ring()

    def hurry(self, deadline: Deadline, *, from_now_on: bool = False) -> int:
        """Sends what is queued at once, with short pauses until the deadline. Returns a mark for `has_settled`."""
        self._awaited_until, self._due = max(self._awaited_until, deadline, key=Deadline.left), self.queue.total
        self._is_closing |= from_now_on
        self._bell.ring()
        return self._due

    def failing_for(self) -> float:
        """Returns the seconds since the first of the failures in a row, or 0."""
        since = self._failing_since
        return time.monotonic() - since if since else 0

    def stop(self) -> None:
        """Ends the thread once the request that is on its way has been answered."""
        self._is_stopped = True
        self._bell.ring()

    def close(self) -> None:
        """Spools what is left, or else counts it as lost."""
        with self._settling:
            self._is_closed = True
            self._stats.fail(self._last_problem or Undelivered("closing ran out of time"), self.queue.close())
        self.stop()
        self._carrier.close()

    def _serve(self) -> None:
        block_sigpipe()
        next_round = Deadline(0)
        while not self._is_stopped:
            if next_round.has_passed():
                self._collect()
                self.has_collected, self._due = True, self.queue.total
                next_round = Deadline(self._limits.delay or math.inf)
            if not self._is_ready():
                self._bell.wait(next_round.left())
                continue
            try:
                self._send_next()
            except OSError:  # from reading the spool, as when the process is out of descriptors
                self._bell.wait(_PAUSE_WHEN_AWAITED)

    def _is_ready(self) -> bool:
        if not self.queue.count:
            return False
        is_full = self.queue.count >= self._size.items or self.queue.size >= REQUEST_BYTES
        is_due = self._is_closing or not self.queue.has_settled(self._due)
        return is_full or is_due or not self._limits.delay

    def _send_next(self) -> None:
        _suppress_instrumentation()
        self._carrier.prepare_for(self.queue.count, self.queue.size)
        request = self.queue.peek(self._position, self._carrier.most_items(self._size.items), self._size.bytes)
        started = time.monotonic()
        for items, outcome in self._carrier.send(request.items):
            part = request._replace(items=items)
            if len(items) == 1 and self._carrier.carries_spans:
                outcome = self._shorten_until_taken(items[0], outcome)
            if isinstance(outcome, Undelivered):
                self._cope(outcome, part)
                return
            self._succeed(part, rejected=min(outcome, len(items)))
        self._size.follow(self.queue, len(request.items), time.monotonic() - started)

    def _shorten_until_taken(self, span: Item, outcome: Outcome) -> Outcome:
        """Sends a span that is too large again with ever fewer events, as Relay alone would have sent it."""
        dropped = 0
        while isinstance(outcome, Undelivered) and _may_be_too_large(outcome, len(span.data)):
            span, gone = span_events.halved(span)
            if not gone:
                break
            dropped += gone
            [(_, outcome)] = self._carrier.send([span])
        if not isinstance(outcome, Undelivered):
            self._stats.drop_span_events("their span was too large for the destination", dropped)
        return outcome

    def _succeed(self, request: Request, rejected: int) -> None:
        self._position = self._failures = 0
        self._failing_since = self._last_problem = None
        with self._settling:
            if not self._is_closed:
                number = len(request.items)
                self._stats.deliver(number, rejected, has_caught_up=self.queue.count <= number)
                self.queue.settle(request.position, number)

    def _cope(self, problem: Undelivered, request: Request) -> None:
        if self._is_closed:  # the close has cut the request off
            return
        size = size_of(request.items)
        if len(request.items) > 1 and _may_be_too_large(problem, size):
            self._size.stay_below(size)
            return
        self.failed_at = time.monotonic()
        self._failing_since = self._failing_since or self.failed_at
        self._failures += 1
        if problem.is_too_large:
            self._give_up(replace(problem, hint=_TOO_LARGE_HINT), request)
        elif not (problem.may_retry and self._may_go_on(problem)):
            self._give_up(problem, request)
        elif self._has_struck_out(problem, request):
            self._give_up(replace(problem, hint=_CHOKES_HINT), request)
        else:
            self._postpone(problem, request)

    def _give_up(self, problem: Undelivered, request: Request) -> None:
        self._last_problem = None
        with self._settling:
            if not self._is_closed:
                self._stats.fail(problem, len(request.items))
                self.queue.rescue(request.items)
                # A final answer says nothing of the data that comes later, and an uncertain one may mean success.
                if not problem.may_retry and (self.queue.count <= len(request.items) or not problem.is_certain):
                    self._failing_since, self._failures = None, 0
                self.queue.settle(request.position, len(request.items))

    def _may_go_on(self, problem: Undelivered) -> bool:
        # An unanswered request may have arrived, so it is repeated only by one who would wait that long anyway.
        cost = max(problem.retry_after, self._carrier.timeout if problem.cause == NO_ANSWER else 0)
        return self.failing_for() + cost < self._limits.retry_seconds

    def _has_struck_out(self, problem: Undelivered, request: Request) -> bool:
        """Whether one item has now failed by itself too often, each time right after a request that succeeded."""
        is_strike = problem.may_be_the_request and request.is_set_apart and len(request.items) == self._failures == 1
        return is_strike and self.queue.strike(request.position) >= _MOST_STRIKES

    def _postpone(self, problem: Undelivered, request: Request) -> None:
        self._last_problem = problem
        if not request.is_set_apart or self._failures > 2:
            self._stats.postpone(problem, len(request.items))
        if problem.cause == NO_ANSWER and self._carrier.timeout < _LONGEST_ANSWER_SECONDS:
            self._carrier.timeout *= 2  # or a destination that is only slow would get the same batch for ever
        if problem.may_be_the_request:
            self._pass_over(request)
        self._pause(problem.retry_after)

    def _pass_over(self, request: Request) -> None:
        """Lets what follows go first, in case the destination chokes on this request alone."""
        self._size.stay_below(max(size_of(request.items), 2 * REQUEST_BYTES))
        if request.is_set_apart and len(request.items) == 1:
            self._position = request.position + 1
        elif request.is_set_apart or self._failures > 1:
            self._position = self.queue.bisect(request)

    def _pause(self, retry_after: float) -> None:
        """Waits before the next attempt. Meanwhile, what is queued goes to disk."""
        asked_for = min(retry_after, _LONGEST_RETRY_AFTER)
        usual = min(_FIRST_PAUSE * 2 ** min(self._failures - 1, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)
        end, end_if_awaited = Deadline(asked_for + usual), Deadline(asked_for + min(usual, _PAUSE_WHEN_AWAITED))
        next_spill = Deadline(0)
        while not self._is_stopped and (left := (end if self._awaited_until.has_passed() else end_if_awaited).left()):
            if next_spill.has_passed():
                self._collect()
                self.queue.spill()
                next_spill = Deadline(_SPILL_SECONDS)
            self._bell.wait(min(left, next_spill.left()))


def _may_be_too_large(problem: Undelivered, size: int) -> bool:
    return problem.is_too_large or (size > REQUEST_BYTES and not problem.may_retry)


def _suppress_instrumentation() -> None:
    """Keeps an application that instruments its HTTP or gRPC client from getting spans of this thread's requests."""
    context = sys.modules.get("opentelemetry.context")
    key = getattr(context, "_SUPPRESS_INSTRUMENTATION_KEY", None)
    if context and key and not context.get_value(key):
        context.attach(context.set_value(key, True))


class _RequestSize:
    """How much one request may hold. It grows while the worker is behind, which makes up for a distant collector."""

    def __init__(self, batch_size: int | None, gentle_seconds: float) -> None:
        self._batch_size, self._gentle_until = batch_size, Deadline(gentle_seconds)
        self.bytes, self._ceiling = _GENTLE_BYTES if gentle_seconds else REQUEST_BYTES, _MOST_REQUEST_BYTES

    @property
    def items(self) -> int:
        return self._batch_size or _USUAL_BATCH * max(self.bytes // REQUEST_BYTES, 1)

    def follow(self, queue: Queue, sent: int, seconds: float) -> None:
        """Adapts to what is left after `sent` items took so long."""
        slow = _SLOW_ANSWER_SECONDS if self._gentle_until.has_passed() else _GENTLE_ANSWER_SECONDS
        if not queue.count:  # what was too large may have been a passing lack of room
            self.bytes, self._ceiling = REQUEST_BYTES, _MOST_REQUEST_BYTES
        elif seconds * queue.count > _BEHIND_SECONDS * sent and seconds < slow:
            self.bytes = min(self.bytes * 2, self._ceiling)

    def stay_below(self, size: int) -> None:
        self._ceiling = min(self._ceiling, size // 2)
        self.bytes = min(self.bytes, self._ceiling)
