"""Runs Relay's blocking calls on a thread of ours, and waits for them from a thread, a greenlet or a loop."""

import asyncio
from _queue import SimpleQueue
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from relay_compat._threads import Bell, Thread, are_green, stay_unlisted, wait_until

T = TypeVar("T")


class Worker:
    """Runs jobs in order. It is a daemon and starts at once, so it neither holds up exit nor has to start during it."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = Thread(self._serve, name)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()  # a waiter that gives up must not cancel the job
        self._jobs.put((job, outcome))
        return outcome

    def retire(self, wait: float = 0) -> None:
        """Ends the thread once the jobs so far are done."""
        self._jobs.put(None)
        if wait and _worker.get(None) is not self:
            self._thread.join(wait)

    def _serve(self) -> None:
        _worker.set(self)
        for job, outcome in iter(self._jobs.get, None):
            try:
                outcome.set_result(job())
            except BaseException as problem:  # a Rust panic is no Exception
                outcome.set_exception(problem)
            stay_unlisted()


_worker: ContextVar[Worker] = ContextVar("relay_compat_worker")


def is_on_a_worker() -> bool:
    return _worker.get(None) is not None


def wait_for(outcome: Future[Any], timeout: float) -> bool:
    """Waits for a job, and tells whether it ended in time. Other greenlets go on, since the job may need them."""
    return wait_until(outcome.done, timeout) if are_green() else block_for(outcome, timeout)


def block_for(outcome: Future[Any], timeout: float) -> bool:
    """The same as `wait_for`, but no other greenlet runs meanwhile."""
    done = Bell()
    outcome.add_done_callback(lambda _: done.ring())
    done.wait(timeout)
    return outcome.done()


async def finished(outcome: Future[Any], timeout: float | None) -> bool:
    """Waits for a job without blocking the loop, and tells whether it ended in time."""
    done, _ = await asyncio.wait([asyncio.wrap_future(outcome)], timeout=timeout)
    return bool(done)


def is_on_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
