"""The one shape in which every command and function says what it found."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

from relay_compat._secrets import mask_urls
from relay_compat._text import printable

Severity = Literal["error", "warning", "info"]
Delivery = Literal["ok", "failed", "unknown"]


@dataclass(frozen=True)
class Finding:
    """One fact about a document, a project or a run. `str()` gives it as the commands print it.

    code: what kind of fact, such as "delivery-failed". Codes are stable; the wording is not.
    message: the fact, with no secret or payload in it.
    severity: "error", "warning" or "info".
    field: the setting that it is about, as the document spells it under `[components.config]`.
    path, line: the file that it is about, and the place in it.
    hint: what to do.
    """

    code: str
    message: str
    severity: Severity = "error"
    field: str | None = None
    path: str | None = None
    line: int | None = None
    hint: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", mask_urls(self.message))
        object.__setattr__(self, "hint", self.hint and mask_urls(self.hint))

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.path and self.line else self.path
        parts = (place, f"{self.severity} [{self.code}]", self.field, self.message)
        text = printable(": ".join(part for part in parts if part))
        return f"{text}\n  hint: {printable(self.hint)}" if self.hint else text

    def to_dict(self) -> dict[str, Any]:
        """As `--format json` has it."""
        return asdict(self)


error = partial(Finding, severity="error")
warning = partial(Finding, severity="warning")
info = partial(Finding, severity="info")


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


@dataclass(frozen=True)
class Report:
    """What `validate` found, or what became of an activation's data.

    findings: every `Finding`, in order.
    delivery: "failed" if something is known to be lost; "ok" if every destination is known to have taken everything,
        which takes a flush or a close; otherwise "unknown".
    """

    findings: tuple[Finding, ...] = ()
    delivery: Delivery = "unknown"

    @property
    def ok(self) -> bool:
        """No error, and no known loss. For proof of delivery, look at `delivery`."""
        return self.delivery != "failed" and not has_errors(self.findings)
