"""Closes what is still open when the interpreter exits, then lets Relay's threads get out of Python."""

import atexit
import sys
import threading
import time
from collections.abc import Callable
from functools import cache

from relay_compat._runtime import forks

_SETTLE_SECONDS = 0.5
_closers: list[Callable[[], object]] = []


def at_exit(close: Callable[[], object]) -> None:
    """`close` must start no thread: Python 3.12 refuses to, that late."""
    guard()
    _closers.append(close)


def cancel(close: Callable[[], object]) -> None:
    if close in _closers:
        _closers.remove(close)


@cache
def guard() -> None:
    """Call this before awaiting anything of Relay's."""
    atexit.register(_finish)
    if (processes := sys.modules.get("multiprocessing.process")) and processes.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, _finish, exitpriority=0)  # a forked worker leaves without running atexit


def _finish() -> None:
    if forks.in_child():
        return
    while _closers:
        _closers.pop()()
    # A native thread that is still waking a loop when the interpreter ends takes the process down with SIGSEGV.
    deadline = time.monotonic() + _SETTLE_SECONDS
    while _a_thread_is_waking_a_loop() and time.monotonic() < deadline:
        time.sleep(0.001)


def _a_thread_is_waking_a_loop() -> bool:
    """A native thread has a Python frame only while it calls back."""
    python_threads = {thread.ident for thread in threading.enumerate() if not thread.name.startswith("Dummy")}
    return not python_threads.issuperset(sys._current_frames())
