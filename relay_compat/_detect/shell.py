"""What a shell command has pip, or its like, install."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

_SPECIAL = re.compile(r"""["'\\<>&|;()#]""")
_INSTALLER = re.compile(r"(?:^|/)(?:pip[\d.]*|pipx|pipenv|uv|poetry|pdm)$|^\$\{?(?:PIP|UV)\b")
# What follows one of these is a path or a bare name, and is not installed.
_TAKES_A_VALUE = re.compile(
    r"[<>&]+|-[tfiP]|--(?:target|prefix|root|src|directory|project|group|find-links|[\w-]*(?:-url|-dir|-binary|package))"
)
_INCLUDE = re.compile(r"(?:-[Uqv]*([rc])|--(r)equirements?|--(c)onstraints?)=?(?P<file>.*)")


def words_of(command: str) -> list[str]:
    """As a shell splits it, so that an unquoted `nemo-relay>=0.7` is the redirection that it really is."""
    if not _SPECIAL.search(command):  # shlex is slow
        return command.split()
    if command.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(word) for word in json.loads(command)]
    lexer = shlex.shlex(re.sub(r"\s#.*", "", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # a quote that closes on a later line
        return command.split()


def installed_by(words: list[str]) -> Iterator[tuple[str | None, str]]:
    """Each argument of each `pip install` among `words`. A file comes with its flag, "-r" or "-c"."""
    for before, word in _arguments(words):
        flag, joined = _INCLUDE.fullmatch(before), _INCLUDE.fullmatch(word)
        if flag and not flag["file"]:
            yield _short(flag), word
        elif joined and joined["file"]:
            yield _short(joined), joined["file"]
        elif not _TAKES_A_VALUE.fullmatch(before):
            yield None, word


def _short(flag: re.Match[str]) -> str:
    return "-r" if "r" in flag.group(1, 2) else "-c"


def _arguments(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each with the word before it."""
    installer = installing = False
    for before, word in pairwise(["", *words]):
        if not word.strip(";&|()"):
            installer = installing = False
        elif installing:
            yield before, word
        elif before in ("-c", "-lc", "-ec") and " " in word:
            yield from _arguments(words_of(word))
        else:
            installing = installer and word in ("install", "add")
            installer = installer or bool(_INSTALLER.search(word))
