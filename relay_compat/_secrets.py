"""What a secret is, and how it is hidden. Whatever we print, log or warn of goes by this module.

Hiding errs on the side of too much, and warning on the side of too little; all that we warn of is hidden.
The patterns stay uncompiled, since most processes need none of them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "***"

_CREDENTIAL_NAME = (
    r"(?i)authorization|authentication|cookie|secret|passw|credential|honeycomb-team"
    r"|(?:key|token|auth|dsn)(?![a-z]|[-_](?:type|scheme))"
)
_SUSPECT_NAME = r"(?i)header|auth|bearer|pwd|token|apikey"
_HARMLESS_SETTINGS = ("key", "key_prefix")  # of an attribute mapping, and of a bucket
_POINTER_NAME = r"(_env|_var|_file)$|^private_key$"
_PLACE = r"[A-Z_][A-Z0-9_]*|[./~]\S*"
_LOGIN_VALUE = r"(?:Bearer|Basic)(?: |%20)\S+"
_STAND_IN = r"\$\{|\$[A-Z_]{2}|\{\{|<[^<>]+>|\A\s*\Z"

_LOGIN_IN_TEXT = r"(?i)(\bbearer|\bbasic(?= +\S{8})|(?<!\S)(?:-u|--user)(?= +\S+:)) +['\"]?[^\s'\"]+"
_TOKEN_IN_TEXT = r"(?i)(?<![a-z\d])(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{20,}"
_ASSIGNMENT_IN_TEXT = r"(?<![\w.-])([\w.-]++)=(?!\$\{)"  # as in a connection string, or a list of variables
_URL_START = r"\w+://|\$\{|[^\s:]+:\S*@"
_SHORTEST_KNOWN = 4  # hiding anything shorter would garble the text around it

_hidden: dict[str, str] = {}  # each value, with the name of its variable


def hide(variable: str, *values: str) -> None:
    """From now on, every mask here hides these values too. A document's variable was filled in with them."""
    _hidden.update(dict.fromkeys(values, variable))


def name_hidden(text: str) -> str:
    """Puts `${NAME}` back in place of each variable's value, so that two texts can still be told apart."""
    values = sorted((value for value in _hidden if len(value) >= _SHORTEST_KNOWN), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, values)), lambda found: f"${{{_hidden[found[0]]}}}", text) if values else text


def mask_hidden(text: str) -> str:
    return mask_known(text, _hidden) if _hidden else text


def is_literal_credential(header: str, value: str) -> bool:
    is_credential = re.search(_CREDENTIAL_NAME, header) or re.fullmatch(_LOGIN_VALUE, value)
    return bool(is_credential) and not re.search(_STAND_IN, value)


def may_hold_secret(name: str) -> bool:
    """By the name of a key, a variable or a flag."""
    return name not in _HARMLESS_SETTINGS and bool(re.search(_SUSPECT_NAME, name) or re.search(_CREDENTIAL_NAME, name))


def is_pointer(name: str) -> bool:
    """Whether a key of this name only says where a secret is."""
    return bool(re.search(_POINTER_NAME, name))


def is_place(text: str) -> bool:
    """A variable's name or a file's path. Anything else under a pointer may be the secret, typed in the wrong place."""
    return bool(re.fullmatch(_PLACE, text))


def after_secret_flags(items: list[Any]) -> Iterator[tuple[Any, bool]]:
    """Each item, and whether it follows one like "--token"."""
    for before, item in zip([None, *items], items, strict=False):
        is_flag = isinstance(before, str) and re.fullmatch(r"--?[\w-]+", before)
        yield item, bool(is_flag) and may_hold_secret(str(before))


def mask_known(text: str, secrets: Iterable[str]) -> str:
    """Hides values that are known to be secret, wherever `text` quotes them."""
    for secret in sorted(secrets, key=len, reverse=True):  # one may be part of another
        if len(secret) >= _SHORTEST_KNOWN:
            text = text.replace(secret, MASK)
    return text


def mask_value(text: str) -> str:
    """Hides what looks like a secret inside a longer value, and keeps the number of lines."""
    if "\n" not in text and re.match(_URL_START, text):
        text = mask_url(text)
    text = re.sub(_TOKEN_IN_TEXT, MASK, mask_logins(text))
    for assignment in re.finditer(_ASSIGNMENT_IN_TEXT, text):
        if may_hold_secret(assignment[1]):
            return text[: assignment.end()] + "\n".join(MASK for _ in text[assignment.end() :].split("\n"))
    return text


def mask_logins(text: str) -> str:
    return re.sub(_LOGIN_IN_TEXT, rf"\1 {MASK}", mask_urls(text))


def mask_urls(text: str) -> str:
    """Hides the user info and the query of every URL in `text`; both carry credentials in practice."""
    text = mask_hidden(text)
    if "://" not in text:
        return text
    return re.sub(r"://(\S+)", lambda found: f"://{_mask_within_sentence(found[1])}", text)


def mask_url(url: str) -> str:
    """The same for text that is meant to be one URL, however malformed."""
    return re.sub(r"(?s)([?#]).+", rf"\1{MASK}", re.sub(r"(?s)^(\w+://|).*@", rf"\1{MASK}@", mask_hidden(url)))


def _mask_within_sentence(address: str) -> str:
    if "@" in address:  # the last one: an unescaped password may hold "/", "?" or "@" itself
        address = f"{MASK}@{address.rpartition('@')[2]}"
    url = address.rstrip(")'\",;")
    return re.sub(r"([?#]).+", rf"\1{MASK}", url) + address[len(url) :]
