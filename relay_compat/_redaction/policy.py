"""A `pii_redaction` component's settings, as the newest line reads them. Judging their values is left to Relay."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relay_compat._document.envelope import REDACTION
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error

SURFACES = ("input", "output", "tool_input", "tool_output", "mark")
LATER_CODECS = ("oci_genai", "gemini_generate_content")
_CODECS = ("openai_chat", "openai_responses", "anthropic_messages", *LATER_CODECS)
_POINTER = re.compile(r"(/([^/~]|~[01])*)*")


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True, hide_input_in_errors=True)


class Builtin(_Table):
    preset: str | None = None
    action: str = "remove"
    target_paths: list[str] = Field(default_factory=list)
    target_path_globs: list[str] = Field(default_factory=list)
    pattern: str | None = None
    detector: str | None = None
    replacement: str | None = None
    mask_char: str | None = None
    unmasked_prefix: Annotated[int, Field(ge=0)] | None = None
    unmasked_suffix: Annotated[int, Field(ge=0)] | None = None
    custom_mark_payload_policy: str = "redact_all_leaves"
    metric_string_attribute_allowlist: dict[str, list[str]] = Field(default_factory=dict)

    @property
    def stand_in(self) -> str:
        return "[REDACTED]" if self.replacement is None else self.replacement

    @property
    def has_own_mask(self) -> bool:
        """Whether a match is masked in its detector's way, rather than by a count of characters."""
        is_counted = self.unmasked_prefix is not None or self.unmasked_suffix is not None
        return self.action == "mask" and self.detector is not None and not is_counted


class _Entry(_Table):
    enabled: bool = True
    mode: str = "builtin"
    priority: Annotated[int, Field(ge=-(2**31), lt=2**31)] = 100
    builtin: Builtin | None = None


class _Settings(_Entry):
    """With no `profiles`, the settings are themselves the one profile, and may leave surfaces out."""

    codec: str | None = None
    profiles: list[_Entry] = Field(default_factory=list)
    input: bool = True
    output: bool = True
    tool_input: bool = True
    tool_output: bool = True
    mark: bool = True


class Profile(NamedTuple):
    field: str  # where it is written
    mode: str
    priority: int
    surfaces: frozenset[str]
    builtin: Builtin


class Policy(NamedTuple):
    codec: str | None  # for a call that names none
    profiles: list[Profile]  # the enabled ones


def read_policy(config: dict[str, Any]) -> Policy:
    try:
        settings = _Settings.model_validate(config)
    except ValidationError as problem:
        raise ConfigError(map(_explained, problem.errors()[:50])) from None
    surfaces = frozenset(name for name in SURFACES if settings.profiles or getattr(settings, name))
    listed = {f"{REDACTION}.profiles[{index}]": each for index, each in enumerate(settings.profiles) if each.enabled}
    entries = listed if settings.profiles else {REDACTION: settings}
    profiles = [
        Profile(field, each.mode, each.priority, surfaces, each.builtin or Builtin()) for field, each in entries.items()
    ]
    return Policy(settings.codec, profiles)


def silent_faults(policy: Policy) -> Iterator[Finding]:
    """Those that some release's validation misses."""
    if policy.codec not in (None, *_CODECS):
        yield error("invalid-value", f"should be one of {', '.join(_CODECS)}", field=f"{REDACTION}.codec")
    for profile in policy.profiles:
        if profile.mode != "builtin":
            message = "should be 'builtin'; no Python wheel of Relay has another backend"
            yield error("invalid-value", message, field=f"{profile.field}.mode")
        for key in ("target_paths", "target_path_globs"):
            for index, path in enumerate(getattr(profile.builtin, key)):
                if not _POINTER.fullmatch(path):
                    field, hint = f"{profile.field}.builtin.{key}[{index}]", "start it with '/', and write '~' as '~0'"
                    yield error("invalid-value", "is no JSON pointer, so it matches nothing", field=field, hint=hint)


def _explained(fault: Any) -> Finding:
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    message = "should be a table" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
    return error("invalid-value", message, field=REDACTION + field)
