"""Tells how a project starts Relay: through relay-compat or not, with which documents, and as of which line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from relay_compat._detect.parsing import MANIFEST_LIMIT, logical_lines
from relay_compat._errors import UnreadableError
from relay_compat._files import is_yaml, read_text
from relay_compat._scan.projects import PROJECT_FILE
from relay_compat._scan.usage.inline_documents import ANY_DOCUMENT
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.written_for import WrittenFor

# In YAML, each word of a command may stand on a line of its own.
_LIST_ITEM = re.compile(r"\n\s*(?:- |args:|(?=[\"']))")
_LAUNCH = re.compile(r"""relay[-_]compat["',\s\[\]]+run\b|RELAY_COMPAT_CONFIG""")
_DOCUMENT_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.(?:toml|json|ya?ml)\b")
_SCRIPT_NAME = re.compile(r"[\w.-]+\.py\b")


class Startup(NamedTuple):
    converted: frozenset[str]  # the documents that go through relay-compat
    names_project_file: bool  # so it doesn't rely on Relay to discover that
    is_launched: bool  # by `relay-compat run`
    written_for: WrittenFor

    def converts(self, path: str) -> bool:
        return self.written_for.is_used or path in self.converted


def find_startup(program: Program, launchers: Iterable[str], documents: Sequence[str]) -> Startup:
    lines = [line for path in launchers for line in _lines(path)]
    commands = [line[launch.end() :] for line in lines if (launch := _LAUNCH.search(line))]
    endings = program.loads.union(*(_DOCUMENT_NAME.findall(command) or [ANY_DOCUMENT] for command in commands))
    return Startup(
        converted=frozenset(path for ending in endings for path in _best_matches(ending, documents)),
        names_project_file=program.names_project_file or any(PROJECT_FILE.as_posix() in line for line in lines),
        is_launched=bool(commands),
        written_for=_written_for(program, commands),
    )


def _lines(path: str) -> Iterator[str]:
    with suppress(UnreadableError):  # these only ever excuse a project, so no fault is missed
        text = read_text(path, MANIFEST_LIMIT)
        if "compat" in text.lower() or PROJECT_FILE.parent.name in text:
            uncommented = "\n".join(line for _, line in logical_lines(text))
            yield from (_LIST_ITEM.sub(" ", uncommented) if is_yaml(path) else uncommented).split("\n")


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


def _best_matches(ending: str, documents: Sequence[str]) -> Sequence[str]:
    """The documents that share the longest tail with `ending`, which may be a path inside a container."""
    if ending == ANY_DOCUMENT:
        return documents
    parts = PurePosixPath(ending).parts
    for start in range(max(0, len(parts) - 8), len(parts)):
        if matches := [path for path in documents if Path(path).parts[start - len(parts) :] == parts[start:]]:
            return matches
    return [path for path in documents if is_yaml(path) and _mounts(path, parts[-1])]


def _mounts(path: str, name: str) -> bool:
    """Whether YAML has a file of that name, as a ConfigMap does."""
    with suppress(UnreadableError):
        return bool(re.search(rf"{re.escape(name)}[\"']?:", read_text(path, MANIFEST_LIMIT)))
    return False
