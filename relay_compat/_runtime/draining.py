"""Waits, within a deadline, until Relay has handed every queued event to its subscribers."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from functools import cache

from relay_compat._deadline import Deadline
from relay_compat._runtime import exits, relay_threads
from relay_compat._runtime.calls import calls
from relay_compat._runtime.threads import Worker, finished, is_on_a_loop, wait_for
from relay_compat._threads import wait_until

DEFAULT_TIMEOUT = 10.0
_SHORT_TIMEOUT = 1.0
_GLANCE = 0.05
_STILL_QUEUED = "events are still queued"
_BUSY = f"{_STILL_QUEUED}: a subscriber, a sanitizer or a managed call hasn't returned"
_BLOCKED = f"{_STILL_QUEUED}: Relay may be waiting for the event loop that this call blocks; await the async form"

abandoned = threading.Event()  # exit has run out of time, so subscribers are to skip what is left
_unfinished: set[futures.Future[None]] = set()
_idle: list[Worker] = []  # never a busy one: a sanitizer that flushes must not queue behind a flush that waits for it


def wait(timeout: float) -> str | None:
    """Why events are still queued, if any are."""
    blocks_needed_loop = _may_block_relay()
    drained = _start()
    if wait_for(drained, Deadline(min(timeout, _SHORT_TIMEOUT) if blocks_needed_loop else timeout).left()):
        return drained.result()
    return _BLOCKED if blocks_needed_loop else _BUSY


async def wait_async(timeout: float) -> str | None:
    drained = _start()
    return drained.result() if await finished(drained, timeout) else _BUSY


def worth_blocking(timeout: float) -> float:
    """How long this thread should wait for a job that needs the queue drained: not at all, if it is what stops that."""
    if not _may_block_relay():
        return timeout
    deadline = Deadline(timeout)
    while wait(deadline.left()):
        if deadline.has_passed() or relay_threads.go_idle(min(deadline.left(), _GLANCE)):  # not merely busy
            return 0
    return round(deadline.left(), 2)


@cache
def at_exit() -> None:
    """The interpreter crashes if, at its end, Relay is still calling back, or a wait of ours comes out of Relay."""
    exits.at_exit(_finish)


def _finish() -> None:
    if wait(DEFAULT_TIMEOUT):
        logging.getLogger("relay_compat").warning("at exit, %s; subscribers won't get them", _STILL_QUEUED)
        abandoned.set()
    wait_until(lambda: not _unfinished, _SHORT_TIMEOUT)


def _start() -> futures.Future[None]:
    flush = calls().relay.subscribers.flush
    # Relay knows a flush from inside a subscriber by its thread, and one from inside a sanitizer by its context.
    worker = None if relay_threads.is_dispatcher() and not is_on_a_loop() else _free_worker()
    if worker is None:
        done: futures.Future[None] = futures.Future()
        done.set_result(flush())
        return done
    context = copy_context()
    outcome = worker.submit(lambda: _flush_and_rest(worker, lambda: context.run(flush)))
    _unfinished.add(outcome)
    outcome.add_done_callback(_unfinished.discard)
    at_exit()
    return outcome


def _free_worker() -> Worker | None:
    with suppress(IndexError):
        return _idle.pop()
    try:
        return Worker("relay-compat-flush")
    except RuntimeError:
        return None  # early patches of Python 3.12 start no thread during exit


def _flush_and_rest(worker: Worker, flush: Callable[[], None]) -> None:
    try:
        flush()
    finally:
        if _idle:
            worker.retire()
        else:
            _idle.append(worker)


def _may_block_relay() -> bool:
    return calls().uses_callers_loop and is_on_a_loop()


def _forget_parents() -> None:
    _idle.clear()
    _unfinished.clear()
    at_exit.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents)
