"""The thread that takes one outbox's items to their destination, retrying and splitting as OTLP specifies."""

import random
import threading
from collections.abc import Callable
from dataclasses import replace

from opentelemetry import context

from relay_compat._deadline import Deadline
from relay_compat._sender.queue import REQUEST_BYTES, Limits, Outbox
from relay_compat._sender.stats import Ledger
from relay_compat._sender.transports.base import NO_ANSWER, Transport, Undelivered
from relay_compat._sender.wire import Item

_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_WHEN_AWAITED = 0.1, 5.0, 0.5
_LONGEST_RETRY_AFTER = 300
_LONGEST_ANSWER_SECONDS = 60


class Courier:
    """`collect` puts in whatever is yet to be made; it is called each time the delay is up."""

    def __init__(
        self,
        limits: Limits,
        ledger: Ledger,
        transport: Transport,
        encode: Callable[[list[Item]], bytes],
        collect: Callable[[], None],
    ) -> None:
        self.outbox = Outbox(limits)
        self._limits, self._ledger, self._transport = limits, ledger, transport
        self._encode, self._collect = encode, collect
        self._most_bytes = REQUEST_BYTES
        self._pause = _FIRST_PAUSE
        self._retry_until: Deadline | None = None  # set by the first failure in a row
        self._last_problem: Undelivered | None = None
        self._awaited_until = Deadline(0)
        self._awaited, self._closed = threading.Event(), threading.Event()
        self._settling = threading.RLock()  # so that a batch is counted once, by this thread or by `close`
        self._thread = threading.Thread(target=self._serve, name="relay-compat-sender", daemon=True)
        self._thread.start()

    def hurry(self, deadline: Deadline, *, from_now_on: bool = False) -> int:
        """Someone waits until then, so batches leave at once and pauses are short. Gives the outbox's mark."""
        self._awaited_until = deadline
        self._awaited.set()
        return self.outbox.hurry(from_now_on=from_now_on)

    def close(self, timeout: float) -> None:
        """Counts whatever is left as lost, and waits for the thread."""
        with self._settling:
            self._closed.set()
            self._ledger.fail(self._last_problem or Undelivered("closing ran out of time"), self.outbox.close())
        self._awaited.set()
        self._transport.close()
        self._thread.join(timeout)

    def _serve(self) -> None:
        # An application that instruments its HTTP or gRPC client shouldn't get spans of our requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        delay = self._limits.delay
        next_round = Deadline(delay)
        while not self._closed.is_set():
            if batch := self.outbox.next_batch(self._most_bytes, next_round.left() if delay else None):
                self._send(batch)
            if delay and next_round.has_passed():
                self._collect()
                self.outbox.hurry()
                next_round = Deadline(delay)

    def _send(self, batch: list[Item]) -> None:
        try:
            rejected = self._transport.send(self._encode(batch))
        except Undelivered as problem:
            self._cope(problem, batch)
        except Exception as problem:  # its text may quote a header
            self._cope(Undelivered(type(problem).__name__), batch)
        else:
            self._pause, self._retry_until, self._last_problem = _FIRST_PAUSE, None, None
            is_last = len(self.outbox) <= len(batch)
            if is_last:
                self._most_bytes = REQUEST_BYTES  # what was too large may have been a passing lack of room
            with self._settling:
                if not self._closed.is_set():
                    self._ledger.deliver(len(batch), min(rejected, len(batch)), has_caught_up=is_last)
                    self.outbox.settle(len(batch))

    def _cope(self, problem: Undelivered, batch: list[Item]) -> None:
        if problem.is_too_large and len(batch) > 1:
            self._most_bytes = sum(len(item.data) for item in batch) // 2
            return
        if problem.may_retry and self._may_go_on(problem):
            self._ledger.postpone(problem, len(batch))
            self._last_problem = problem
            self._wait_to_retry(problem)
            return
        if problem.is_too_large:
            problem = replace(problem, hint="each was too large for the destination even by itself")
        self._last_problem = None
        with self._settling:
            if not self._closed.is_set():
                self._ledger.fail(problem, len(batch))
                self.outbox.settle(len(batch))

    def _may_go_on(self, problem: Undelivered) -> bool:
        self._retry_until = self._retry_until or Deadline(self._limits.retry_seconds)
        # An unanswered request may have arrived, so it is repeated only by one who would wait that long anyway.
        cost = max(problem.retry_after, self._transport.timeout if problem.cause == NO_ANSWER else 0)
        return self._retry_until.left() > cost and not self._closed.is_set()

    def _wait_to_retry(self, problem: Undelivered) -> None:
        if problem.cause == NO_ANSWER and self._transport.timeout < _LONGEST_ANSWER_SECONDS:
            self._transport.timeout *= 2  # or a destination that is only slow would get the same batch for ever
        self._closed.wait(min(problem.retry_after, _LONGEST_RETRY_AFTER))
        self._awaited.clear()
        pause = self._pause if self._awaited_until.has_passed() else min(self._pause, _PAUSE_WHEN_AWAITED)
        if not self._closed.is_set():
            self._awaited.wait(random.uniform(pause / 2, pause))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
