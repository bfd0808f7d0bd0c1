"""The exceptions that we raise."""

from collections.abc import Iterable

from relay_compat._findings import Finding


class RelayCompatError(Exception):
    """Base of every error that relay-compat raises."""


class DetectionError(RelayCompatError):
    """No supported Relay release could be determined."""


class ConfigError(RelayCompatError):
    """A document can't be used; `findings` says why."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        errors = [finding for finding in self.findings if finding.severity == "error"]
        return "\n".join(map(str, errors or self.findings))


class UnreadableError(ConfigError):
    """A file is missing, too large, or not in its format. Commands exit 2 for it."""
