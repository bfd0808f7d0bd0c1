"""Reads the files that may start a project: their commands and variables, and which of these reach the program."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relay_compat._detect.parsing import LOCK_LIMIT, logical_lines, read_toml, text_if_readable
from relay_compat._errors import DetectionError, UnreadableError
from relay_compat._files import is_yaml
from relay_compat._scan.projects import PROJECT_FILE
from relay_compat._scan.usage.written_for import WrittenFor

# The options of `run`.
WITH_A_VALUE = ("--relay", "--config", "--written-for", "--spool", "--spans-as", "--close-timeout")
SWITCHES = (
    *("-m", "--allow-loss", "--expand-variables", "--reliable", "--no-reliable", "--no-spool", "--env-exporters"),
    *("--no-env-exporters", "--join-traces", "--no-strip-credentials"),
)

# In YAML, each word of a command may stand on a line of its own.
_LIST_ITEM = re.compile(r"\n[ \t]*+(?:- |args:|(?=[\"']))")
_LAUNCH = re.compile(r"""relay[-_]compat["',\s\[\]]+run\b["']?""")
# As a shell, make, a Dockerfile, an env file, systemd, Compose or Kubernetes sets it.
_VARIABLE = re.compile(
    r"""(?i:(ENV)[ ]++)?(?<![\w$])(?<!\$\{)RELAY_COMPAT_(RUN|CONFIG)["']?
    (?:,?\s+value:|[ ]*+[?:]?=|[ ]?:|(?(1)[ ]|(?!)))[ ]*+
    (?:[>|][+-]?\n([ ]+)(.*(?:\n\3.*)*+) | "([^"]*+)" | '([^']*+)' | (.*))""",
    re.X,
)
_COMPUTED = re.compile(r"\$\{\w++:?-([^{}$]*+)\}|\$?\{\{[^{}]*+\}\}|\$\{[^{}]*+\}|\$\([^()]*+\)")
_WORD = re.compile(r"""(?:[\w-]++=)?(?:"[^"]*+"|'[^']*+')|[^\s,;\[\]{}()"'\\]++""")

# A file or a table with one of these words in its name serves the project's developers, not its program.
_FOR_DEVELOPERS = re.compile(
    r"(?i)(?<![a-z])(dev(elop(ment)?|container)?|(py)?test(s|ing)?|lint|docs|examples?|samples?|template"
    r"|ci|github|circleci|buildkite|travis|pipelines|pre-commit|dependency-groups)(?![a-z])|^sources$"
)
_DOCKERFILE = re.compile(r"(?i)(docker|container)file")
_FROM = re.compile(r"(?im)^[ \t]*+FROM ++(?:--\S++ ++)*+(\S++)(?: ++AS ++(\S++))? *+$")
_BUILD_STEP = re.compile(r"(?im)^[ \t]*+RUN .*")
_SCRIPT = re.compile(r".*\.sh|Makefile|[Jj]ustfile")
_MESSAGE = re.compile(r"""\b(?:echo|printf) (?:"[^"\n]*+"|'[^'\n]*+'|[^;&|\n"'])*+""")
_ASSIGNMENT = re.compile(
    r"""(?m)^[ \t]*+(?:(?i:ARG) ++)?(RELAY_COMPAT_\w++)(?: ++[?:]?=.*|=(?:"[^"\n]*+"|'[^'\n]*+'|\S*+) *+$)"""
)
_EXPORTING = re.compile(r"(?m)(?:\bexport|^[ \t]*+(?i:ENV)) (.*)")
_EXPORTS_ALL = re.compile(r"(?m)\bset -[b-z]*+a|allexport|EXPORT_ALL_VARIABLES|\bexport$")


class Setting(NamedTuple):
    """One of our variables, as a file sets it."""

    name: str  # RUN or CONFIG
    value: str
    path: str


class Launch(NamedTuple):
    """What `relay-compat run` or RELAY_COMPAT_RUN is given."""

    path: str
    options: dict[str, list[str]]  # the values, by flag
    written_for: WrittenFor
    program: str  # all that follows the options
    is_refused: bool


def uncommented(path: str) -> str:
    """Gives a launcher's text, if it may bear on Relay's start."""
    text = text_if_readable(path, LOCK_LIMIT)  # these only ever excuse a project, so no fault is missed
    if "compat" not in text.lower() and PROJECT_FILE.parent.name not in text:
        return ""
    return "\n".join(line.partition(" #")[0] for _, line in logical_lines(text) if line.strip())


def settings_in(text: str, path: str) -> Iterator[Setting]:
    for _, name, _, *spellings in _VARIABLE.findall(text):
        if value := "".join(spellings).strip():
            yield Setting(name, value, path)


def commands_in(text: str, path: str) -> Iterator[Launch]:
    for rest in _LAUNCH.split(_LIST_ITEM.sub(" ", text) if is_yaml(path) else text)[1:]:
        yield launch_of(rest.partition("\n")[0], path)


def launch_of(text: str, path: str, *, needs_options: bool = False) -> Launch:
    """Reads options as `run` does, up to the program. A computed word is taken for its default, or passed over."""
    text = _COMPUTED.sub(lambda found: found[1] or "$", text)
    words = (re.sub("[\"']", "", word) for word in _WORD.findall(text))
    options: dict[str, list[str]] = {}
    program, is_refused = "", False
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in WITH_A_VALUE:
            options.setdefault(flag, []).append(value if equals else next(words, "$"))
        elif word not in SWITCHES and not word.startswith("$"):
            is_refused = needs_options or (word.startswith("-") and word != "--")
            program = " ".join([word, *words])
        needs_options = False
    try:
        return Launch(path, options, WrittenFor.from_options(options.get("--written-for", ())), program, is_refused)
    except DetectionError:
        return Launch(path, options, WrittenFor(), program, is_refused=True)


def without_developers_part(text: str, path: str, folder: Path) -> str:
    """Leaves out what is for CI, tests or examples: a whole file, or the tables of a manifest."""
    file = Path(path)
    if _FOR_DEVELOPERS.search(str(file.relative_to(folder)) if file.is_relative_to(folder) else file.name):
        return ""
    if file.name in ("pyproject.toml", "Pipfile"):
        with suppress(UnreadableError):
            return "\n".join(_entries(read_toml(Path(path))[1]))
    return text


def _entries(table: dict[str, object]) -> Iterator[str]:
    for key, value in table.items():
        if not _FOR_DEVELOPERS.search(key):
            yield from (key, *_entries(value)) if isinstance(value, dict) else [f"{key} = {value!r}"]


def reaching_the_program(text: str, path: str) -> str:
    """Leaves out messages, a build's steps and other stages, and variables that aren't exported."""
    name = Path(path).name
    if _DOCKERFILE.search(name):
        text = _BUILD_STEP.sub("", _last_stage(text))
    if (_DOCKERFILE.search(name) or _SCRIPT.fullmatch(name)) and not _EXPORTS_ALL.search(text):
        exported = set(re.findall(r"\w+", " ".join(_EXPORTING.findall(text))))
        text = _ASSIGNMENT.sub(lambda found: found[0] if found[1] in exported else "", text)
    return _MESSAGE.sub("", text)


def _last_stage(dockerfile: str) -> str:
    """Gives its instructions, with those of the stages that it is built from and those before any."""
    preamble, *parts = _FROM.split(dockerfile)
    kept: list[str] = []
    wanted = None
    for base, name, body in reversed([*zip(parts[::3], parts[1::3], parts[2::3], strict=True)]):
        if wanted is None or wanted == (name or "").lower():
            wanted = base.lower()
            kept.append(body)
    return "\n".join([preamble, *reversed(kept)])
