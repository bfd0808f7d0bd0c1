"""Finds where an older release redacts less than the newest under one policy, and so who is to run the policy."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from relay_compat._document.envelope import REDACTION, Document, is_on
from relay_compat._document.reading import to_plain_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, has_errors
from relay_compat._redaction.actions import action_of
from relay_compat._redaction.policy import LATER_CODECS, Policy, Profile, read_policy, silent_faults
from relay_compat._releases import Release


class Gap(NamedTuple):
    feature: str  # as the support table has it
    since: str  # the first release without the gap
    key: str  # the field to name
    effect: str  # what a release before that does
    applies: Callable[[Policy, Profile], bool]
    is_old_meaning: bool = True  # a document written for such a release meant no more than this
    remedy: str = "runs the policy"  # what relay-compat does about it

    def field(self, profile: Profile) -> str:
        return f"{REDACTION}.codec" if self.key == "codec" else f"{profile.field}.{self.key}"


def _covers_llm_calls(profile: Profile) -> bool:
    return not profile.surfaces.isdisjoint(("input", "output"))


GAPS = (
    Gap(
        "no `codec`",
        "0.7",
        "codec",
        "refuses a policy with no codec",
        lambda policy, profile: policy.codec is None and _covers_llm_calls(profile),
        is_old_meaning=False,
    ),
    Gap(
        "LLM calls: request headers, each call's own codec, a failed call's `data`",
        "0.7",
        "builtin",
        "doesn't redact an LLM call's request headers, a call with another codec, or a failed call's data",
        lambda _, profile: _covers_llm_calls(profile),
        remedy="runs the policy, and leaves request headers out of events",
    ),
    Gap(
        "`codec` for Gemini or OCI",
        "0.8",
        "codec",
        "refuses this codec",
        lambda policy, _: policy.codec in LATER_CODECS,
        is_old_meaning=False,
    ),
    Gap(
        "`target_path_globs`",
        "0.8.1",
        "builtin.target_path_globs",
        "ignores this field",
        lambda _, profile: bool(profile.builtin.target_path_globs),
        is_old_meaning=False,
    ),
    Gap(
        "`$` as plain text in the `replacement` of `redact`",
        "0.8.4",
        "builtin.replacement",
        "puts the matched text back for a `$` reference",
        lambda _, profile: profile.builtin.action == "redact" and "$" in profile.builtin.stand_in,
    ),
    Gap(
        "`mask` of a `url`'s login and query",
        "0.9",
        "builtin.detector",
        "masks only a URL's path, and not its login, or a query that follows the host",
        lambda _, profile: profile.builtin.detector == "url" and profile.builtin.has_own_mask,
    ),
    Gap(
        "preset `trajectory_context`, in full",
        "0.9",
        "builtin.preset",
        "leaves content under this preset, such as a failed call's data and the input of Tool and Llm scopes",
        lambda _, profile: profile.builtin.preset is not None,
    ),
)


def gaps_in(policy: Policy, release: Release) -> Iterator[tuple[Gap, Profile]]:
    for gap in GAPS:
        if not release.since(gap.since):
            yield from ((gap, profile) for profile in policy.profiles if gap.applies(policy, profile))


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
