"""Where an older release, by itself, redacts less than the newest under the same policy."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from relay_compat._components.kinds import REDACTION
from relay_compat._components.policy import LATER_CODECS, Policy, Profile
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
