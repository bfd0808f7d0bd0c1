"""What a profile does to a payload: Relay's built-in detectors, the action on one string, and the paths to it."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from relay_compat._errors import ConfigError
from relay_compat._findings import error
from relay_compat._redaction.policy import Builtin, Profile


def keep_ends(text: str, mask: str, first: int = 0, last: int = 0) -> str:
    hidden = len(text) - first - last
    return text[:first] + mask * hidden + text[first + hidden :] if hidden > 0 else text


def _keep_last_digits(text: str, mask: str) -> str:
    hidden = len(re.findall("[0-9]", text)) - 4
    return re.sub("[0-9]", lambda _: mask, text, count=hidden) if hidden > 0 else text


def _keep_last_group(text: str, mask: str, separator: str, width: int) -> str:
    *groups, last = text.split(separator)
    return separator.join([*(group and mask * width for group in groups), last])


def _keep_domain(text: str, mask: str) -> str:
    return keep_ends(text, mask, 1, len(text) - text.index("@"))


def _keep_host(text: str, mask: str) -> str:
    scheme, _, address = text.partition("://")
    authority, *rest = re.split(r"[/\\?#]", address, maxsplit=1)
    if not (host := authority.rpartition("@")[2]):
        return keep_ends(text, mask)
    return f"{scheme}://{host}/{mask}" if rest else f"{scheme}://{host}"


def _keep_scheme(text: str, mask: str) -> str:
    scheme, token = text.split(maxsplit=1)
    return f"{scheme} {keep_ends(token, mask, last=4)}"


def _keep_jwt_header(text: str, mask: str) -> str:
    header, claims, signature = text.split(".")
    return f"{header}.{keep_ends(claims, mask)}.{keep_ends(signature, mask, last=6)}"


class Detector(NamedTuple):
    pattern: str  # for the `regex` package
    mask: Callable[[str, str], str]
    sample: str  # a made-up text that it matches whole


_HEX = "[0-9a-fA-F]"
_GROUP = f"{_HEX}{{1,4}}"
# The first that fits is taken, so their order decides where a match ends.
_IPV6_FORMS = (
    f"(?:{_GROUP}:){{7}}{_GROUP}",
    f"(?:{_GROUP}:){{1,7}}:",
    *(f"(?:{_GROUP}:){{1,{7 - after}}}(?::{_GROUP}){{1,{after}}}" for after in range(1, 7)),
    f":(?:(?::{_GROUP}){{1,7}}|:)",
)
_WORD = "[A-Za-z0-9_-]"
# Tried only where such a run starts, or a long one would take quadratic time.
_LOCAL_PART = r"(?:\G|(?<![A-Za-z0-9._%+-]))[A-Za-z0-9._%+-]++"
_keep_last_four = partial(keep_ends, last=4)

DETECTORS = {
    "email": Detector(_LOCAL_PART + r"@[A-Za-z0-9.-]+\.[A-Za-z]{2,}", _keep_domain, "jo.canary@example.com"),
    "phone": Detector(r"\+?[0-9][0-9()\s-]{6,}[0-9]", _keep_last_digits, "+1 202-555-0143"),
    "api_key": Detector(rf"\b[srpa]k-{_WORD}{{8,}}", partial(keep_ends, first=3, last=4), "sk-canaryCanaryCanary"),
    "ip_address": Detector(
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b", partial(_keep_last_group, separator=".", width=3), "203.0.113.57"
    ),
    "ipv6": Detector(
        "|".join(_IPV6_FORMS), partial(_keep_last_group, separator=":", width=4), "2001:db8:a1:b2:c3:d4:e5:f6"
    ),
    "url": Detector(r"https?://\S+", _keep_host, "https://canary.invalid/private?to=canary"),
    "uuid": Detector(
        rf"\b{_HEX}{{8}}-{_HEX}{{4}}-[1-8]{_HEX}{{3}}-[89abAB]{_HEX}{{3}}-{_HEX}{{12}}\b",
        _keep_last_four,
        "cafecafe-face-4ace-beef-decadefacade",
    ),
    "bearer_token": Detector(r"(?i)\bBearer\s+[A-Za-z0-9._~+/-]{12,}={0,2}\b", _keep_scheme, "Bearer canarycanarycan"),
    "jwt": Detector(rf"\beyJ{_WORD}+\.{_WORD}+\.{_WORD}+\b", _keep_jwt_header, "eyJcanary.claimscanary.signedcanary"),
    "credit_card": Detector(r"\b(?:\d[ -]?){13,19}\b", _keep_last_digits, "4111 1111 1111 1111"),
    "aws_access_key_id": Detector(
        r"\b(?:A3T[A-Z0-9]|A(?:KI|SI|BI|CC|GP|ID|IP|NP|NV|PK|RO|US)A)[A-Z0-9]{16}\b",
        partial(keep_ends, first=4, last=4),
        "AKIA" + "CANARYXX" * 2,
    ),
    "aws_secret_access_key": Detector(r"\b[A-Za-z0-9/+=]{40}\b", _keep_last_four, "canaryXX" * 5),
    "gcp_api_key": Detector(rf"\bAIza{_WORD}{{35}}\b", partial(keep_ends, first=6, last=4), "AIza" + "canaryX" * 5),
    "azure_storage_account_key": Detector(r"\b[A-Za-z0-9+/]{86}==", _keep_last_four, "canary" * 14 + "XX=="),
}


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


Path = tuple[str, ...]
Selector = tuple[str | None, ...]  # None is any one key or index
GONE: Any = object()


class Rule:
    def __init__(self, profile: Profile) -> None:
        builtin = profile.builtin
        self.action = action_of(profile)
        globs = (tuple(None if step == "*" else step for step in _steps(each)) for each in builtin.target_path_globs)
        self.selectors: list[Selector] = [*map(_steps, builtin.target_paths), *globs]

    def apply(self, value: Any, at: Path = ()) -> Any:
        """`at` is where `value` lies in its payload. With no paths, the action is for every string."""
        if self.selectors:
            selectors = self.selectors
            for key in at:
                selectors = _below(selectors, key)
            result = self._at(selectors, value)
        else:
            result = self._everywhere(value)
        return None if result is GONE else result

    def selected(self, value: Any) -> dict[Path, Any]:
        return dict(_selected(self.selectors, value, ()))

    def _at(self, selectors: list[Selector], value: Any) -> Any:
        if () in selectors:
            if self.action is None:
                return GONE
            if isinstance(value, str):
                return self.action(value)
        if not selectors:
            return value
        return rebuilt(value, lambda key, item: self._at(_below(selectors, key), item))

    def _everywhere(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.action(value) if self.action else GONE
        return rebuilt(value, lambda _, item: self._everywhere(item))


def rebuilt(value: Any, change: Callable[[str, Any], Any]) -> Any:
    """`value` with each child changed. One that is `GONE` loses its key, or leaves a null in its list."""
    if isinstance(value, dict):
        return {key: new for key, item in value.items() if (new := change(key, item)) is not GONE}
    if isinstance(value, list):
        changed = (change(str(index), item) for index, item in enumerate(value))
        return [None if new is GONE else new for new in changed]
    return value


def _steps(pointer: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def _below(selectors: list[Selector], key: str) -> list[Selector]:
    return [each[1:] for each in selectors if each and each[0] in (key, None)]


def _selected(selectors: list[Selector], value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if () in selectors:
        yield path, value
    if selectors and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _selected(_below(selectors, str(key)), item, (*path, str(key)))
