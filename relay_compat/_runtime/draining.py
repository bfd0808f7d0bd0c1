"""Waits, within a deadline, until Relay has handed every queued event to its subscribers."""

import asyncio
import logging
import threading
import time
from concurrent import futures
from contextvars import copy_context
from functools import cache

from relay_compat._runtime import exits
from relay_compat._runtime.calls import calls
from relay_compat._runtime.worker import Worker, finished

DEFAULT_TIMEOUT = 10.0
_SHORT_TIMEOUT = 1.0
_STILL_QUEUED = "events are still queued"
_BUSY = f"{_STILL_QUEUED}: a subscriber, a sanitizer or a managed call hasn't returned"
_BLOCKED = f"{_STILL_QUEUED}: Relay may be waiting for the event loop that this call blocks; await the async form"

abandoned = threading.Event()  # exit has run out of time, so subscribers are to skip what is left
_unfinished: set[futures.Future[None]] = set()


def wait(timeout: float) -> str | None:
    """Why events are still queued, if any are."""
    blocks_needed_loop = _may_block_relay()
    drained = _start()
    if futures.wait([drained], min(timeout, _SHORT_TIMEOUT if blocks_needed_loop else threading.TIMEOUT_MAX)).done:
        return drained.result()
    return _BLOCKED if blocks_needed_loop else _BUSY


async def wait_async(timeout: float) -> str | None:
    drained = _start()
    return drained.result() if await finished(drained, timeout) else _BUSY


def worth_blocking(timeout: float) -> float:
    """How long this thread should wait for a job that needs the queue drained: not at all, if it is what stops that."""
    if not _may_block_relay():
        return timeout
    deadline = time.monotonic() + timeout
    return 0 if wait(timeout) else round(max(deadline - time.monotonic(), 0), 2)


@cache
def at_exit() -> None:
    """The interpreter crashes if, at its end, Relay is still calling back, or a wait of ours comes out of Relay."""
    exits.at_exit(_finish)


def _finish() -> None:
    if wait(DEFAULT_TIMEOUT):
        logging.getLogger("relay_compat").warning("at exit, %s; subscribers won't get them", _STILL_QUEUED)
        abandoned.set()
    futures.wait(_unfinished.copy(), _SHORT_TIMEOUT)


def _start() -> futures.Future[None]:
    """Each wait has its own thread: a sanitizer that flushes must not queue behind a flush that waits for it."""
    flush = calls().relay.subscribers.flush
    context = copy_context()  # by which Relay knows a flush from inside a sanitizer
    if worker := _new_worker():
        outcome: futures.Future[None] = worker.submit(lambda: context.run(flush))
        worker.retire()
        _unfinished.add(outcome)
        outcome.add_done_callback(_unfinished.discard)
        at_exit()
    else:
        outcome = futures.Future()
        outcome.set_result(flush())
    return outcome


def _new_worker() -> Worker | None:
    if type(threading.current_thread()).__name__ == "_DummyThread" and not _on_a_loop():
        return None  # Relay's own thread, by which it knows a flush from inside a subscriber
    try:
        return Worker("relay-compat-flush")
    except RuntimeError:
        return None  # early patches of Python 3.12 start no thread during exit


def _may_block_relay() -> bool:
    return calls().uses_callers_loop and _on_a_loop()


def _on_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
