"""Closes what is still open when the interpreter exits, then lets Relay's threads get out of Python."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import cache

from relay_compat._deadline import Deadline
from relay_compat._runtime import forks, threads

_SETTLE_SECONDS = 0.5
_closers: list[Callable[[], object]] = []


def at_exit(close: Callable[[], object]) -> None:
    """`close` must start no thread: Python 3.12 refuses to, that late."""
    guard()
    _closers.append(close)


def cancel(close: Callable[[], object]) -> None:
    if close in _closers:
        _closers.remove(close)


def guard() -> None:
    """Call this before awaiting anything of Relay's."""
    _guard(os.getpid())


@cache
def _guard(process: int) -> None:
    atexit.register(_finish)
    if (processes := sys.modules.get("multiprocessing.process")) and processes.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, _finish, exitpriority=0)  # a forked worker leaves without running atexit


def _finish() -> None:
    if forks.in_child():
        return
    while _closers:
        _closers.pop()()
    # A native thread that asks for the GIL while the interpreter ends takes the process down with SIGSEGV.
    relay_goes_idle(_SETTLE_SECONDS)


def relay_goes_idle(timeout: float) -> bool:
    """A thread that is waiting for the GIL looks idle, but not twice in a row, since looking lets go of the GIL."""
    deadline, quiet_looks = Deadline(timeout), 0
    while quiet_looks < 2 and not deadline.has_passed():
        if threads.are_running() or _a_thread_is_calling_back():
            quiet_looks = 0
            time.sleep(0.001)
        else:
            quiet_looks += 1
    return quiet_looks == 2


def _a_thread_is_calling_back() -> bool:
    """A native thread has a Python frame only while it calls back."""
    python_threads = {thread.ident for thread in threading.enumerate() if not thread.name.startswith("Dummy")}
    return not python_threads.issuperset(sys._current_frames())
