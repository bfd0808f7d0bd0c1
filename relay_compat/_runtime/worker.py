"""A thread of our own for Relay's blocking calls, so that callers can wait with a deadline, from a loop too."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """Runs jobs in order. It is a daemon and starts at once, so it neither holds up exit nor has to start during it."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()  # a waiter that gives up must not cancel the job
        self._jobs.put((job, outcome))
        return outcome

    def retire(self, wait: float = 0) -> None:
        """Ends the thread once the jobs so far are done."""
        self._jobs.put(None)
        if wait and threading.current_thread() is not self._thread:
            self._thread.join(wait)

    def _serve(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            try:
                outcome.set_result(job())
            except BaseException as problem:  # a Rust panic is no Exception
                outcome.set_exception(problem)


async def finished(outcome: Future[Any], timeout: float | None) -> bool:
    """Waits for a job without blocking the loop, and tells whether it ended in time."""
    done, _ = await asyncio.wait([asyncio.wrap_future(outcome)], timeout=timeout)
    return bool(done)


def is_on_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
