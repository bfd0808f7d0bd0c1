"""Finds Relay in the files that have no parser of their own, such as shell scripts, Makefiles and CI jobs.

A gateway that is downloaded at a plain version is read. Any other mention is only reported with its line, so that a
pin which the parsers miss never passes for "no Relay".
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath

from relay_compat._detect.evidence import GATEWAY, UNREAD, Clue, Evidence
from relay_compat._detect.parsing import MANIFEST_LIMIT
from relay_compat._errors import UnreadableError
from relay_compat._files import read_bytes
from relay_compat._findings import Finding, warning

# These can install or start Relay, so a version in one counts beside the project's own pins.
_BUILD_FILE = re.compile(
    r".*\.(sh|bash|zsh|ps1|bat|cmd|mk|ya?ml|toml|cfg|ini|env|service|nix|bzl|bazel|hcl|tf|ipynb|mod)"
    r"|(setup|noxfile)\.py|BUILD|[^.]*[a-z][^.]*|(?i:(?!.*\.(dockerignore|md|py)$).*(docker|container)file.*)"
)
# These count only where nothing else names Relay.
_OTHER_FILE = re.compile(r".*\.(py|txt|in|lock|[cm]?[jt]s)|(package|deno|devcontainer)\.json")

_NAME = r"(?<![\w.-])nemo[-_]relay(?:-node|-cli(?:-bin)?)?"
_ANY_NAME = re.compile(_NAME, re.I)
_WITH_VERSION = re.compile(
    rf"""{_NAME}(?:\[[\w, -]*\])?(?:\ ?(?:[=~!<>]=|[<>]\ ?\d|@\ ?[\w^~$])  # nemo-relay==0.7
    |-[\d*$]|[${{]                                                        # a wheel's name, or a placeholder
    |(?:["']?\ ?[=:]\ ?["']?[=~^<>]*v?|\ v)\d+\.\d)                       # a table's entry, an image's tag, go.mod""",
    re.I | re.X,
)
_BARE_NAME = re.compile(r"(?<![\w.-])(?<!\w\[)(?i:nemo-relay(?:-node|-cli(?:-bin)?|\.git)?)(?![\w/.-]| ?= ?\[)")
_LABEL = re.compile(r"""(?i)(?:name|namespace|scope|group|app|keywords|description|title)["']? ?[=:] ?\[?["']?$""")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*")

_GATEWAY_DOWNLOADS = (
    re.compile(r"(?i)nemo-relay/releases/(?:latest|download/v?(?P<version>[^/\s\"']*+))(?![^\s\"']*\.whl)"),
    re.compile(r"cargo b?install [^;&|]{0,200}?nemo-relay-cli(?:(?:@| --version[ =])[\"'=]*(?P<version>[^\s\"';]+))?"),
)
_INSTALL_SCRIPT = re.compile(r"(?i)nemo-relay/[^\s|]{0,200}install\.(?:sh|ps1)")
_SCRIPT_VERSION = re.compile(r"""NEMO_RELAY_VERSION=["']?([^\s"';]+)""")


def may_name_relay(name: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(name) or _OTHER_FILE.fullmatch(name))


def with_mentions(clues: Iterable[Clue], paths: Iterable[str]) -> list[Clue]:
    """Adds what those of `paths` say that have given no evidence yet."""
    clues = list(clues)
    evidence = [clue for clue in clues if isinstance(clue, Evidence)]
    read = {each.path for item in evidence for each in (item, *item.replaces)}
    broken = {clue.path for clue in clues if isinstance(clue, Finding) and clue.code != "include-not-read"}
    if any(not item.is_gateway for item in evidence):
        unread = [path for path in paths if path not in read and path not in broken]
        found = (each for path in unread if _BUILD_FILE.fullmatch(PurePath(path).name) for each in _pins_in(path))
        return [*clues, *(each if each.is_gateway else _unchecked(each) for each in found)]
    unread = [path for path in dict.fromkeys([*paths, *sorted(filter(None, broken))]) if path not in read]
    clues += [each for path in unread for each in _pins_in(path)]
    if not any(isinstance(clue, Evidence) for clue in clues):
        names = (each for path in unread for each in _names_in(path, is_broken=path in broken))
        clues += filter(None, [next(names, None)])
    return clues


def has_version(command: str) -> bool:
    """Whether it names Relay together with a version, or with something that stands for one."""
    return bool(_WITH_VERSION.search(command))


def gateway_download(command: str, item: Evidence, script_version: str | None = None) -> Evidence | None:
    """Reads a download of the gateway: from its releases, by Cargo, or by its install script.

    `script_version` is the value of NEMO_RELAY_VERSION around the command, which the install script follows.
    """
    item = item._replace(package=GATEWAY)
    if _INSTALL_SCRIPT.search(command):
        given = _SCRIPT_VERSION.search(command)
        return item.at(given[1] if given else script_version)
    download = next(filter(None, (pattern.search(command) for pattern in _GATEWAY_DOWNLOADS)), None)
    return item.at(download["version"]) if download else None


def _pins_in(path: str) -> Iterator[Evidence]:
    """Yields the file's first download of the gateway at each version, and its first other line with a version."""
    firsts: dict[tuple[str, str], Evidence] = {}
    for number, line in _lines_naming_relay(path):
        item = Evidence("mention", path, number, source=UNREAD)
        if found := gateway_download(line, item) or (item if has_version(line) else None):
            firsts.setdefault((found.package, found.says), found)
    yield from firsts.values()


def _names_in(path: str, is_broken: bool) -> Iterator[Evidence]:
    """Yields the lines that name Relay or its command, other than as a label. In a broken file, every one counts."""
    if "requirements" in PurePath(path).name and not is_broken:  # each of its lines has been read
        return
    for number, line in _lines_naming_relay(path, with_comments=is_broken):  # a script's header is in comments
        name = (_ANY_NAME if is_broken else _BARE_NAME).search(line)
        if name and (is_broken or not _LABEL.search(line[: name.start()][-40:])):
            yield Evidence("mention", path, number, source=UNREAD)


def _lines_naming_relay(path: str, with_comments: bool = False) -> Iterator[tuple[int, str]]:
    with suppress(UnreadableError):
        data = read_bytes(path, MANIFEST_LIMIT)
        lines = data.decode(errors="replace").split("\n") if b"relay" in data.lower() else []
        for number, line in enumerate(lines, 1):
            if "relay" in line.lower():
                yield number, line if with_comments else _COMMENT.sub("", line)


def _unchecked(item: Evidence) -> Finding:
    message = "names a version of Relay in a way that can't be read"
    return warning("unchecked", message, path=item.path, line=item.line, hint="see that it agrees with the other pins")
