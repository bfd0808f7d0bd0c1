"""The redaction policy that several layers make together. It is the same on every line, though their merges differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relay_compat._components import kinds
from relay_compat._convert.dialect import Dialect
from relay_compat._document import envelope, files
from relay_compat._document.reading import checked_document, read_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error
from relay_compat._prepare.discovery import Layer
from relay_compat._prepare.merging import merge
from relay_compat._releases import Release

_WEAKEST_FIRST = ("user", "project", "system", None)


def policy_of(document: envelope.Document) -> envelope.Document | None:
    """Its redaction component, unless that is off."""
    part = kinds.find(document, kinds.REDACTION)
    return part if part and kinds.is_on(part) else None


def ignored_policy(path: Path) -> Layer | None:
    """Just the redaction policy of a project file that the release doesn't read."""
    try:
        part = policy_of(checked_document(read_data(path), str(path)))
    except ConfigError:
        if _mentions_redaction(path):
            raise
        return None
    return Layer({"components": [part]}, str(path), "project") if part else None


def _mentions_redaction(path: Path) -> bool:
    try:
        return kinds.REDACTION in files.read_text(str(path), files.DOCUMENT_LIMIT)
    except ConfigError:
        return True  # for all we know


def with_merged_policy(document: envelope.Document, layers: Sequence[Layer], dialect: Dialect) -> envelope.Document:
    """Lists add up, and a file that switches the component off doesn't switch off another layer's."""
    holders = [layer for layer in layers if kinds.find(layer.document, kinds.REDACTION)]
    if not holders:
        return document
    holders.sort(key=lambda layer: _WEAKEST_FIRST.index(layer.scope))
    merged = merge(holders, replace(dialect, adds_to=lambda _, name: "." not in name, skips_disabled_files=True))
    policies = [{"enabled": True, **part} for part in merged["components"] if part["kind"] == kinds.REDACTION]
    rest = [part for part in document["components"] if part["kind"] != kinds.REDACTION]
    return document | {"components": [*rest, *policies]}


def clashes(ignored: Layer, layers: Sequence[Layer], release: Release) -> Iterator[Finding]:
    """Relay stopped reading the project's file so that a checkout can't change the user's settings. It may only add."""
    policies = [part for layer in (ignored, *layers) if (part := policy_of(layer.document))]
    if len(policies) > 1 and not all("profiles" in part.get("config", {}) for part in policies):
        message = f"Relay {release} doesn't read this file, and its policy can't be added to the other layers'"
        hint = "write each layer's policy as `profiles`, which add up"
        yield error("redaction-weaker", message, field=kinds.REDACTION, path=ignored.path, hint=hint)
