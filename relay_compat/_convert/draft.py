"""A config on its way to one release, with what has been found so far."""

from dataclasses import dataclass, field

from relay_compat._config.destinations import Destination, leave_out
from relay_compat._config.hub import Config
from relay_compat._config.table import Table
from relay_compat._findings import Finding, Severity
from relay_compat._releases import Release


@dataclass(eq=False, repr=False)
class Draft:
    config: Config  # changed in place
    release: Release
    allow_loss: bool = False
    findings: list[Finding] = field(default_factory=list)

    def note(
        self, severity: Severity, code: str, table: Table, key: str, message: str, hint: str | None = None
    ) -> None:
        origin = table.origin
        self.findings.append(Finding(code, message, severity, origin.key(key) or None, origin.path, hint=hint))

    def refuse(self, table: Table, key: str, message: str, hint: str | None = None) -> None:
        self.note("error", "invalid-value", table, key, message, hint)

    def loss(self, code: str, table: Table, key: str, cause: str, hint: str | None = None) -> None:
        """Something that would no longer be delivered as written: an error, unless losses are allowed."""
        if self.allow_loss:
            self.note("warning", code, table, key, f"{cause}; left out", hint)
        else:
            remedy = "allow the loss (--allow-loss, allow_loss=True) to leave it out"
            self.note("error", code, table, key, cause, f"{hint}; or {remedy}" if hint else remedy)

    def lose(self, code: str, destination: Destination, key: str, cause: str, hint: str | None = None) -> None:
        """Leaves out a destination that the release can't serve. One that is switched off is no loss."""
        if destination.live:
            self.loss(code, destination.table, key, cause, hint)
        else:
            self.note("warning", "setting-dropped", destination.table, key, f"{cause}; it was off, and is left out")
        leave_out(self.config, destination)
