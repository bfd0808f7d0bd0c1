"""Makes up a text that a regular expression matches: "SECRET-[a-z]+" gives something like "SECRET-qhvbna"."""

import re
import string
import warnings
from importlib import import_module
from random import Random
from typing import Any

_ALPHABETS = (string.ascii_lowercase + string.ascii_uppercase + string.digits, " -_.@:/+")
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "NOT_DIGIT": r"\D", "NOT_WORD": r"\W", "NOT_SPACE": r"\S"}
_REPEATS = 6
_LONGEST = 1000


def sample_of(pattern: str, seed: int) -> str | None:
    """None for a pattern that is beyond this, or that Python reads differently from Rust."""
    try:
        with warnings.catch_warnings(action="error"):  # as of [[:alpha:]], which Python takes for something else
            text = _text(import_module("re._parser").parse(pattern), Random(seed))
            return text if text and re.search(pattern, text) else None
    except (re.error, FutureWarning, ValueError, OverflowError, RecursionError):
        return None


def _text(parts: Any, random: Random) -> str:
    text = "".join(_part(operation.name, argument, random) for operation, argument in parts)
    return _within_limit(text)


def _part(operation: str, argument: Any, random: Random) -> str:
    if operation == "LITERAL":
        return chr(argument)
    if operation == "AT":
        return ""
    if operation == "SUBPATTERN":
        return _text(argument[-1], random)
    if operation == "BRANCH":
        return _text(argument[1][0], random)
    if operation in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, repeated = argument
        text = ""
        for _ in range(min(max(least, _REPEATS), most, _LONGEST)):
            text = _within_limit(text + _text(repeated, random))
        return text
    for alphabet in _ALPHABETS:  # letters and digits first, since nothing on the way escapes them
        if fitting := [char for char in alphabet if _is_among(char, operation, argument)]:
            return random.choice(fitting)
    raise ValueError(operation)


def _is_among(char: str, operation: str, argument: Any) -> bool:
    if operation == "IN":
        names = [each.name for each, _ in argument]
        return any(_is_among(char, each.name, value) for each, value in argument) != ("NEGATE" in names)
    if operation == "RANGE":
        return bool(argument[0] <= ord(char) <= argument[1])
    if operation == "CATEGORY":
        return bool(re.match(_CATEGORIES[argument.name.removeprefix("CATEGORY_")], char))
    is_same: bool = ord(char) == argument
    return {"ANY": True, "LITERAL": is_same, "NOT_LITERAL": not is_same}.get(operation, False)


def _within_limit(text: str) -> str:
    if len(text) > _LONGEST:
        raise OverflowError
    return text
