"""Relay's built-in detectors: what each one matches, and what its mask leaves readable."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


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
