"""Tells how a project starts Relay: through relay-compat or not, with which documents, and as of which line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from relay_compat._detect.environments import site_folders
from relay_compat._detect.evidence import Evidence
from relay_compat._detect.parsing import text_if_readable
from relay_compat._detect.project import is_pin_file
from relay_compat._detect.requirements import OURSELVES
from relay_compat._files import is_yaml
from relay_compat._findings import Finding, warning
from relay_compat._installed import versions_in
from relay_compat._scan.findings import unchecked
from relay_compat._scan.launchers import (
    Launch,
    Setting,
    commands_in,
    launch_of,
    reaching_the_program,
    settings_in,
    uncommented,
    without_developers_part,
)
from relay_compat._scan.projects import PROJECT_FILE
from relay_compat._scan.usage.inline_documents import ANY_DOCUMENT, DEFAULT_DOCUMENT
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.written_for import WrittenFor

_OUR_NAME = re.compile(r"""(?i)(?<![\w-])relay[-_.]compat(?![\w:]|["',\s\[\]]++run\b)""")
_DOCUMENT_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.(?:toml|json|ya?ml)\b")
_SCRIPT_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.py\b")
_KEY = re.compile(r"""(?<![\w.-])([\w.-]++)["']?:""")
_OWN_RELEASE = "RELAY_COMPAT_RUN has --relay, so the program runs on that release, whatever the pins say"
_REFUSED = "gives `run` options that it refuses, so the program may not start"
_MAY_NOT_REACH = "the project needs relay-compat, and what starts it here may not reach the program"
_MAY_BE_MISSING = "the project needs relay-compat, and nothing shows that it is installed with the program"
_MOST_PARTS = 8  # of a path, that are compared


class Startup(NamedTuple):
    """How a project starts Relay."""

    converted: frozenset[str]  # the documents that go through relay-compat
    named: frozenset[str]  # those among them that it is given by name
    names_project_file: bool  # so it doesn't rely on Relay to discover that
    is_launched: bool  # by `relay-compat run` or RELAY_COMPAT_RUN
    written_for: WrittenFor
    findings: list[Finding]
    surely: "Startup | None" = None  # how it starts by only what is sure to reach the program, if that is less
    doubts: Sequence[Finding] = ()  # the files that make the difference

    def converts(self, path: str) -> bool:
        return self.written_for.is_used or path in self.converted


def find_startup(
    program: Program, launchers: Sequence[str], documents: Sequence[str], evidence: Sequence[Evidence]
) -> Startup:
    """Reads the code and the launchers. A variable counts only if the project has something that reads it."""
    texts = {path: text for path in launchers if (text := uncommented(path))}
    starting = {path: starts for path, text in texts.items() if (starts := _starts_in(text, path))}
    if not starting:
        return _startup(program, texts, documents, is_installed=False)
    is_installed, is_deployed = _installation(program, texts, evidence)
    own = {path: without_developers_part(text, path, Path(program.folder)) for path, text in texts.items()}
    sure = {path: reaching_the_program(text, path) for path, text in own.items()}
    found = _startup(program, texts, documents, is_installed)
    findings = [*found.findings, *_faults_in_options(sure)]
    if is_deployed:
        doubts = [
            unchecked(_MAY_NOT_REACH, path) for path in starting if _starts_in(sure[path], path) != starting[path]
        ]
    else:
        sure = {path: text for path, text in sure.items() if path not in starting}
        doubts = [unchecked(_MAY_BE_MISSING, path, hint="add it to the dependencies") for path in starting]
    surely = _startup(program, sure, documents, is_deployed) if doubts else None
    return found._replace(findings=findings, surely=surely, doubts=doubts)


def _starts_in(text: str, path: str) -> list[Launch | Setting]:
    return [*commands_in(text, path), *settings_in(text, path)]


def _settings(texts: Mapping[str, str], name: str) -> list[Setting]:
    return [each for path, text in texts.items() for each in settings_in(text, path) if each.name == name]


def _launches(texts: Mapping[str, str], variables: Iterable[Setting]) -> list[Launch]:
    commands = [each for path, text in texts.items() for each in commands_in(text, path)]
    return commands + [launch_of(each.value, each.path, needs_options=True) for each in variables]


def _faults_in_options(texts: Mapping[str, str]) -> list[Finding]:
    return [unchecked(_REFUSED, each.path) for each in _launches(texts, _settings(texts, "RUN")) if each.is_refused]


def _startup(program: Program, texts: Mapping[str, str], documents: Sequence[str], is_installed: bool) -> Startup:
    options, configs = _settings(texts, "RUN"), _settings(texts, "CONFIG")
    launches = [each for each in _launches(texts, options if is_installed else ()) if not each.is_refused]
    if is_installed:
        pinning = (each for each in options if "--relay" in launch_of(each.value, each.path).options)
        findings = [unchecked(_OWN_RELEASE, each.path) for each in pinning]
    else:
        findings = [_idle(each, "nothing here installs relay-compat", "add it to the dependencies") for each in options]
    endings = _path_endings(program, launches, configs)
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
        is_launched=bool(launches),
        written_for=_written_for(program, launches),
        findings=findings,
    )


def _path_endings(program: Program, launches: Iterable[Launch], configs: Iterable[Setting]) -> set[str]:
    """Tells how the paths end that relay-compat is given. A start that names none reads RELAY_COMPAT_CONFIG."""
    given = (each.options.get("--config", [""])[-1] for each in launches)
    endings = program.loads.union(*(_DOCUMENT_NAME.findall(path) or [DEFAULT_DOCUMENT] for path in given))
    if DEFAULT_DOCUMENT not in endings:
        return endings
    by_variable = {name for each in configs for name in _DOCUMENT_NAME.findall(each.value)[:1]}
    return (endings - {DEFAULT_DOCUMENT}) | (by_variable or {ANY_DOCUMENT})


def _installation(program: Program, launchers: Mapping[str, str], evidence: Sequence[Evidence]) -> tuple[bool, bool]:
    """Whether the project's code, pins or environment have relay-compat; and whether not only for its developers."""
    paths = {path for path in launchers if is_pin_file(Path(path).name)}
    paths.update(item.path for item in evidence if not item.is_resolved and item.kind != "mention")
    pins = {path: text for path in paths if _OUR_NAME.search(text := launchers.get(path) or uncommented(path))}
    locks = {item.path for item in evidence if item.kind == "lock"}
    sites = [site for item in evidence if item.kind == "installed" for site in site_folders(Path(item.path))]
    # A lock or an environment has the developers' tools too, so it tells only if no pin does.
    is_resolved = not pins and (
        any(map(_OUR_NAME.search, map(uncommented, locks))) or bool(versions_in(sites, OURSELVES))
    )
    own = {
        path: without_developers_part(text, path, Path(program.folder)) for path, text in {**launchers, **pins}.items()
    }
    lines = (line for path, text in own.items() for line in text.split("\n") if path in pins or " install " in line)
    imports = program.imports_of_relay_compat
    is_deployed = is_resolved or any(map(_OUR_NAME.search, lines)) or not all(map(program.is_test, imports))
    return bool(pins or is_resolved or imports), is_deployed


def _idle(setting: Setting, cause: str, hint: str) -> Finding:
    message = f"sets RELAY_COMPAT_{setting.name}, which has no effect, since {cause}"
    return warning("idle-variable", message, path=setting.path, hint=hint)


def _written_for(program: Program, launches: Iterable[Launch]) -> WrittenFor:
    """It holds for the whole project, except for another script that nothing starts with it."""
    launches = [each for each in launches if each.written_for.is_used]
    declared = {node: said for node, said in program.declarations.items() if said}
    merged = WrittenFor.merged([*(each.written_for for each in launches), *declared.values()])
    scripts = [_SCRIPT_NAME.findall(each.program) for each in launches]
    if not merged.is_used or not all(scripts):
        return merged
    named = set().union(*scripts)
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
