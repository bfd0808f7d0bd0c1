"""Finds Relay in the files that have no parser of their own, such as shell scripts, Makefiles and CI jobs.

A gateway that is downloaded at a plain version is read. Any other mention is only reported with its line, so that a
pin which the parsers miss never passes for "no Relay".
"""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import PurePath

from relay_compat._detect.evidence import GATEWAY, UNREAD, Clue, Evidence
from relay_compat._detect.parsing import MANIFEST_LIMIT, text_if_readable
from relay_compat._detect.verdict import weigh
from relay_compat._errors import UnreadableError
from relay_compat._files import read_bytes
from relay_compat._findings import Finding, warning

# These can install or start Relay, so a version in one counts beside the project's own pins.
_BUILD_FILE = re.compile(
    r".*\.(?i:sh|bash|zsh|fish|ps1|bat|cmd|mk|ya?ml|toml|cfg|ini|env|service|conf|nix|bzl|bazel|hcl|tf|ipynb|mod)"
    r"|.*\.(groovy|pip)|\.envrc|\.env\.(?!example|sample|template).*|\.tool-versions|Jenkinsfile\.\w+"
    r"|(setup|noxfile)\.py|BUILD|[^.]*[a-z][^.]*|(?i:(?!.*\.(dockerignore|md|py)$).*(docker|container)file.*)"
)
# These count only where nothing else names Relay.
_OTHER_FILE = re.compile(
    r".*\.(?i:py|txt|in|lock|[cm]?[jt]s|rb|j2|jinja2?|tm?pl|template|example|plist)"
    r"|\.?(package|deno|devcontainer|app|config|hooks|mcp|settings|tasks)(\.\w+)?\.jsonc?"
)
# As a last resort, any other small file is searched, but for these.
_NEVER_SEARCHED = re.compile(
    r"[A-Z_-]+|\..*ignore|.*\.(?i:mdx?|markdown|rst|adoc|org|tex|po|html?|pdf"  # prose
    r"|log|jsonl|ndjson|[ct]sv|map|svg|png|jpe?g|gif|webp|ico|woff2?|ttf|wav|mp[34]|gz|zip|whl|jar|pyc|so|o"  # data
    r"|[ch](pp)?|cc|cs|java|kt|scala|swift|go|rs|php|[jt]sx|vue|s?css|pyi)"  # source that installs nothing
)
_SMALL = 64 * 1024
_UNCHECKED = "unchecked"
_NEWEST = "the newest release, whatever other files pin"
_PARTLY_READ = ("pyproject.toml", "setup.py", "setup.cfg")  # other tools have tables in them, or they are programs
_GATEWAYS_FILE = (".nemo-relay", "config.toml")

_NAME = r"(?<![\w.-])nemo[-_.]relay(?:-node|-cli(?:-bin)?)?"
_ANY_NAME = re.compile(_NAME, re.I)
_WITH_VERSION = re.compile(
    rf"""{_NAME}(?:\[[\w, -]*\])?(?:\ ?(?:[=~!<>]=|[<>]\ ?\d|@\ ?[\w^~$])  # nemo-relay==0.7
    |_version["']?\ ?[?:]?[=:]\ ?["']?v?\d                               # NEMO_RELAY_VERSION=0.7.3
    |/(?:archive|tarball|zipball)/                                       # the repository, at some revision
    |-[\d*$]|[${{]                                                        # a wheel's name, or a placeholder
    |(?:["']?\ ?[=:]\ ?["']?[=~^<>]*v?|\ v)\d+\.\d)                       # a table's entry, an image's tag, go.mod
    |^{_NAME}\ +\d+\.\d                                                  # .tool-versions""",
    re.I | re.X,
)
_BARE_NAME = re.compile(
    r"(?<![\w-])(?<!\w\[)(?i:nemo[-_.]relay(?:-node|-cli(?:-bin)?)?(?:\.git|\.exe)?)(?![\w/.-]| ?= ?\[)"
)
# As Ansible and Helm write a pin.
_NAME_ABOVE_VERSION = re.compile(
    rb"""(\bname: ["']?nemo[-_]relay)["']?(?=(?: *+\r?\n ++\w.*+){0,3}? *+\r?\n ++version: )""", re.I
)
_NUMBER_AFTER_NAME = re.compile(rf"{_NAME}(?:\[[\w, -]*\])? ?[=@:]=? ?v?(\d+(?:\.\d+)+)", re.I)
_IMPORT = re.compile(r"\b(?:import|from) nemo_relay\b")
_LABEL = re.compile(  # YAML's plain `name:` is none, since a package or a workload may follow
    r"""(?i)(?!\bname:)(?:name|namespace|scope|group|app|keywords|description|title)["']? ?[=:] ?\[?["']?$"""
)
_PASSES_ARGUMENTS = re.compile(r"--build-arg|\bargs:|build[-_]?[aA]rgs")
_ASSIGNMENT = re.compile(  # with no value, it comes from the environment
    r"""(?<![\w./$-])(?<!\$[{(])(\w++)(?![./-])"""
    r"""(?=(?:["']?(?: ?= ?|: ++)["']?(?:\$\{\1:?-)?([^\s"'\]}]{0,100}))?)"""
)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*")

_GATEWAY_DOWNLOADS = (
    re.compile(r"(?i)nemo-relay/releases/(?:latest|download/v?(?P<version>[^/\s\"']*+))(?![^\s\"']*\.whl)"),
    re.compile(r"cargo b?install [^;&|]{0,200}?nemo-relay-cli(?:(?:@| --version[ =])[\"'=]*(?P<version>[^\s\"';]+))?"),
)
_INSTALL_SCRIPT = re.compile(r"(?i)nemo-relay/[^\s|]{0,200}install\.(?:sh|ps1)")
_SCRIPT_ARGUMENT = re.compile(
    r"""\| ?[^;&|]{0,200}?sh -s\b[^;&|]{0,200}?(?<!-dir) ["']?(v?\d[^\s"';]*+|\$[^\s"';]++)"""
)
_SCRIPT_VERSION = re.compile(r"""NEMO_RELAY_VERSION=["']?([^\s"';]+)""")


def may_name_relay(name: str) -> bool:
    return not _NEVER_SEARCHED.fullmatch(name) or _is_likely(name)


def with_mentions(clues: Iterable[Clue], paths: Iterable[str], *, counts_imports: bool = False) -> list[Clue]:
    """Adds what `paths` say of Relay that no parser has read."""
    clues, paths = _without_floating_pins(list(clues)), list(paths)
    evidence = [each for clue in clues if isinstance(clue, Evidence) for each in (clue, *clue.replaces)]
    read = {item.path for item in evidence}
    broken = {clue.path for clue in clues if isinstance(clue, Finding) and clue.code != "include-not-read"}
    clues += map(unchecked_mention, (*_unread_lines(evidence), *_build_arguments(evidence, paths)))
    if any(not item.is_gateway for item in evidence):
        unread = [path for path in paths if path not in read and path not in broken]
        found = (each for path in _build_files(unread) for each in _pins_in(path))
        return [*clues, *(each if each.is_gateway else unchecked_mention(each) for each in found)]
    unread = [path for path in dict.fromkeys([*paths, *sorted(filter(None, broken))]) if path not in read]
    clues = [clue for clue in clues if getattr(clue, "code", None) != _UNCHECKED or clue.path in read]  # found again
    likely = dict.fromkeys(path for path in unread if path in broken or _is_likely(_file_name(path)))
    naming = [path for path in likely if path.endswith(_GATEWAYS_FILE[1]) or any(_lines_naming_relay(path, True))]
    clues += [each for path in naming for each in _pins_in(path)]
    if not any(isinstance(clue, Evidence) for clue in clues):
        names = (each for path in naming for each in _names_in(path, path in broken, counts_imports))
        others = (each for path in unread if path not in likely for each in _last_resort(path))
        clues += filter(None, [next(chain(names, others), None)])
    return clues


def _file_name(path: str) -> str:
    return os.path.basename(path)  # noqa: PTH119 - pathlib is slow


def _is_likely(name: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(name) or _OTHER_FILE.fullmatch(name))


def _build_files(paths: Iterable[str]) -> Iterator[str]:
    return (path for path in paths if _BUILD_FILE.fullmatch(_file_name(path)))


def _last_resort(path: str) -> Iterator[Evidence]:
    """Yields the lines of a small text file that name Relay. Nothing else is taken from it: it may hold secrets."""
    with suppress(OSError, UnreadableError):
        data = read_bytes(path, _SMALL) if os.path.getsize(path) <= _SMALL else b""  # noqa: PTH202
        for number, line in _lines_naming_relay(path) if b"\0" not in data and b"relay" in data.lower() else ():
            if has_version(line) or _has_name(line) or any(each.search(line) for each in _GATEWAY_DOWNLOADS):
                yield Evidence("mention", path, number, source=UNREAD)


def _without_floating_pins(clues: list[Clue]) -> list[Clue]:
    """Keeps a pin from settling which line a Dockerfile installs, unless it holds in that image."""
    library = [clue for clue in clues if isinstance(clue, Evidence) and not clue.is_gateway]
    for item in {each.path: each for each in library if each.kind == "dockerfile" and not each.version}.values():
        holding = [each for each in library if each.path == item.path or not (item.floats or each.kind == item.kind)]
        if holding == library or weigh(holding).line or not weigh(library).line:
            continue
        if any(each.is_resolved for each in library):  # that outranks it, and so would hide it
            hint = "pin it here too"
            clues.append(warning(_UNCHECKED, f"installs {_NEWEST}", path=item.path, line=item.line, hint=hint))
        else:
            clues[clues.index(item)] = item.unversioned(_NEWEST)
    return clues


def _unread_lines(evidence: Sequence[Evidence]) -> Iterator[Evidence]:
    """Yields the further lines with a version, in the manifests that have given evidence."""
    places = {(item.path, item.line) for item in evidence}
    for path in dict.fromkeys(item.path for item in evidence if item.path.endswith(_PARTLY_READ)):
        read = {item.says for item in evidence if item.path == path}
        for number, line in _lines_naming_relay(path):
            if (path, number) not in places and has_version(line) and not any(each in line for each in read):
                yield Evidence("mention", path, number)


def _build_arguments(evidence: Sequence[Evidence], paths: Iterable[str]) -> Iterator[Evidence]:
    """Yields where Compose, a script or a CI job gives another value to the `ARG` that a version came from."""
    harmless: dict[str, set[str]] = {}
    for item in evidence:
        for name, _, default in (argument.partition("=") for argument in item.build_arguments):
            harmless.setdefault(name, set()).update(filter(None, [default, item.says]))
    read = {item.path for item in evidence}
    files = [path for path in _build_files(paths) if path not in read] if harmless else []
    passing = [path for path in files if _PASSES_ARGUMENTS.search(text_if_readable(path))]
    passing += [path for path in files if passing and _file_name(path) == ".env"]  # Compose fills in from it
    for path in passing:
        for number, line in enumerate(text_if_readable(path).split("\n"), 1):
            given = _ASSIGNMENT.findall(_COMMENT.sub("", line))
            if any(name in harmless and value.rstrip(",") not in harmless[name] for name, value in given):
                yield Evidence("mention", path, number)


def versions_named(command: str) -> list[str]:
    """Lists the plain versions that follow Relay's name."""
    return _NUMBER_AFTER_NAME.findall(command)


def has_version(command: str) -> bool:
    """Whether it names Relay together with a version, or with something that stands for one."""
    return bool(_WITH_VERSION.search(command))


def gateway_download(command: str, item: Evidence, script_version: str | None = None) -> Evidence | None:
    """Reads a download of the gateway: from its releases, by Cargo, or by its install script.

    `script_version` is the value of NEMO_RELAY_VERSION around the command, which the install script follows.
    """
    item = item._replace(package=GATEWAY)
    if _INSTALL_SCRIPT.search(command):
        given = _SCRIPT_ARGUMENT.search(command) or _SCRIPT_VERSION.search(command)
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


def _names_in(path: str, is_broken: bool, counts_imports: bool) -> Iterator[Evidence]:
    """Yields the lines that name Relay or its command, other than as a label. In a broken file, every one counts."""
    if PurePath(path).parts[-2:] == _GATEWAYS_FILE:
        yield Evidence("mention", path, source=UNREAD)
    if "requirements" in PurePath(path).name and path.endswith((".txt", ".in", ".lock")) and not is_broken:
        return  # each of its lines has been read
    for number, line in _lines_naming_relay(path, with_comments=is_broken):  # a script's header is in comments
        if _IMPORT.search(line) or (path.endswith((".py", ".ipynb")) and "install" not in line):
            is_named = (counts_imports and bool(_IMPORT.search(line))) or _has_name(line.replace("nemo_relay", ""))
        else:  # here the underscore spells the package, and not the module
            is_named = _has_name(line)
        if is_named or (is_broken and _ANY_NAME.search(line)):
            yield Evidence("mention", path, number, source=UNREAD)


def _has_name(line: str) -> bool:
    return any(not _LABEL.search(line[max(0, name.start() - 40) : name.start()]) for name in _BARE_NAME.finditer(line))


def _lines_naming_relay(path: str, with_comments: bool = False) -> Iterator[tuple[int, str]]:
    with suppress(UnreadableError):
        data = read_bytes(path, MANIFEST_LIMIT)
        if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # as PowerShell saves a script
            data = data.decode("utf-16", "replace").encode()
        lines = _NAME_ABOVE_VERSION.sub(rb"\1==", data).splitlines() if b"relay" in data.lower() else []
        for number, raw in enumerate(lines, 1):
            if b"relay" in raw.lower():
                line = raw.decode(errors="replace")
                yield number, line if with_comments else _COMMENT.sub("", line)


def unchecked_mention(item: Evidence) -> Finding:
    message = "names a version of Relay in a way that can't be read"
    return warning(_UNCHECKED, message, path=item.path, line=item.line, hint="see that it agrees with the other pins")
