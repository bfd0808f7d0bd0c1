"""The pip lines of a Dockerfile, and the requirements files that they name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from relay_compat._detect.evidence import Clue, Evidence
from relay_compat._detect.image_files import ImageFiles
from relay_compat._detect.requirements import not_read, requirement, requirement_lines
from relay_compat._detect.shell import installed_by, words_of
from relay_compat._detect.texts import MANIFEST_LIMIT, logical_lines
from relay_compat._document.files import read_text
from relay_compat._errors import UnreadableError
from relay_compat._findings import error

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}$]*))?\})")
_BLANK_LINE = re.compile(r"(?m)^[ \t]*(?=\r?$)")
_MAY_INCLUDE = re.compile(r"""[\s"']-(?:[Uqv]*+[rc]|-requirement|-constraint)""")
# A file that the build writes, or takes from another stage, is not the project's to have.
_MADE_BY_THE_BUILD = re.compile(r"(?:>|<<\w+|\s-o|\s--output(?:-file)?)[ =]*+(\S+)|--from=(.*)")
_LONGEST_VALUE = 2000
_LONGEST_LINE = 65536


def dockerfile(path: Path) -> Iterator[Clue]:
    text = _BLANK_LINE.sub("#", read_text(path, MANIFEST_LIMIT))  # to Docker, neither ends an instruction
    stages, image, includes = 0, ImageFiles(path), []
    made = {"-", "stdin", *re.findall(r"[^\s/\"']+", " ".join(map("".join, _MADE_BY_THE_BUILD.findall(text))))}
    for number, instruction, rest in _instructions(text, path):
        if instruction == "FROM":
            stages += 1
        elif instruction == "WORKDIR":
            image.enter(rest.strip("\"' "))
        elif instruction in ("COPY", "ADD"):
            image.copy(words_of(rest))
        elif "relay" in rest.lower() or _MAY_INCLUDE.search(rest):
            words = words_of(rest)
            image.mount(words)
            for flag, word in installed_by(words):
                if not flag:
                    yield from requirement(word, Evidence("dockerfile", str(path), number, condition=f"stage {stages}"))
                elif file := image.find(word):
                    includes.append((number, f"{flag} {os.path.relpath(file, path.parent)}"))
                elif word.rpartition("/")[2] not in made:
                    yield not_read(word, "it isn't among the project's files", str(path), number)
    yield from requirement_lines(path, includes, "requirements")


def _instructions(text: str, path: Path) -> Iterator[tuple[int, str, str]]:
    """Each with its line's number and its arguments, in which `ARG` and `ENV` are filled in."""
    variables: dict[str, str] = {}
    for number, line in logical_lines(text):
        line = _expanded(line, variables) if len(line) <= _LONGEST_LINE else line
        if len(line) > _LONGEST_LINE:
            message = f"has an instruction longer than the limit of {_LONGEST_LINE} characters"
            raise UnreadableError([error("input-too-large", message, path=str(path), line=number)])
        instruction, rest = (*line.split(None, 1), "", "")[:2]
        if instruction.upper() in ("ARG", "ENV"):
            variables |= _assignments(words_of(rest), instruction.upper())
        elif instruction.upper() in ("FROM", "WORKDIR", "COPY", "ADD", "RUN"):
            yield number, instruction.upper(), rest
        else:  # such as a line of a here-document, which has no instruction
            yield number, "RUN", line


def _expanded(line: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda use: variables.get(use[1] or use[2]) or use[3] or use[0], line)


def _assignments(words: list[str], instruction: str) -> dict[str, str]:
    if instruction == "ENV" and words and "=" not in words[0]:
        words = [f"{words[0]}={' '.join(words[1:])}"]
    return {name: value[:_LONGEST_VALUE] for name, _, value in (word.partition("=") for word in words) if value}
