"""Threads and waits that stay real when gevent or eventlet has patched the standard library.

Relay's native calls block every greenlet of their thread, so whatever they wait for has to run on another.
"""

import _thread
import os
import sys
import threading
import time
from _queue import Empty, SimpleQueue
from _thread import RLock
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relay_compat._deadline import Deadline

__all__ = ["Bell", "RLock", "Thread", "are_green", "importing", "start_unlisted", "unlisted", "wait_until"]

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.02

# Held around an import on one of our threads: a child that is forked in the middle of one would hang on that module.
importing = RLock()
unlisted: set[int] = set()  # the running threads of ours that `threading` doesn't know of
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)
    os.register_at_fork(after_in_child=unlisted.clear)


class Thread:
    """A daemon thread of the operating system, started at once."""

    def __init__(self, target: Callable[[], object], name: str) -> None:
        self._target, self._has_ended = target, False
        self._thread: threading.Thread | None = None
        if are_green():
            start_unlisted(self._run)
        else:
            self._thread = threading.Thread(target=target, name=name, daemon=True)
            self._thread.start()

    def has_ended(self) -> bool:
        return not self._thread.is_alive() if self._thread else self._has_ended

    def join(self, timeout: float) -> None:
        wait_until(self.has_ended, timeout)

    def _run(self) -> None:
        try:
            self._target()
        finally:
            self._has_ended = True


class Bell:
    """Wakes one `Thread`. A ring that comes before the wait is kept."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def wait(self, timeout: float) -> None:
        with suppress(Empty):
            self._rings.get(timeout=timeout)


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Polls until the condition holds, and says whether it did in time. This suits a thread and a greenlet alike."""
    deadline, pause = Deadline(timeout), _FIRST_POLL_SECONDS
    while not condition():
        if deadline.has_passed():
            return False
        time.sleep(min(pause, deadline.left()))
        pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
    return True


def start_unlisted(target: Callable[[], object]) -> None:
    """Starts a daemon thread of the operating system, with none of `threading`'s locks and in none of its lists."""

    def run() -> None:
        unlisted.add(ident := _original("get_ident")())
        try:
            target()
        finally:
            unlisted.discard(ident)

    _original("start_new_thread")(run, ())


def are_green() -> bool:
    """Whether gevent or eventlet has made greenlets of `threading`'s threads."""
    return _original("start_new_thread") is not _thread.start_new_thread


def _original(name: str) -> Any:
    """Returns a function of `_thread` as it was before any patch."""
    if (gevent := sys.modules.get("gevent.monkey")) and gevent.is_module_patched("threading"):
        return gevent.get_original("_thread", name)
    if (eventlet := sys.modules.get("eventlet.patcher")) and eventlet.is_monkey_patched("thread"):
        return getattr(eventlet.original("_thread"), name)
    return getattr(_thread, name)
