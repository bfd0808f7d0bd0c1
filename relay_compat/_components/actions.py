"""What a profile's action does to one string."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from relay_compat._components.detectors import DETECTORS, keep_ends
from relay_compat._components.policy import Builtin, Profile
from relay_compat._errors import ConfigError
from relay_compat._findings import error

Action = Callable[[str], str]

# Relay's engine takes linear time. Ours may backtrack, and then gives up, which leaves the payload out.
MATCH_SECONDS = 1.0
# Rust's word edges and flags that `regex` would read as something else.
_RUST_ONLY = re.compile(r"(?<!\\)(?:\\\\)*(?:\\[<>]|\\b\{|\(\?[a-zA-Z-]*[RU][a-zA-Z-]*[:)])")
_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{([^}]*)\})", re.A)


def action_of(profile: Profile) -> Action | None:
    """None for `remove`. Raises `ConfigError` for an action that we couldn't carry out as Relay does."""
    builtin = profile.builtin
    if builtin.action == "remove":
        return None
    matcher = _matcher(profile)
    if builtin.action in ("hash", "mask"):
        change = _hashed if builtin.action == "hash" else _masker(builtin)
        return _for_matches(matcher, lambda match: change(match[0])) if matcher else change
    if builtin.action not in ("redact", "regex_replace"):
        raise _fault(profile, "action", "should be 'remove', 'redact', 'regex_replace', 'hash' or 'mask'")
    if matcher is None:
        raise _fault(profile, "pattern", "is missing, and so is `detector`; this action needs one of them")
    if builtin.action == "redact":
        return _for_matches(matcher, lambda _: builtin.stand_in)
    return _for_matches(matcher, partial(_expanded, builtin.stand_in))


def _matcher(profile: Profile) -> Any:
    import regex

    detector, pattern = profile.builtin.detector, profile.builtin.pattern
    if detector is not None:
        if detector not in DETECTORS or pattern is not None:
            raise _fault(profile, "detector", f"should be one of {', '.join(DETECTORS)}, with no `pattern` beside it")
        pattern = DETECTORS[detector].pattern
    if pattern is None:
        return None
    if unlike := _RUST_ONLY.search(pattern):
        raise _fault(profile, "pattern", f"uses {unlike[0]}, which only Relay's own engine has")
    try:
        return regex.compile(pattern, regex.V1)
    except (regex.error, OverflowError, RecursionError) as problem:
        raise _fault(profile, "pattern", f"isn't a pattern that relay-compat can run: {problem}") from None


def _for_matches(matcher: Any, replace: Callable[[Any], str]) -> Action:
    return partial(matcher.sub, replace, timeout=MATCH_SECONDS)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _masker(builtin: Builtin) -> Action:
    mask = builtin.mask_char or "*"
    if builtin.has_own_mask:
        return lambda text: DETECTORS[str(builtin.detector)].mask(text, mask)
    return partial(keep_ends, mask=mask, first=builtin.unmasked_prefix or 0, last=builtin.unmasked_suffix or 0)


def _expanded(template: str, match: Any) -> str:
    """`$1`, `$name` and `${name}` are groups, or nothing if there is no such group; `$$` is a dollar."""
    groups = {str(index): text for index, text in enumerate((match[0], *match.groups()))} | match.groupdict()
    return _REFERENCE.sub(lambda found: found[1] or groups.get(found[2] or found[3]) or "", template)


def _fault(profile: Profile, key: str, message: str) -> ConfigError:
    return ConfigError([error("invalid-value", message, field=f"{profile.field}.builtin.{key}")])
