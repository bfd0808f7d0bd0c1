"""Reads what a Dockerfile installs: its pip lines, the requirements files that they name, and the gateway."""

import json
import os
import posixpath
import re
import shlex
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, pairwise, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from relay_compat._detect.evidence import UNREAD, Clue, Evidence
from relay_compat._detect.mentions import gateway_download, has_version, unchecked_mention, versions_named
from relay_compat._detect.parsing import MANIFEST_LIMIT, logical_lines
from relay_compat._detect.ranges import ANY
from relay_compat._detect.requirements import not_read, requirement, requirement_lines
from relay_compat._detect.workspaces import folders_above
from relay_compat._errors import UnreadableError
from relay_compat._files import read_text
from relay_compat._findings import error

Lines = list[tuple[int, str]]

_BLANK_LINE = re.compile(r"(?m)^[ \t]*(?=\r?$)")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)(?::?-(?P<default>[^}$]*))?\})")
_QUOTED_OR_VARIABLE = re.compile(rf""""[^"]*+"|'[^']*+'|{_VARIABLE.pattern}""")
_SET_BY_THE_SHELL = re.compile(r"""(?:^|[\s;&(|])(\w++)=(?!"?\$\{?\1\b[}"\s])|\b(?:for|read) (\w+)""")
# These may set any variable. A script that only activates an environment or a toolchain is trusted not to.
_ACTIVATES = r"\S{0,200}(?:activate|conda\.sh|nvm\.sh|/env|profile|bashrc)\b"
_SETS_ANY = re.compile(
    rf"""(?:^|[;&("']|\bthen)\s{{0,20}}+(?:(?:\.|source) ++(?!{_ACTIVATES})"""
    r"""|(?:export|eval) ["']?\$\((?:cat|grep|xargs|sed)\b)"""
)
_MAY_INCLUDE = re.compile(r"""[\s"']-(?:[Uqv]*+[rc]|-requirement|-constraint)""")
# A file that the build writes, or takes from another stage, is not the project's to have.
_MADE_BY_THE_BUILD = re.compile(r"(?:>|<<\w+|\s-o|\s--output(?:-file)?)[ =]*+(\S+)|--from=(.*)")

# pip has no override, so this stands in for one.
_FORCED = re.compile(r"""install (?:-\S++ ++){0,9}?--no-deps ++(?:-\S++ ++){0,9}["']?nemo[-_]relay==([\w.]+)""")
_UPGRADES = re.compile(r"\s(?:-[qv]*+U|--upgrade\b|--(?:force-)?reinstall\b)")
_INSTALLS_PINS = re.compile(  # from a lock, from a file, or with the project itself
    rf"""\b(?:(?:uv|pip|pdm|poetry|pipenv)[ -]sync|(?:pdm|poetry|pipenv) install|env (?:create|update))\b"""
    rf"""|^(?>.*?\binstall\b).*?(?:{_MAY_INCLUDE.pattern}|\s["']?[./]|\.whl)"""
)
_RELAY = re.compile(r"(?i)nemo.relay")
_EXTRAS = re.compile(r"(?<=\w)\[[^][]*+\]")
_SPECIAL = re.compile(r"""["'\\<>&|;()#]""")
_INSTALLER = re.compile(r"(?:^|/|^-m)(?:pip[\d.]*|pipx|pipenv|uv|poetry|pdm)$|^\$\{?(?:PIP|UV)\b")
# What follows one of these is a path or a bare name, and is not installed.
_TAKES_A_VALUE = re.compile(
    r"[<>&]+|-[tfiP]|--(?:target|prefix|root|src|directory|project|group|find-links|[\w-]*(?:-url|-dir|-binary|package))"
)
_INCLUDE = re.compile(r"(?:-[Uqv]*([rc])|--(r)equirements?|--(c)onstraints?)=?(?P<file>.*)")

_LONGEST_VALUE = 2000
_LONGEST_LINE = 65536
_MOST_STAGES = 200
_MOST_SOURCES = 50  # of one place in the image, or of one variable


class _Instruction(NamedTuple):
    number: int
    name: str
    arguments: str
    here_document: Lines


@dataclass
class _Stage:
    """A stage's own state. It ends with the stage, unless a later one is built `FROM` it."""

    number: int = 0
    workdir: str = "/"
    variables: dict[str, str] = field(default_factory=dict)
    from_env: set[str] = field(default_factory=set)
    arguments: dict[str, tuple[str, ...]] = field(default_factory=dict)  # behind each variable, as NAME=default

    def declare(self, instruction: _Instruction, preamble: "_Stage") -> None:
        """Follows an `ARG` or an `ENV`. A bare `ARG` takes the value from before the first `FROM`."""
        values = {}
        for name, value in _assignments(instruction):
            if value is not None:
                values[name] = _expanded(value, self.variables)[:_LONGEST_VALUE]
                own = [f"{name}={values[name]}"] if instruction.name == "ARG" else []
                self.arguments[name] = (*own, *self.arguments_in(value))
            else:
                self.arguments[name] = preamble.arguments.get(name, (f"{name}=",))
                if name in preamble.variables:
                    values[name] = preamble.variables[name]
        for name, value in values.items():
            if instruction.name == "ENV":
                self.from_env.add(name)
            elif name in self.from_env and value != self.variables[name]:
                value = f"${name}"  # Docker's builders disagree on which of the two wins
            self.variables[name] = value

    def arguments_in(self, text: str) -> tuple[str, ...]:
        return tuple(islice((each for name in _names(text) for each in self.arguments.get(name, ())), _MOST_SOURCES))

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))[:4096]


def dockerfile(path: Path) -> Iterator[Clue]:
    text = _BLANK_LINE.sub("#", read_text(path, MANIFEST_LIMIT))  # to Docker, neither ends an instruction
    build = _Build(path, text)
    for instruction in _instructions(text, path):
        for clue in build.follow(instruction):
            yield build.completed(clue) if isinstance(clue, Evidence) else clue
    yield from requirement_lines(path, build.includes, "requirements")


class _Build:
    """Follows a Dockerfile's instructions in order, as far as they bear on what is installed."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.includes: Lines = []  # the requirements files that are installed, as lines that include them
        self._stage = self._preamble = _Stage()
        self._named_stages: dict[str, _Stage] = {}
        self._arguments: dict[str, tuple[str, ...]] = {}  # behind each word of the lines that name Relay
        self._text = text
        self._copies: dict[str, list[str]] = {}  # to each place in the image, from the build's context
        self._here_documents: dict[str, Lines] = {}  # by their place in the image
        written = " ".join(map("".join, _MADE_BY_THE_BUILD.findall(text)))
        self._made = {"-", "stdin", *re.findall(r"[^\s/\"']+", written)}

    @cached_property
    def _floats(self) -> bool:
        """Whether the build installs none of the project's pins, or upgrades Relay after it has."""
        floats = True
        for command in (part for _, line in logical_lines(self._text) for part in re.split(r"[;&|]", line)):
            if _INSTALLS_PINS.search(command):
                floats = False
            elif _UPGRADES.search(command) and _RELAY.search(command):
                floats = True
        return floats and "_CONSTRAINT" not in self._text  # PIP_CONSTRAINT and UV_CONSTRAINT hold for every command

    def follow(self, instruction: _Instruction) -> Iterator[Clue]:
        number, name, arguments, here_document = instruction
        if name == "FROM" or "--from=" in arguments:
            image = _expanded(arguments, (self._preamble if name == "FROM" else self._stage).variables)
            yield from [unchecked_mention(self._item(number))] if has_version(image) else ()
        if name == "FROM":
            self._begin_stage(number, _expanded(arguments, self._preamble.variables))
        elif name in ("ARG", "ENV"):
            self._stage.declare(instruction, self._preamble)
        elif name == "WORKDIR":
            self._stage.workdir = self._stage.absolute(_expanded(arguments, self._stage.variables).strip("\"' "))
        elif name in ("COPY", "ADD"):
            arguments = self._command(number, arguments, self._stage.variables)
            self._copy(_words(arguments), here_document)
            yield from filter(None, [gateway_download(arguments, self._item(number))])
        elif name != "LABEL":
            commands = [(number, arguments if name in ("RUN", "CMD", "ENTRYPOINT") else f"{name} {arguments}")]
            commands += here_document
            unknown = {"".join(names) for _, command in commands for names in _SET_BY_THE_SHELL.findall(command)}
            if any(_SETS_ANY.search(command) for _, command in commands):
                unknown.update(each for _, command in commands for each in _names(command))
            variables = ChainMap({each: f"${each}" for each in unknown}, self._stage.variables)
            for line, command in commands:
                yield from self._run(line, self._command(line, command, variables))

    def _begin_stage(self, line: int, arguments: str) -> None:
        if self._stage.number == _MOST_STAGES:
            raise _too_large(f"has more than {_MOST_STAGES} stages", self.path, line)
        words = [word for word in arguments.lower().split() if not word.startswith("--")] or [""]
        base = self._named_stages.get(words[0], _Stage())
        self._stage = _Stage(
            self._stage.number + 1, base.workdir, dict(base.variables), set(base.from_env), dict(base.arguments)
        )
        if len(words) == 3:  # IMAGE AS NAME
            self._named_stages[words[2]] = self._stage

    def _command(self, line: int, written: str, variables: Mapping[str, str]) -> str:
        command = _expanded_by_shell(written, variables)
        _check_length(command, self.path, line)
        self._note_arguments(written, command)
        return command

    def _note_arguments(self, written: str, expanded: str) -> None:
        for word in _EXTRAS.sub("", written).split() if "$" in written and _RELAY.search(expanded) else ():
            if arguments := self._stage.arguments_in(word):
                self._arguments[_expanded(word, self._stage.variables).strip("\"';")] = arguments

    def _item(self, line: int) -> Evidence:
        return Evidence("dockerfile", str(self.path), line, condition=f"stage {self._stage.number}")

    def _run(self, line: int, command: str) -> Iterator[Clue]:
        if "relay" not in command.lower() and not _MAY_INCLUDE.search(f" {command}"):
            return
        item, words = self._item(line), _words(command)
        self._mount(words)
        found: list[Clue] = []
        for flag, word in _installed_by(words):
            found += self._include(line, flag, word) if flag else requirement(word, item)
        if (forced := _FORCED.search(command)) and isinstance(last := found[-1] if found else None, Evidence):
            found[-1] = last._replace(overrides=ANY) if forced[1] == str(last.version) else last
        if gateway := gateway_download(command, item, self._stage.variables.get("NEMO_RELAY_VERSION")):
            found.append(gateway)
        said = " ".join(clue.says for clue in found if isinstance(clue, Evidence))
        if has_version(command) and not said:
            found.append(item.unversioned(UNREAD))
        elif not all(version in said for version in versions_named(command)):
            found.append(unchecked_mention(item))
        yield from found

    def completed(self, item: Evidence) -> Evidence:
        """Adds what may make the image differ from what `item` says."""
        arguments = [*self._stage.arguments.get("NEMO_RELAY_VERSION", ())] if item.is_gateway else []
        for word, behind in islice(reversed(self._arguments.items()), _MOST_SOURCES):
            if _RELAY.search(word) or ("." in word and word.removeprefix("--version=").lstrip("v") in item.says):
                arguments += behind
        return item._replace(build_arguments=tuple(dict.fromkeys(arguments)), floats=self._floats)

    def _include(self, line: int, flag: str, name: str) -> Iterator[Clue]:
        if (lines := self._here_documents.pop(self._stage.absolute(name), None)) is not None:
            yield from requirement_lines(self.path, lines, "dockerfile", self._item(line).condition)
        elif file := self._find(name):
            self.includes.append((line, f"{flag} {os.path.relpath(file, self.path.parent)}"))
        elif name.rpartition("/")[2] not in self._made:
            yield not_read(name, "it isn't among the project's files", str(self.path), line)

    def _copy(self, words: list[str], here_document: Lines) -> None:
        paths = [word for word in words if not word.startswith("--")]
        if here_document and paths:
            is_folder = paths[-1].endswith("/") and len(paths) > 1  # then the file is named for the marker
            place = posixpath.join(paths[-1], paths[-2].lstrip("-")) if is_folder else paths[-1]
            variables = self._stage.variables
            for _, text in here_document:
                self._note_arguments(text, _expanded(text, variables))
            self._here_documents[self._stage.absolute(place)] = [
                (line, _expanded(text, variables)) for line, text in here_document
            ]
        elif paths and not any(word.startswith("--from") for word in words):
            self._copies.setdefault(self._stage.absolute(paths[-1]), []).extend(paths[:-1])

    def _mount(self, words: list[str]) -> None:
        for word in words:
            if word.startswith("--mount="):
                keys = dict(part.partition("=")[::2] for part in word.removeprefix("--mount=").split(","))
                target = keys.get("target") or keys.get("dst") or keys.get("destination")
                if target and keys.get("type", "bind") == "bind" and "from" not in keys:
                    self._copy([keys.get("source") or keys.get("src") or ".", target], [])

    def _find(self, path: str) -> Path | None:
        """Tells which of the project's files a path in the image is.

        The build's context isn't written down, so it is taken to be the nearest folder that has the file.
        """
        sources = [*self._sources(self._stage.absolute(path)), path]
        for context in (self.path.parent, *folders_above(self.path.parent)):
            for source in sources:
                if os.path.isfile(found := os.path.normpath(context / source.lstrip("/"))):
                    return Path(found)
        return None

    def _sources(self, wanted: str) -> Iterator[str]:
        yield from self._copied_to(wanted)
        for folder in PurePosixPath(wanted).parents:
            below = posixpath.relpath(wanted, folder)
            for source in self._copied_to(str(folder)):
                yield posixpath.join(source, below)
                if fnmatchcase(below, posixpath.basename(source)):
                    yield posixpath.join(posixpath.dirname(source), below)

    def _copied_to(self, place: str) -> Iterator[str]:
        """Yields the sources of a place, the last copy first."""
        return reversed(self._copies.get(place, [])[-_MOST_SOURCES:])


def _instructions(text: str, path: Path) -> Iterator[_Instruction]:
    lines = logical_lines(text)
    for number, line in lines:
        _check_length(line, path, number)
        name, arguments = (*line.split(None, 1), "", "")[:2]
        body: Lines = []
        for marker in _HERE_DOCUMENT.findall(arguments):
            body += _up_to(marker, lines)
        yield _Instruction(number, name.upper(), arguments, body)


def _up_to(marker: str, lines: Iterator[tuple[int, str]]) -> Lines:
    return list(takewhile(lambda line: line[1].strip() != marker, lines))


def _check_length(instruction: str, path: Path, line: int) -> None:
    if len(instruction) > _LONGEST_LINE:
        raise _too_large(f"has an instruction longer than the limit of {_LONGEST_LINE} characters", path, line)


def _too_large(message: str, path: Path, line: int) -> UnreadableError:
    return UnreadableError([error("input-too-large", message, path=str(path), line=line)])


def _assignments(instruction: _Instruction) -> Iterator[tuple[str, str | None]]:
    """Yields each name in an `ARG` or an `ENV`, with its value if it has one."""
    words = instruction.arguments.split()
    if _SPECIAL.search(instruction.arguments):
        with suppress(ValueError):
            words = shlex.split(instruction.arguments)
    if instruction.name == "ENV" and words and "=" not in words[0]:
        words = [f"{words[0]}={' '.join(words[1:])}"]
    for name, equals, value in (word.partition("=") for word in words):
        yield name, value if equals else None


def _names(text: str) -> list[str]:
    """Lists the variables that it uses."""
    return [use["bare"] or use["braced"] for use in _VARIABLE.finditer(text)]


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    """Fills in the variables. One that is unknown stays, so that a version made of it can't be read as another."""

    def value(use: re.Match[str]) -> str:
        known = variables.get(use["bare"] or use["braced"])
        return known or use["default"] or (use[0] if known is None else "")

    return _VARIABLE.sub(value, text)


def _expanded_by_shell(command: str, variables: Mapping[str, str]) -> str:
    """As `_expanded`, but a value outside quotes is only words: a `>` in it redirects nothing."""

    def value(use: re.Match[str]) -> str:
        text = _expanded(use[0], variables)
        is_plain = use[0][0] != "$" or not _SPECIAL.search(text)
        return text if is_plain else shlex.join(text.split())

    return _QUOTED_OR_VARIABLE.sub(value, command) if "$" in command else command


def _words(command: str) -> list[str]:
    """Splits a command as a shell does, so that an unquoted `nemo-relay>=0.7` is the redirection that it really is."""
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


def _installed_by(words: list[str]) -> Iterator[tuple[str | None, str]]:
    """Yields each argument of each `pip install` among `words`. A file comes with its flag, "-r" or "-c"."""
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
    """Yields each argument of an installer, with the word before it."""
    installer = installing = is_text = False
    for before, word in pairwise(["", *words]):
        if not word.strip(";&|()"):
            installer = installing = is_text = False
        elif is_text or word == "echo":
            is_text = True
        elif installing:
            yield before, word
        elif before in ("-c", "-lc", "-ec") and " " in word:
            yield from _arguments(_words(word))
        else:
            installing = installer and word in ("install", "add")
            installer = installer or bool(_INSTALLER.search(word))
