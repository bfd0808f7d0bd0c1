"""Closes what is still open when the interpreter exits, then lets Relay's threads get out of Python."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from relay_compat._runtime import relay_threads

_SETTLE_SECONDS = 0.5
_closers: list[Callable[[], object]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_closers.clear)  # a child leaves its parent's exporters alone


def at_exit(close: Callable[[], object]) -> None:
    """Has `close` called at this process's exit. It must start no thread: Python 3.12 refuses to, that late."""
    guard()
    if not _closers and (processes := sys.modules.get("multiprocessing.process")) and processes.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, _finish_in_worker, exitpriority=0)  # a forked worker leaves without running atexit
    _closers.append(close)


def cancel(close: Callable[[], object]) -> None:
    if close in _closers:
        _closers.remove(close)


@cache
def guard() -> None:
    """Makes exit safe. Call this before awaiting anything of Relay's."""
    atexit.register(_finish)


def _finish() -> None:
    try:
        while _closers:
            _closers.pop()()
    finally:  # a native thread that asks for the GIL while the interpreter ends takes the process down with SIGSEGV
        relay_threads.go_idle(_SETTLE_SECONDS)
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        # Python is to die of SIGINT now. It goes by how the last source text ended, and any late import has run some.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _finish_in_worker() -> None:
    """Leaves the saving to `os._exit` if other threads may still emit: multiprocessing joins them only after this."""
    from relay_compat._runtime import termination

    if not termination.is_protecting() or sum(not thread.daemon for thread in threading.enumerate()) <= 1:
        _finish()
