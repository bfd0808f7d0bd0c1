"""The kinds of component that Relay's Python wheels register."""

from typing import NamedTuple

from relay_compat._document import envelope
from relay_compat._releases import Release

REDACTION = "pii_redaction"
PRICING = "pricing"


class Kind(NamedTuple):
    since: str = "0.6"
    needs: str | None = None  # what it may reach for outside the process, which only a start puts to the test

    @property
    def is_safe_to_start(self) -> bool:
        return self.needs is None


KINDS = {
    REDACTION: Kind(),
    PRICING: Kind(),
    "adaptive": Kind(needs="its state backend"),
    "nemo_guardrails": Kind(needs="its service, or the nemoguardrails package"),
    "resource_metrics": Kind(since="0.10"),
}
# What only the gateway registers, if it was built with it; and the release from which that refuses it too.
GATEWAY_KINDS = {"switchyard": "0.8"}


def is_registered(kind: str, release: Release) -> bool:
    return kind in KINDS and release.since(KINDS[kind].since)


def gateway_may_have(kind: str, release: Release) -> bool:
    return kind in GATEWAY_KINDS and not release.since(GATEWAY_KINDS[kind])


def others(document: envelope.Document) -> list[envelope.Document]:
    return [part for part in document.get("components", ()) if part["kind"] != envelope.KIND]


def find(document: envelope.Document, kind: str) -> envelope.Document | None:
    return next((part for part in others(document) if part["kind"] == kind), None)


def is_on(part: envelope.Document) -> bool:
    return part.get("enabled", True) is True


def has_dynamic_plugins(document: envelope.Document) -> bool:
    return isinstance(document.get("plugins"), dict) and bool(document["plugins"].get("dynamic"))
