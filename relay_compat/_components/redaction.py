"""Who runs a redaction policy: Relay where it removes all that the newest line would, else relay-compat.

We take a policy whole or not at all, since its profiles act on each other's results.
"""

from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._components.actions import action_of
from relay_compat._components.gaps import Gap, gaps_in
from relay_compat._components.kinds import is_on
from relay_compat._components.policy import Policy, read_policy, silent_faults
from relay_compat._document.envelope import Document
from relay_compat._document.plain_data import to_plain_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, has_errors
from relay_compat._releases import Release

_ANY_CODEC = "openai_chat"


class Redaction(NamedTuple):
    part: Document  # the component to give Relay
    policy: Policy | None  # what we run ourselves
    findings: list[Finding]


def share_out(part: Document, release: Release, *, is_starting: bool) -> Redaction:
    """For `activate`. Where Relay alone falls short is a warning until the start, when we are sure to be there."""
    policy, findings = _read(part)
    if policy is None or not (gaps := [*gaps_in(policy, release)]):
        return Redaction(part, None, findings)
    passed = _for_validation(part, [gap for gap, _ in gaps])
    if not is_on(part):
        return Redaction(passed, None, findings)
    for gap, profile in gaps:
        message = f"Relay {release} by itself {gap.effect}, so relay-compat {gap.remedy}"
        findings.append(
            Finding("redaction-supplied", message, "info" if is_starting else "warning", gap.field(profile))
        )
    for profile in policy.profiles:
        try:
            action_of(profile)
        except ConfigError as problem:
            findings += problem.findings
    return Redaction(passed, policy, findings)


def weaknesses(part: Document, release: Release, written_for: Release) -> Iterator[Finding]:
    """For Relay alone. A gap that the document's own line has too is no change, and only a warning."""
    policy, faults = _read(part)
    yield from faults
    for gap, profile in gaps_in(policy, release) if policy and is_on(part) else ():
        is_as_ever = gap.is_old_meaning and not written_for.since(gap.since)
        message = f"Relay {release} by itself {gap.effect}"
        hint = f"relay_compat.activate can run this policy in full; Relay alone does from {gap.since}"
        yield Finding("redaction-weaker", message, "warning" if is_as_ever else "error", gap.field(profile), hint=hint)


def _read(part: Document) -> tuple[Policy | None, list[Finding]]:
    try:
        policy = read_policy(part.get("config", {}))
    except ConfigError as problem:
        return None, [*problem.findings]
    faults = [*silent_faults(policy)] if is_on(part) else []
    return None if has_errors(faults) else policy, faults


def _for_validation(part: Document, gaps: list[Gap]) -> Document:
    """Relay validates a component that is off, so it still judges all that it knows of the policy."""
    config = to_plain_data(part.get("config", {}))
    keys = {gap.key for gap in gaps}
    if "codec" in keys:
        config["codec"] = _ANY_CODEC
    for entry in (config, *config.get("profiles", ())):
        builtin = entry.get("builtin") or {}
        if "builtin.target_path_globs" in keys and "target_path_globs" in builtin:
            builtin["target_paths"] = [*builtin.get("target_paths", ()), *builtin.pop("target_path_globs")]
        if builtin.get("preset"):
            builtin.pop("metric_string_attribute_allowlist", None)
    return part | {"enabled": False, "config": config}
