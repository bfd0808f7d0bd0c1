"""Delivers what is queued when the process is told to terminate."""

import asyncio
import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._runtime import forks

_install, _installed = signal.signal, signal.getsignal
_SUDDEN_ENDS = (os._exit, os.abort)
_SIGNAL_SENDERS = (os.kill, signal.raise_signal)


class SigtermHandler:
    def __init__(self, close: Callable[[], object]) -> None:
        self._close = close
        self._previous: Any = _install(signal.SIGTERM, self)

    @staticmethod
    def check_thread() -> None:
        if threading.current_thread() is not threading.main_thread():
            raise RelayCompatError("handle_sigterm=True works only on the main thread, which Python gives signals to")

    def stay_in_front(self) -> None:
        """For a process that is ours to run: a handler that the program installs later is chained too."""

        def install(number: int, handler: Any) -> Any:
            current: object = _installed(number)
            if number != signal.SIGTERM or current is not self:
                return _install(number, handler)
            _install(number, self)  # raises off the main thread, as the program expects
            previous, self._previous = self._previous, handler
            return previous

        def installed(number: int) -> Any:
            current: object = _installed(number)
            return self._previous if current is self else current

        vars(signal).update(signal=install, getsignal=installed)

    def remove(self) -> None:
        """Off the main thread it has to stay; it then only passes the signal on."""
        current: object = _installed(signal.SIGTERM)
        if current is self and threading.current_thread() is threading.main_thread():
            _install(signal.SIGTERM, self._previous or signal.SIG_DFL)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous):
            self._chain(self._previous, number, frame)
        elif self._previous != signal.SIG_IGN:
            self._terminate(number)

    def _chain(self, handler: Callable[[int, FrameType | None], Any], number: int, frame: FrameType | None) -> None:
        """The application decides when it ends, and may emit until then; but we close before it ends abruptly."""

        def watch(frame: FrameType, event: str, called: Any) -> None:
            if event != "c_call":
                return
            if called in _SUDDEN_ENDS or (called in _SIGNAL_SENDERS and _installed(number) is not self):
                self._close()

        if sys.getprofile() is not None:
            handler(number, frame)
            return
        sys.setprofile(watch)
        try:
            handler(number, frame)
        finally:
            sys.setprofile(None)

    def _terminate(self, number: int) -> None:
        _install(number, signal.SIG_DFL)  # a second signal ends the process at once

        def close_and_end() -> None:
            if not forks.in_child():
                self._close()
            os.kill(os.getpid(), number)

        ending = threading.Thread(target=close_and_end, name="relay-compat-sigterm", daemon=True)
        ending.start()
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            ending.join()
        # Relay waits for the calls in flight on the loop, so they are cancelled by unwinding it. This also ends
        # a container's first process, which the kernel spares from the default action.
        atexit.register(ending.join)
        raise SystemExit(128 + number)
