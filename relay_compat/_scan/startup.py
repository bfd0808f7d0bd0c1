"""Tells how a project starts Relay: through relay-compat or not, with which documents, and as of which line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from relay_compat._detect.environments import site_folders
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.parsing import LOCK_LIMIT, logical_lines, text_if_readable
from relay_compat._detect.project import is_pin_file
from relay_compat._detect.requirements import OURSELVES
from relay_compat._files import is_yaml
from relay_compat._findings import Finding, warning
from relay_compat._installed import versions_in
from relay_compat._scan.findings import unchecked
from relay_compat._scan.projects import PROJECT_FILE
from relay_compat._scan.usage.inline_documents import ANY_DOCUMENT, DEFAULT_DOCUMENT
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.written_for import WrittenFor

# In YAML, each word of a command may stand on a line of its own.
_LIST_ITEM = re.compile(r"\n[ \t]*+(?:- |args:|(?=[\"']))")
_LAUNCH = re.compile(r"""relay[-_]compat["',\s\[\]]+run\b(.*)""")
# As a shell, a Dockerfile, an env file, systemd, Compose or Kubernetes sets it.
_VARIABLE = re.compile(
    r"""(?<![\w$])(?<!\$\{)(?<!unset\ )RELAY_COMPAT_(RUN|CONFIG)["']?(?:,?\s+value:|[ ]?[=:]|[ ])[ ]*+
    (?:[>|][+-]?\n([ ]+)(.*(?:\n\2.*)*+) | "([^"]*+)" | '([^']*+)' | (.*))""",
    re.X,
)
_OUR_NAME = re.compile(r"(?i)(?<![\w-])relay[-_.]compat(?![\w:])")
_DOCUMENT_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.(?:toml|json|ya?ml)\b")
_SCRIPT_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.py\b")
_KEY = re.compile(r"""(?<![\w.-])([\w.-]++)["']?:""")
_RELAY_OPTION = re.compile(r"--relay\b")
_OWN_RELEASE = "RELAY_COMPAT_RUN has --relay, so the program runs on that release, whatever the pins say"
_MOST_PARTS = 8  # of a path, that are compared


class Startup(NamedTuple):
    """How a project starts Relay."""

    converted: frozenset[str]  # the documents that go through relay-compat
    named: frozenset[str]  # those among them that it is given by name
    names_project_file: bool  # so it doesn't rely on Relay to discover that
    is_launched: bool  # by `relay-compat run` or RELAY_COMPAT_RUN
    written_for: WrittenFor
    findings: list[Finding]

    def converts(self, path: str) -> bool:
        return self.written_for.is_used or path in self.converted


class _Setting(NamedTuple):
    """One of our variables, as a file sets it."""

    name: str  # RUN or CONFIG
    value: str
    path: str


def find_startup(
    program: Program, launchers: Sequence[str], documents: Sequence[str], evidence: Sequence[Evidence]
) -> Startup:
    """Reads the code and the launchers. A variable counts only if the project has something that reads it."""
    texts = {path: text for path in launchers if (text := _uncommented(path))}
    joined = (_LIST_ITEM.sub(" ", text) if is_yaml(path) else text for path, text in texts.items())
    commands = [command for text in joined for command in _LAUNCH.findall(text)]
    settings = [each for path, text in texts.items() for each in _settings_in(text, path)]
    options, configs = ([each for each in settings if each.name == name] for name in ("RUN", "CONFIG"))
    if options and not (program.imports_relay_compat or _is_installed(texts, evidence)):
        findings = [_idle(each, "nothing here installs relay-compat", "add it to the dependencies") for each in options]
    else:
        commands += (each.value for each in options)
        findings = [unchecked(_OWN_RELEASE, each.path) for each in options if _RELAY_OPTION.search(each.value)]
    endings = _path_endings(program, commands, configs)
    if not endings and not options:
        hint = "set RELAY_COMPAT_RUN too, or call relay_compat.activate"
        findings += (_idle(each, "nothing here starts relay-compat", hint) for each in configs)
    by_ending = _DocumentPaths(documents)
    named = frozenset(path for ending in endings - {ANY_DOCUMENT} for path in by_ending.best_matches(ending))
    launcher_names_it = any(PROJECT_FILE.as_posix() in text for text in texts.values())
    return Startup(
        converted=frozenset(documents) if ANY_DOCUMENT in endings else named,
        named=named,
        names_project_file=program.names_project_file or launcher_names_it,
        is_launched=bool(commands),
        written_for=_written_for(program, commands),
        findings=findings,
    )


def _path_endings(program: Program, commands: Iterable[str], configs: Iterable[_Setting]) -> set[str]:
    """Tells how the paths end that relay-compat is given. A start that names none reads RELAY_COMPAT_CONFIG."""
    endings = program.loads.union(*(_DOCUMENT_NAME.findall(command) or [DEFAULT_DOCUMENT] for command in commands))
    if DEFAULT_DOCUMENT not in endings:
        return endings
    by_variable = {name for each in configs for name in _DOCUMENT_NAME.findall(each.value)[:1]}
    return (endings - {DEFAULT_DOCUMENT}) | (by_variable or {ANY_DOCUMENT})


def _uncommented(path: str) -> str:
    """Gives a launcher's text, if it may bear on Relay's start."""
    text = text_if_readable(path, LOCK_LIMIT)  # these only ever excuse a project, so no fault is missed
    if "compat" not in text.lower() and PROJECT_FILE.parent.name not in text:
        return ""
    return "\n".join(line.partition(" #")[0] for _, line in logical_lines(text) if line.strip())


def _settings_in(text: str, path: str) -> Iterator[_Setting]:
    for name, _, *spellings in _VARIABLE.findall(text):
        if value := "".join(spellings).strip():
            yield _Setting(name, value, path)


def _is_installed(launchers: Mapping[str, str], evidence: Sequence[Evidence]) -> bool:
    """Whether the project's pins or its environment have relay-compat. A CI job that runs it is another matter."""
    pins = [text for path, text in launchers.items() if is_pin_file(Path(path).name)]
    pins += map(_uncommented, {item.path for item in evidence if item.kind not in ("installed", "mention")})
    sites = [site for item in evidence if item.kind == "installed" for site in site_folders(Path(item.path))]
    return any(map(_OUR_NAME.search, pins)) or bool(versions_in(sites, OURSELVES))


def _idle(setting: _Setting, cause: str, hint: str) -> Finding:
    message = f"sets RELAY_COMPAT_{setting.name}, which has no effect, since {cause}"
    return warning("idle-variable", message, path=setting.path, hint=hint)


def _written_for(program: Program, commands: list[str]) -> WrittenFor:
    """It holds for the whole project, except for another script that nothing starts with it."""
    launches = {command: said for command in commands if (said := WrittenFor.from_command(command)).is_used}
    declared = {node: said for node, said in program.declarations.items() if said}
    merged = WrittenFor.merged([*launches.values(), *declared.values()])
    if not merged.is_used or not all(map(_SCRIPT_NAME.search, launches)):
        return merged
    named = {name for command in launches for name in _SCRIPT_NAME.findall(command)}
    declaring = {program.code.module_of(node) for node in declared}
    declaring.update(module for module in program.modules if Path(program.code.paths[module]).name in named)
    covered = declaring.union(*map(program.imported_by, declaring))
    bare = [each for each in program.scripts if each not in covered and declaring.isdisjoint(program.imported_by(each))]
    return merged._replace(bare_scripts=frozenset(map(program.own_path, bare)))


class _DocumentPaths:
    """A project's documents, by how their paths end."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths

    def best_matches(self, ending: str) -> Sequence[str]:
        """Finds those that share the longest tail with `ending`, which may be a path inside a container."""
        parts = PurePosixPath(ending).parts[-_MOST_PARTS:]
        tails = (parts[start:] for start in range(len(parts)))
        longest = next((tail for tail in tails if tail in self._by_tail), None)
        return self._by_tail[longest] if longest else self._by_key.get(parts[-1], ())

    @cached_property
    def _by_tail(self) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            parts = Path(path).parts[-_MOST_PARTS:]
            for start in range(len(parts)):
                found[parts[start:]].append(path)
        return found

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        """YAML may have a file's name as a key, as a ConfigMap does."""
        found = defaultdict(list)
        for path in filter(is_yaml, self._paths):
            for key in set(_KEY.findall(text_if_readable(path))):
                found[key].append(path)
        return found
