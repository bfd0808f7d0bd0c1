"""Relay's native threads don't survive a fork, and a child that waits for them hangs. This turns that into an error."""

import os
import sys

REMEDY = (
    "this process was forked from one that had started Relay, whose threads don't survive a fork; "
    "activate only after forking (in gunicorn, in post_fork), or use multiprocessing's spawn method"
)
_started = False
_inherited = False


def note_started() -> None:
    """Call this before anything that starts Relay's native threads."""
    global _started
    refuse_in_child()
    _started = True


def in_child() -> bool:
    return _inherited


def refuse_in_child() -> None:
    if _inherited:
        from relay_compat._errors import RelayCompatError

        raise RelayCompatError(REMEDY)


def _notice_native_threads() -> None:
    """The application may have started Relay without us; on Linux its threads show."""
    global _started
    if not _started and "nemo_relay" in sys.modules:
        from relay_compat._runtime import threads

        _started = threads.exist(threads.RUNTIME)


def _mark_child() -> None:
    global _inherited
    _inherited = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_notice_native_threads, after_in_child=_mark_child)
