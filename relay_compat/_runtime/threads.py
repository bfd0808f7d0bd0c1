"""Relay's native threads as Linux shows them, and a thread of our own for Relay's blocking calls."""

import asyncio
import sys
import threading
import time
from _queue import SimpleQueue
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from relay_compat._deadline import Deadline
from relay_compat._threads import Bell, Thread, are_green, unlisted, wait_until

RUNTIME = b"tokio-r"  # runs every awaitable of Relay's, but other Rust extensions' threads have this name too
DISPATCHER = b"nemo-relay-subs"  # calls subscribers


def exist(name: bytes) -> bool:
    return any(own.startswith(name) for own, _ in _names_and_states())


def is_dispatcher() -> bool:
    """Whether this thread is the one that calls subscribers."""
    try:
        return Path("/proc/thread-self/comm").read_bytes().startswith(DISPATCHER)
    except OSError:
        return False


def is_dispatching() -> bool:
    """Whether the dispatcher is at work, or waiting for a processor."""
    return any(state == b"R" and name.startswith(DISPATCHER) for name, state in _names_and_states())


def relay_goes_idle(timeout: float) -> bool:
    """A thread that is waiting for the GIL looks idle, but not twice in a row, since looking lets go of the GIL."""
    deadline, quiet_looks = Deadline(timeout), 0
    while quiet_looks < 2 and not deadline.has_passed():
        if _are_running() or _a_thread_is_calling_back():
            quiet_looks = 0
            time.sleep(0.001)
        else:
            quiet_looks += 1
    return quiet_looks == 2


def _a_thread_is_calling_back() -> bool:
    """A native thread has a Python frame only while it calls back."""
    python_threads = {thread.ident for thread in threading.enumerate() if not thread.name.startswith("Dummy")}
    others = {ident for ident, frame in sys._current_frames().items() if frame.f_globals is not globals()}
    return bool(others - python_threads - unlisted)


def _are_running() -> bool:
    return any(state == b"R" and name.startswith((RUNTIME, DISPATCHER)) for name, state in _names_and_states())


def _names_and_states() -> Iterator[tuple[bytes, bytes]]:
    for status in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):  # the thread has ended
            name, _, rest = status.read_bytes().partition(b"(")[2].rpartition(b") ")
            yield name, rest[:1]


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
