"""A manual span exporter on 0.6, by way of the supplied endpoints: Relay's own would block every other output."""

from adapters_v06 import supplied
from relay_compat._findings import Finding
from relay_compat._runtime.manual.session import ManualSession

_A_DAY = 86_400


class SpanSession(ManualSession):
    def open(self) -> None:
        self.prepared.outputs.supplied = [self.table]
        self._supplied = supplied.start([self.table])

    def deliver(self) -> None:
        self._supplied.flush(_A_DAY)  # the caller keeps its own deadline, and each request has one

    def shut(self, timeout: float) -> None:
        self._supplied.close(timeout * 0.9)  # in time for the losses to be in the report

    def findings(self) -> list[Finding]:
        return [*super().findings(), *self._supplied.findings()]
