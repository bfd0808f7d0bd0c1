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
    """One fact about a document, a project or a run. `code` is stable; the wording is not."""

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
        return asdict(self)


error = partial(Finding, severity="error")
warning = partial(Finding, severity="warning")
info = partial(Finding, severity="info")


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


@dataclass(frozen=True)
class Report:
    """What a validation or an activation found. `delivery` is known only once an activation has closed."""

    findings: tuple[Finding, ...] = ()
    delivery: Delivery = "unknown"

    @property
    def ok(self) -> bool:
        return self.delivery != "failed" and not has_errors(self.findings)
