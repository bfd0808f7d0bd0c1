"""Relay's native threads, as Linux shows them. Elsewhere there seem to be none."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relay_compat._deadline import Deadline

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
    """Whether the dispatcher is at work, or waiting for a processor or a disk."""
    return any(state in b"RD" and name.startswith(DISPATCHER) for name, state in _names_and_states())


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
    return any(state == b"R" and name.startswith((RUNTIME, DISPATCHER)) for name, state in _names_and_states())


def _names_and_states() -> Iterator[tuple[bytes, bytes]]:
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # the thread has ended
            name, _, rest = (thread / "stat").read_bytes().partition(b"(")[2].rpartition(b") ")
            yield name, rest[:1]
