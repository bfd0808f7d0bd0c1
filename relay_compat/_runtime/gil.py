"""Lets a thread of ours that has fallen behind win the GIL back sooner.

After each system call, and after each event that Relay hands to Python, a thread waits a turn of every busy thread:
5 ms each. Relay alone never needs the GIL, so beside a few busy threads we would deliver a fraction of what it does.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from relay_compat._deadline import Deadline
from relay_compat._threads import RLock, Thread

_BEHIND_SECONDS = 0.5
_SHORT_INTERVAL = 0.0003  # with a shorter one, many threads would do little but wake each other
_LASTING_SECONDS = 0.5
_lock = RLock()
_until = Deadline(0)
_is_timed = False  # a thread keeps the interval short until then
_holders = 0
_usual_interval = sys.getswitchinterval()


@contextmanager
def hurrying() -> Iterator[None]:
    """Keeps Python's switch interval short meanwhile."""
    global _holders, _usual_interval
    with _lock:
        if not _holders:
            _usual_interval = sys.getswitchinterval()
            _set(min(_usual_interval, _SHORT_INTERVAL))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders = max(_holders - 1, 0)
            if not _holders:
                _restore()


def hurry_if_behind(made_at: float) -> None:
    """Hurries for a moment, if the work in hand has waited long since `made_at`."""
    global _until, _is_timed
    if time.time() - made_at < _BEHIND_SECONDS:
        return
    with _lock, suppress(RuntimeError):  # early patches of Python 3.12 start no thread during exit
        _until = Deadline(_LASTING_SECONDS)
        if not _is_timed:
            Thread(_hurry_until_the_time, "relay-compat-hurry")
            _is_timed = True


def _hurry_until_the_time() -> None:
    global _is_timed
    with hurrying():
        while True:
            time.sleep(_until.left())
            with _lock:
                if _until.has_passed():
                    _is_timed = False
                    return


def _restore() -> None:
    if sys.getswitchinterval() < _SHORT_INTERVAL * 1.01:  # or else the program has set its own
        _set(_usual_interval)


def _set(interval: float) -> None:
    sys.setswitchinterval(interval + 1e-7)  # it cuts off to whole microseconds


def _forget_parent() -> None:
    global _lock, _holders, _is_timed
    if _holders:
        _restore()
    _lock, _holders, _is_timed = RLock(), 0, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
