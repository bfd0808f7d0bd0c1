"""Relay's native threads, as Linux shows them. Elsewhere there seem to be none."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relay_compat._deadline import Deadline

RUNTIME = b"tokio-r"  # runs every awaitable of Relay's, but other Rust extensions' threads have this name too
DISPATCHER = b"nemo-relay-subs"  # calls subscribers


class _Thread(NamedTuple):
    name: bytes
    state: bytes
    is_new: bool  # it has yet to use one tick of a processor


def exist(name: bytes) -> bool:
    return any(each.name.startswith(name) for each in _threads())


def is_dispatcher() -> bool:
    """Whether this thread is the one that calls subscribers."""
    try:
        return Path("/proc/thread-self/comm").read_bytes().startswith(DISPATCHER)
    except OSError:
        return False


def is_dispatching() -> bool:
    """Whether the dispatcher is at work, or waiting for a processor or a disk."""
    return any(each.state in b"RD" and each.name.startswith(DISPATCHER) for each in _threads())


def go_idle(timeout: float) -> bool:
    """Waits until none is at work, and says whether that was in time.

    A thread that is waiting for the GIL looks idle, but not twice in a row, since looking lets go of the GIL.
    """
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
    from relay_compat._threads import unlisted  # late, since a module with fork hooks mustn't be loaded by another's

    python_threads = {thread.ident for thread in threading.enumerate() if not thread.name.startswith("Dummy")}
    others = {ident for ident, frame in sys._current_frames().items() if frame.f_globals is not globals()}
    return bool(others - python_threads - {*unlisted})


def _are_running() -> bool:
    """Waiting for a disk counts. So does any thread that has only just started, since it has no name of its own yet."""
    return any(
        each.state in b"RD" and (each.is_new or each.name.startswith((RUNTIME, DISPATCHER))) for each in _threads()
    )


def _threads() -> Iterator[_Thread]:
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # the thread has ended
            name, _, rest = (thread / "stat").read_bytes().partition(b"(")[2].rpartition(b") ")
            is_other = thread.name != str(threading.get_native_id())
            yield _Thread(name, rest[:1], is_other and rest.split()[11:13] == [b"0", b"0"])
