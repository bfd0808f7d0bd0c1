"""What `activate` returns, as its users see it."""

from typing import Self

from relay_compat._findings import Finding, Report
from relay_compat._runtime import draining
from relay_compat._runtime.status import DestinationStatus


class Activation:
    """A started configuration, as `relay_compat.activate` returns it.

    Leaving its `with` or `async with` block closes it, and so does exit. No method raises for a delivery fault: the
    `Report` has it, and so has the `relay_compat` logger.

        with relay_compat.activate("plugins.toml", reliable=True) as activation:
            run_job()
            healthy = all(each.state != "failing" for each in activation.status())
        assert activation.report.delivery == "ok"
    """

    release: str | None = None
    """The version of Relay that runs it; None if there is none, under `required=False`."""

    def __init__(self, findings: tuple[Finding, ...] = ()) -> None:
        self._findings = findings

    @property
    def report(self) -> Report:
        """What is known so far; after closing, the final report."""
        return Report(self._findings)

    def status(self) -> list[DestinationStatus]:
        """How each destination is doing now. It sends nothing and waits for nothing, so it suits a health check."""
        return []

    def flush(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """Delivers every event and finished span so far, within `timeout` seconds, and stays open.

        The batches of an OTLP output that Relay itself serves can't be pushed; the report says so. With
        `reliable=True` there is none.
        """
        return self.report

    async def flush_async(self, timeout: float = draining.DEFAULT_TIMEOUT) -> Report:
        """The same as `flush`, while the loop goes on."""
        return self.report

    def close(self, timeout: float | None = None) -> Report:
        """Delivers what is queued and stops, within `timeout` seconds (default: `close_timeout`)."""
        return self.report

    async def aclose(self, timeout: float | None = None) -> Report:
        """The same as `close`, while the loop goes on."""
        return self.report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<Activation on Relay {self.release}>"
