"""Makes users' text safe to show."""

import re
from collections.abc import Iterable

MASK = "***"
# Greedy up to the last "@": an unescaped password may hold "/", "?" or "@" itself.
_USER_INFO = re.compile(r"(?<=://)\S*@")
_QUERY = re.compile(r"(://[^\s?#]*[?#])\S*[^\s)'\",;]")
# A variable's name or a file's path. Anything else in such a field may be the secret itself, typed in the wrong place.
PLACE = re.compile(r"[A-Z_][A-Z0-9_]*|[./~]\S*")


def printable(text: str) -> str:
    """One line, with every control or invisible character spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def mask_urls(text: str) -> str:
    """Hides the user info and the query of every URL in `text`; both carry credentials in practice."""
    return _QUERY.sub(rf"\1{MASK}", _USER_INFO.sub(f"{MASK}@", text))


def mask_url(url: str) -> str:
    """The same for text that is meant to be one URL, however malformed."""
    return re.sub(r"(?s)([?#]).+", rf"\1{MASK}", re.sub(r"(?s)^(\w+://|).*@", rf"\1{MASK}@", url))


def place_or_mask(text: str) -> str:
    return text if PLACE.fullmatch(text) else MASK


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {each.lower(): each for each in known}
    return next((spellings[match] for match in get_close_matches(word[:80].lower(), spellings, 1)), None)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
