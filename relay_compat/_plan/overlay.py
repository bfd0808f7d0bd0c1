"""Relay always merges the files that it discovers. This finds what code must pass for that merge to come out right.

Before:

    the file, which can't be hidden:   endpoints = [A], atif = {enabled = true}
    what is wanted:                    endpoints = [B, A], and no ATIF

After, what code passes:               endpoints = [B], atif = null

A is left out, because Relay adds the file's list to ours; the null masks the file's section. Nothing can take an entry
out of the file's list, so if A weren't wanted, `conflicts` would report it.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from relay_compat._document import envelope, versions
from relay_compat._findings import Finding, error
from relay_compat._plan.dialect import Dialect
from relay_compat._plan.layers import Layer, merge
from relay_compat._releases import Release

_ALIAS = "traces"


def overlay(wanted: envelope.Document, forced: envelope.Document, dialect: Dialect) -> envelope.Document:
    """`forced` is the merge of the files that can't be hidden."""
    below = {part["kind"]: part.get("config", {}) for part in forced["components"]}
    parts = []
    for part in wanted["components"]:
        config, base = part.get("config", {}), below.get(part["kind"], {})
        if part["kind"] == envelope.KIND:
            config = _with_masks(_spelled_like(config, base, dialect), base, dialect)
        parts.append(part | {"config": _without_forced_entries(config, base, partial(dialect.adds_to, part["kind"]))})
    return wanted | {"components": parts}


def conflicts(
    wanted: envelope.Document, passed: envelope.Document, files: Sequence[Layer], release: Release, dialect: Dialect
) -> Iterator[Finding]:
    """What the files would still break or change, each blamed on a file that holds it."""
    merged = envelope.settings(merge([*files, Layer(passed, None)], dialect))
    markers = versions.markers(merged, nulls=True)
    if outdated := [field for field, having in markers if having[-1] < release.line.writes]:
        fields, cause = outdated[:1], "its older config version stops the start whatever code passes"
        fix = f"convert it with `relay-compat migrate FILE --to {release.line.name} --write`"
    else:
        fields = [*_differences(merged, _spelled_like(envelope.settings(wanted), merged, dialect), "")]
        cause = "would run this entry as it stands, which isn't what is meant, and code can't take it out"
        fix = "remove the entry from it"
    for field in fields:
        section, _, key = field.partition(".")
        holders = [file for file in files if _holds(envelope.settings(file.document), section, key.partition(".")[0])]
        message = f"Relay {release} always merges this file, and {cause}"
        hint = f"move the file out of {'.nemo-relay' if holders[-1].scope == 'project' else 'its folder'} "
        hint += f"and pass it to activate, or {fix}"
        yield error("discovered-file-conflict", message, field=field, path=holders[-1].path, hint=hint)


def _holds(settings: dict[str, Any], section: str, key: str) -> bool:
    return section in settings and (not key or key in (settings[section] or ()))


def _spelled_like(settings: dict[str, Any], other: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """Relay can't merge `traces` with `endpoints`, so a file that uses the alias decides the name."""
    if not (_knows_alias(dialect) and settings.get("opentelemetry") and _holds(other, "opentelemetry", _ALIAS)):
        return settings
    otlp = {_ALIAS if key == "endpoints" else key: value for key, value in settings["opentelemetry"].items()}
    return settings | {"opentelemetry": otlp}


def _knows_alias(dialect: Dialect) -> bool:
    return dialect.adds_to(envelope.KIND, f"opentelemetry.{_ALIAS}")


def _with_masks(wanted: Any, forced: Any, dialect: Dialect, depth: int = 0) -> Any:
    """A null hides a section or a section's key. Deeper down, or for a list that it knows, Relay would refuse one."""
    if depth > 1 or not (isinstance(wanted, dict) and isinstance(forced, dict)):
        return wanted
    is_version_2 = "endpoint" in wanted
    masks = {
        key: None
        for key, value in forced.items()
        if not (depth and isinstance(value, list)) or is_version_2 or (key == _ALIAS and not _knows_alias(dialect))
    }
    return masks | {key: _with_masks(value, forced.get(key), dialect, depth + 1) for key, value in wanted.items()}


def _without_forced_entries(wanted: Any, forced: Any, adds_to: Callable[[str], bool], name: str = "") -> Any:
    if not (isinstance(wanted, dict) and isinstance(forced, dict)):
        return wanted
    table = {}
    for key, value in wanted.items():
        field = f"{name}.{key}" if name else key
        if not (isinstance(value, list) and isinstance(forced.get(key), list) and adds_to(field)):
            table[key] = _without_forced_entries(value, forced.get(key), adds_to, field)
        elif own := _not_among(value, forced[key]):
            table[key] = own
    return table


def _not_among(entries: list[Any], others: list[Any]) -> list[Any]:
    spellings = set(map(_spelling, others))
    return [entry for entry in entries if _spelling(entry) not in spellings]


def _spelling(entry: Any) -> str:
    return json.dumps(entry, sort_keys=True, default=str)


def _differences(merged: Any, wanted: Any, field: str) -> Iterator[str]:
    if isinstance(merged, dict) and isinstance(wanted, dict):
        for key, value in merged.items():
            yield from _differences(value, wanted.get(key), f"{field}.{key}" if field else key)
    elif _unordered(merged) != _unordered(wanted):
        yield field


def _unordered(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(_spelling, value)) or None
    return value
