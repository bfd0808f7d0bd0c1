"""Starts and stops 0.6, together with the exporters and the credential filter that it lacks."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from adapters_v06 import credentials
from relay_compat._findings import Finding
from relay_compat._registry import bind
from relay_compat._runtime.session import GlobalSession
from relay_compat._runtime.worker import Worker

if TYPE_CHECKING:
    from adapters_v06.supplied import Supplied

_SHARE_OF_DEADLINE = 0.9  # our exporters give up in time for their losses to be in the report
_LEAST_SECONDS = 0.5


class Session(GlobalSession):
    relay = bind(__package__)
    _supplied: "Supplied | None" = None

    def start(self) -> None:
        self.refuse_if_taken()
        with ExitStack() as undo:
            if self.strip_credentials:
                undo.callback(credentials.strip())
            if self.prepared.outputs.supplied:
                from adapters_v06.supplied import start

                self._closer = Worker("relay-compat-supplied")
                undo.callback(self._closer.retire, wait=1)
                self._supplied = start(self.prepared.outputs.supplied)
                undo.callback(self._supplied.close, 0)
            super().start()
            self._undo = undo.pop_all()

    def stop(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout * _SHARE_OF_DEADLINE
        with self._undo as undo:
            if supplied := self._supplied:
                self.relay.subscribers.flush()
                # Side by side, so that a hung collector of either kind doesn't use up the other's time.
                closing = self._closer.submit(lambda: supplied.close(max(deadline - time.monotonic(), _LEAST_SECONDS)))
                undo.callback(closing.result)
            super().stop(timeout)

    def findings(self) -> list[Finding]:
        return self._supplied.findings() if self._supplied else []
