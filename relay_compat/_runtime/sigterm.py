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
from types import FrameType

from relay_compat._errors import RelayCompatError
from relay_compat._runtime import abrupt_ends, forks
from relay_compat._runtime.worker import Worker, is_on_a_loop

_GRACE_SECONDS = 1.0  # beyond the close's own deadline, for its report to be logged
_kill = os.kill  # not the one that closes first


class SigtermHandler:
    """Stands in for SIGTERM's default action. An application's own handler is left to decide when the process ends."""

    def __init__(self, close: Callable[[], object], close_timeout: float) -> None:
        self._close, self._patience = close, close_timeout + _GRACE_SECONDS
        self._worker = Worker("relay-compat-sigterm")
        self._is_needed = True
        self._hooks = abrupt_ends.precede(self._close_in_time)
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
