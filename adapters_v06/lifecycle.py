"""Starts and stops 0.6, together with the credential filter that it lacks."""

import asyncio
from contextlib import ExitStack

from adapters_v06 import credentials
from relay_compat._registry import bind
from relay_compat._runtime.global_session import GlobalSession


class Session(GlobalSession):
    relay = bind(__package__)

    def start(self) -> None:
        with ExitStack() as undo:
            if self.strip_credentials:
                undo.callback(credentials.strip())
            super().start()
            self._undo = undo.pop_all()

    def stop(self, timeout: float) -> None:
        with self._undo:
            super().stop(timeout)

    def calls_left_behind(self, loop: asyncio.AbstractEventLoop) -> int:
        """A managed call's coroutine runs as a task, which tells Relay of its end by a callback of this class."""
        return sum("builtins.PyTaskCompleter" in repr(task) for task in asyncio.all_tasks(loop))
