"""Threads and waits that, like Relay's own, are native and unknown to `threading`.

A program may wait for every thread that `threading` lists. And where gevent or eventlet has patched it, Relay's native
calls block every greenlet of their thread, so whatever they wait for has to run on another.
"""

import _thread
import os
import signal
import sys
import threading
import time
from _queue import Empty, SimpleQueue
from _thread import RLock
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relay_compat._deadline import Deadline

__all__ = [
    "Bell",
    "RLock",
    "Thread",
    "are_green",
    "block_sigpipe",
    "importing",
    "start_unlisted",
    "stay_unlisted",
    "unlisted",
    "wait_until",
]

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.02

# Held around an import on one of our threads: a child that is forked in the middle of one would hang on that module.
importing = RLock()
unlisted: dict[int, str] = {}  # the names of our running threads, by id
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release)
    os.register_at_fork(after_in_child=unlisted.clear)


class Thread:
    """A daemon thread of the operating system, started at once."""

    def __init__(self, target: Callable[[], object], name: str) -> None:
        self._target, self._has_ended, self._process = target, False, os.getpid()
        start_unlisted(self._run, name)

    def has_ended(self) -> bool:
        return self._has_ended or self._process != os.getpid()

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
        stay_unlisted()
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


def start_unlisted(target: Callable[[], object], name: str = "") -> None:
    """Starts a daemon thread of the operating system, with none of `threading`'s locks and in none of its lists."""

    def run() -> None:
        unlisted[ident := _original("get_ident")()] = name
        try:
            target()
        finally:
            stay_unlisted()
            unlisted.pop(ident, None)

    _original("start_new_thread")(run, ())


def stay_unlisted() -> None:
    """For a thread that is about to idle. `threading` lists for good any thread that logs, or runs an event loop."""
    if (ident := _original("get_ident")()) in unlisted:
        vars(threading)["_active"].pop(ident, None)


def block_sigpipe() -> None:
    """For a thread that writes to sockets. The program may have given that signal its fatal default action."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])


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
