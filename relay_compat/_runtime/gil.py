"""Lets a thread of ours that has fallen behind win the GIL back sooner.

After each system call, and after each event that Relay hands to Python, a thread waits a turn of every busy thread:
5 ms each. Relay alone never needs the GIL, so beside a few busy threads we would deliver a fraction of what it does.
"""

import os
import sys
import time
from contextlib import suppress

from relay_compat._deadline import Deadline
from relay_compat._threads import RLock, Thread

_BEHIND_SECONDS = 0.5
_SHORT_INTERVAL = 0.00005
_LASTING_SECONDS = 0.5
_lock = RLock()
_until = Deadline(0)
_usual_interval: float | None = None  # while it is shortened


def hurry_if_behind(made_at: float) -> None:
    """Shortens Python's switch interval for a moment, if the work in hand has waited long since `made_at`."""
    global _until, _usual_interval
    if time.time() - made_at < _BEHIND_SECONDS:
        return
    with _lock, suppress(RuntimeError):  # early patches of Python 3.12 start no thread during exit
        _until = Deadline(_LASTING_SECONDS)
        if _usual_interval is None:
            _usual_interval = sys.getswitchinterval()
            sys.setswitchinterval(min(_usual_interval, _SHORT_INTERVAL))
            Thread(_restore_in_time, "relay-compat-hurry")


def _restore_in_time() -> None:
    while True:
        time.sleep(_until.left())
        with _lock:
            if _until.has_passed():
                _restore()
                return


def _restore() -> None:
    global _usual_interval
    if _usual_interval and sys.getswitchinterval() < _SHORT_INTERVAL * 1.1:  # or else the program has set its own
        sys.setswitchinterval(_usual_interval)
    _usual_interval = None


def _forget_parent() -> None:
    global _lock
    _lock = RLock()
    _restore()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
