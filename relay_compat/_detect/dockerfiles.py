"""The pip lines of a Dockerfile, and the requirements files that they name."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path, PurePosixPath

from relay_compat._detect.evidence import Clue, Evidence
from relay_compat._detect.parsing import MANIFEST_LIMIT, logical_lines
from relay_compat._detect.requirements import not_read, requirement, requirement_lines
from relay_compat._detect.workspaces import folders_above
from relay_compat._errors import UnreadableError
from relay_compat._files import read_text
from relay_compat._findings import error

_SPECIAL = re.compile(r"""["'\\<>&|;()#]""")
_INSTALLER = re.compile(r"(?:^|/)(?:pip[\d.]*|pipx|pipenv|uv|poetry|pdm)$|^\$\{?(?:PIP|UV)\b")
# What follows one of these is a path or a bare name, and is not installed.
_TAKES_A_VALUE = re.compile(
    r"[<>&]+|-[tfiP]|--(?:target|prefix|root|src|directory|project|group|find-links|[\w-]*(?:-url|-dir|-binary|package))"
)
_INCLUDE = re.compile(r"(?:-[Uqv]*([rc])|--(r)equirements?|--(c)onstraints?)=?(?P<file>.*)")
_MOST_SOURCES = 50  # that are tried for one place in the image
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}$]*))?\})")
_BLANK_LINE = re.compile(r"(?m)^[ \t]*(?=\r?$)")
_MAY_INCLUDE = re.compile(r"""[\s"']-(?:[Uqv]*+[rc]|-requirement|-constraint)""")
# A file that the build writes, or takes from another stage, is not the project's to have.
_MADE_BY_THE_BUILD = re.compile(r"(?:>|<<\w+|\s-o|\s--output(?:-file)?)[ =]*+(\S+)|--from=(.*)")
_LONGEST_VALUE = 2000
_LONGEST_LINE = 65536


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


class ImageFiles:
    def __init__(self, dockerfile: Path) -> None:
        self.dockerfile, self.workdir = dockerfile, "/"
        self.copies: dict[str, list[str]] = {}  # to each place in the image, from the build's context

    def enter(self, folder: str) -> None:
        self.workdir = self._absolute(folder)

    def copy(self, words: list[str]) -> None:
        paths = [word for word in words if not word.startswith("--")]
        if paths and not any(word.startswith("--from") for word in words):
            self.copies.setdefault(self._absolute(paths[-1]), []).extend(paths[:-1])

    def mount(self, words: list[str]) -> None:
        for word in words:
            if word.startswith("--mount="):
                keys = dict(part.partition("=")[::2] for part in word.removeprefix("--mount=").split(","))
                target = keys.get("target") or keys.get("dst") or keys.get("destination")
                if target and keys.get("type", "bind") == "bind" and "from" not in keys:
                    self.copy([keys.get("source") or keys.get("src") or ".", target])

    def find(self, path: str) -> Path | None:
        """The build's context isn't written down. It is taken to be the nearest folder that has the file."""
        sources = [*self._sources(self._absolute(path)), path]
        for context in self._contexts():
            for source in sources:
                if os.path.isfile(found := os.path.normpath(context / source.lstrip("/"))):
                    return Path(found)
        return None

    def _contexts(self) -> Iterator[Path]:
        yield self.dockerfile.parent
        yield from folders_above(self.dockerfile.parent)

    def _sources(self, wanted: str) -> Iterator[str]:
        yield from self._copied_to(wanted)
        for folder in PurePosixPath(wanted).parents:
            below = posixpath.relpath(wanted, folder)
            for source in self._copied_to(str(folder)):
                yield posixpath.join(source, below)
                if fnmatchcase(below, posixpath.basename(source)):
                    yield posixpath.join(posixpath.dirname(source), below)

    def _copied_to(self, place: str) -> Iterator[str]:
        """The last copy wins."""
        return reversed(self.copies.get(place, [])[-_MOST_SOURCES:])

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))[:4096]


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
