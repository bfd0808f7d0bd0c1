"""Delivers what is queued when the process is told to terminate.

A signal handler interrupts code that may hold any lock, such as a logging handler's. So the closing is done on a
thread that was started beforehand, and the handler waits for it only until a deadline.
"""

import atexit
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import wraps
from types import FrameType, ModuleType
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._runtime import forks
from relay_compat._runtime.threads import Worker, is_on_a_loop

# What `atexit` is to a normal exit, for the calls by which a program ends its process at once.


def _is_fatal(number: int) -> bool:
    return number == signal.SIGTERM and signal.getsignal(number) is signal.SIG_DFL


# Each call, and whether it ends this process, given its arguments.
_ENDS: tuple[tuple[ModuleType, str, Callable[..., bool]], ...] = (
    (os, "_exit", lambda status: True),
    (os, "abort", lambda: True),
    (os, "kill", lambda process, number: process == os.getpid() and _is_fatal(number)),
    (signal, "raise_signal", _is_fatal),
)


def precede(close: Callable[[], object]) -> ExitStack:
    """Has `close` called before any of them, until the result is closed."""
    undo = ExitStack()
    for module, name, ends_process in _ENDS:
        _wrap(module, name, ends_process, close, undo)
    return undo


def _wrap(
    module: ModuleType, name: str, ends_process: Callable[..., bool], close: Callable[[], object], undo: ExitStack
) -> None:
    original = getattr(module, name)

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if ends_process(*arguments, **keywords):
            close()
        return original(*arguments, **keywords)

    @undo.callback
    def unwrap() -> None:
        if getattr(module, name) is wrapper:  # else another library has wrapped ours since
            setattr(module, name, original)

    setattr(module, name, wrapper)


_GRACE_SECONDS = 1.0  # beyond the close's own deadline, for its report to be logged
_kill = os.kill  # not the one that closes first


class SigtermHandler:
    """Stands in for SIGTERM's default action. An application's own handler is left to decide when the process ends."""

    def __init__(self, close: Callable[[], object], close_timeout: float) -> None:
        self._close, self._patience = close, close_timeout + _GRACE_SECONDS
        self._worker = Worker("relay-compat-sigterm")
        self._is_needed = True
        self._hooks = precede(self._close_in_time)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self)

    @staticmethod
    def check_thread() -> None:
        if threading.current_thread() is not threading.main_thread():
            raise RelayCompatError("handle_sigterm=True works only on the main thread, which Python gives signals to")

    def remove(self) -> None:
        """Off the main thread it has to stay; it then only passes the signal on."""
        self._is_needed = False
        self._hooks.close()
        self._worker.retire()
        current: object = signal.getsignal(signal.SIGTERM)
        if current is self and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def __eq__(self, other: object) -> bool:
        """Libraries install their handler only where they find the default, and pass the signal on to any other."""
        return other is self or other is signal.SIG_DFL

    __hash__ = object.__hash__

    def __call__(self, number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once
        closing = self._begin_closing()
        closing.add_done_callback(lambda _: _kill(os.getpid(), number))
        if is_on_a_loop():
            # Relay waits for the calls in flight on the loop, so they are cancelled by unwinding it.
            atexit.register(self._end, closing, number)
        else:
            self._end(closing, number)
        # Without a loop, only a container's first process gets here: the kernel spares it from the default action.
        raise SystemExit(128 + number)

    def _end(self, closing: Future[object], number: int) -> None:
        wait([closing], self._patience)
        _kill(os.getpid(), number)

    def _close_in_time(self) -> None:
        wait([self._begin_closing()], self._patience)

    def _begin_closing(self) -> Future[object]:
        if self._is_needed and not forks.in_child():
            return self._worker.submit(self._close)
        done: Future[object] = Future()
        done.set_result(None)
        return done
