"""The pip lines of a Dockerfile."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from relay_compat._detect.evidence import Evidence
from relay_compat._detect.requirements import requirement
from relay_compat._detect.texts import MANIFEST_LIMIT, logical_lines
from relay_compat._document.files import read_text
from relay_compat._errors import UnreadableError
from relay_compat._findings import error

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}$]*))?\})")
_BLANK_LINE = re.compile(r"(?m)^[ \t]*(?=\r?$)")
_INSTALLER = re.compile(r"(?:^|/)(?:pip[\d.]*|pipx|pipenv|uv|poetry|pdm)$|^\$\{?(?:PIP|UV)\b")
# What follows one of these is a path or a bare name, and is not installed.
_TAKES_A_VALUE = re.compile(
    r"[<>&]+|-[tfiP]|--(?:target|prefix|root|src|directory|project|group|find-links|[\w-]*(?:-url|-dir|-binary|package))"
)
_LONGEST_VALUE = 2000
_LONGEST_LINE = 65536


def dockerfile(path: Path) -> Iterator[Evidence]:
    variables: dict[str, str] = {}
    stages = 0
    text = _BLANK_LINE.sub("#", read_text(path, MANIFEST_LIMIT))  # to Docker, neither ends an instruction
    for number, line in logical_lines(text):
        line = _expanded(line, variables) if len(line) <= _LONGEST_LINE else line
        if len(line) > _LONGEST_LINE:
            message = f"has an instruction longer than the limit of {_LONGEST_LINE} characters"
            raise UnreadableError([error("input-too-large", message, path=str(path), line=number)])
        instruction, rest = (*line.split(None, 1), "", "")[:2]
        instruction = instruction.upper()
        if instruction == "FROM":
            stages += 1
        elif instruction in ("ARG", "ENV"):
            variables |= _assignments(_words(rest), instruction)
        elif "relay" in line.lower():
            # A line of a here-document has no instruction.
            for word in _installed(_words(rest if instruction == "RUN" else line)):
                yield from requirement(word, Evidence("dockerfile", str(path), number, condition=f"stage {stages}"))


def _expanded(line: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda use: variables.get(use[1] or use[2]) or use[3] or use[0], line)


def _assignments(words: list[str], instruction: str) -> dict[str, str]:
    if instruction == "ENV" and words and "=" not in words[0]:
        words = [f"{words[0]}={' '.join(words[1:])}"]
    return {name: value[:_LONGEST_VALUE] for name, _, value in (word.partition("=") for word in words) if value}


def _words(command: str) -> list[str]:
    """As a shell splits it, so that an unquoted `nemo-relay>=0.7` is the redirection that it really is."""
    if command.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(word) for word in json.loads(command)]
    lexer = shlex.shlex(re.sub(r"\s#.*", "", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # a quote that closes on a later line
        return command.split()


def _installed(words: list[str]) -> Iterator[str]:
    """The arguments of each `pip install`, or its like, among `words`."""
    installer = installing = False
    for before, word in pairwise(["", *words]):
        if not word.strip(";&|()"):
            installer = installing = False
        elif installing and not _TAKES_A_VALUE.fullmatch(before):
            yield word
        elif before in ("-c", "-lc", "-ec") and " " in word:
            yield from _installed(_words(word))
        else:
            installing = installing or (installer and word in ("install", "add"))
            installer = installer or bool(_INSTALLER.search(word))
