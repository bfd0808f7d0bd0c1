"""A config on its way to one release, with what has been found so far."""

from dataclasses import dataclass, field, replace

from relay_compat._document.destinations import Destination, enabled_destinations, leave_out
from relay_compat._document.models import Atif, Config, Table
from relay_compat._findings import Finding, Severity
from relay_compat._releases import Release


@dataclass(eq=False, repr=False)
class Draft:
    """The rules repair `config` in place, and add to `findings`."""

    config: Config
    release: Release
    allow_loss: bool = False
    findings: list[Finding] = field(default_factory=list)
    is_document: bool = True  # and not one destination by itself, to which some remedies don't apply

    def copy(self) -> "Draft":
        """Gives a later stage a config of its own to change. The findings stay shared."""
        return replace(self, config=self.config.model_copy(deep=True))

    def note(
        self, severity: Severity, code: str, table: Table, key: str, message: str, hint: str | None = None
    ) -> None:
        origin = table.origin
        self.findings.append(Finding(code, message, severity, origin.key(key) or None, origin.path, hint=hint))

    def reject_value(self, table: Table, key: str, message: str, hint: str | None = None) -> None:
        self.note("error", "invalid-value", table, key, message, hint)

    def report_loss(self, code: str, table: Table, key: str, cause: str, hint: str | None = None) -> None:
        """Something that would no longer be delivered as written: an error, unless losses are allowed."""
        if self.allow_loss:
            self.note("warning", code, table, key, f"{cause}; left out", hint)
        elif not self.is_document:
            self.note("error", code, table, key, cause, hint)
        else:
            remedy = "allow the loss (--allow-loss, allow_loss=True) to leave it out"
            self.note("error", code, table, key, cause, f"{hint}; or {remedy}" if hint else remedy)

    def drop_destination(
        self, code: str, destination: Destination, key: str, cause: str, hint: str | None = None
    ) -> None:
        """Leaves out a destination that the release can't serve. One that is switched off is no loss."""
        if destination.is_enabled:
            self.report_loss(code, destination.table, key, cause, hint)
        else:
            self.note("warning", "setting-dropped", destination.table, key, f"{cause}; it was off, and is left out")
        leave_out(self.config, destination)

    def drop_atif_template(self, code: str, atif: Atif, cause: str, hint: str | None = None) -> None:
        if any(destination.kind == "atif" for destination in enabled_destinations(self.config)):
            self.report_loss(code, atif, "filename_template", cause, hint)
            atif.enabled = False
        else:
            self.note(
                "warning", "setting-dropped", atif, "filename_template", f"{cause}; ATIF is off, so it is left out"
            )
        atif.unset("filename_template")
