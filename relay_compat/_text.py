"""Makes users' text safe to show."""

import os
import re
from collections.abc import Iterable, Sequence

# Controls, line breaks, bytes that aren't text, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with every control or invisible character spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def usable_path(path: str) -> str:
    """As `printable`, for a path that a program will open: wide spaces and joiners, which do no harm, stay."""
    return _UNSAFE.sub(lambda found: printable(found[0]), path)


def shell_word(word: str) -> str:
    """Quotes a word for a shell, on one line that neither a terminal nor a CI runner takes for a command."""
    from shlex import quote

    if not _UNSAFE.search(word) and "##" not in word:
        return quote(word)
    spelled = (chr(byte) if re.match(rb"[\w./ -]", bytes([byte])) else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(spelled)}'"


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {each.lower(): each for each in known}
    return next((spellings[match] for match in get_close_matches(word[:80].lower(), spellings, 1)), None)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], most: int = 8) -> str:
    """Joins words, as in "a, b and c" or "a, b and 7 more"."""
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
