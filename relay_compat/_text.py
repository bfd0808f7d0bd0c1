"""Makes users' text safe to show."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """One line, with every control or invisible character spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {each.lower(): each for each in known}
    return next((spellings[match] for match in get_close_matches(word[:80].lower(), spellings, 1)), None)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
