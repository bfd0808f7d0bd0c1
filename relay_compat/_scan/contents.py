"""All that a project holds, read once: its code, its documents, and the packages that bring Relay with them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from relay_compat._detect.evidence import Detection, Evidence
from relay_compat._detect.mentions import with_mentions
from relay_compat._detect.own_line import release_of_project
from relay_compat._detect.parsing import LOCK_LIMIT, text_if_readable
from relay_compat._detect.project import is_pin_file
from relay_compat._detect.verdict import weigh
from relay_compat._errors import UnreadableError
from relay_compat._files import read_bytes
from relay_compat._findings import Finding
from relay_compat._releases import DISTRIBUTION, Release
from relay_compat._scan.dependents import Dependent, find_dependents
from relay_compat._scan.findings import unchecked
from relay_compat._scan.projects import Project, names_relay, unread_code
from relay_compat._scan.python.codebase import EntangledError
from relay_compat._scan.startup import Startup, find_startup
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.written_for import WrittenFor

if TYPE_CHECKING:
    from relay_compat._scan.documents import ProjectDocument

ABOUT_THE_RELEASE = ("relay-absent", "relay-ambiguous", "relay-conflict", "relay-unsupported", "relay-patch-drift")


class ProjectContents:
    """One project's files, read."""

    def __init__(self, project: Project, document_paths: Sequence[str], unfollowed: Finding | None = None) -> None:
        """With `unfollowed`, the project's Python is left unread, and that finding says why."""
        self.project, self._document_paths, self._unfollowed = project, document_paths, unfollowed
        self.detection: Detection = weigh(with_mentions(project.clues, project.other_files))
        self.program = Program(str(project.folder), [] if unfollowed else project.sources, project.python_files)
        self.program.unread += filter(None, [unfollowed])
        self.unread: list[Finding] = [each for each in self.detection.findings if each.code not in ABOUT_THE_RELEASE]
        self.unread += self.program.unread
        self.documents: list[ProjectDocument] = []
        self._has_documents = False
        if document_paths:
            from relay_compat._scan.documents import read_documents  # pydantic is slow to load

            self.documents, faults = read_documents(document_paths, self.startup.named, self.program.file_names)
            self.unread += faults
            self._has_documents = bool(self.documents or faults)

    @property
    def uses_relay(self) -> bool:
        is_named = self.detection.evidence or self._has_documents or self.has_python_code
        return bool(is_named or self.unread_code or self.dependents)

    @property
    def has_python_code(self) -> bool:
        return self.program.uses_relay or self._unfollowed is not None

    @property
    def has_python_release(self) -> bool:
        return any(item.ecosystem == "python" and not item.is_gateway for item in self.detection.evidence)

    @cached_property
    def unread_code(self) -> list[Finding]:
        return list(unread_code(self.project.other_code))

    @cached_property
    def startup(self) -> Startup:
        found = find_startup(self.program, self.project.launchers, self._document_paths, self.detection.evidence)
        if self._unfollowed and any("relay_compat" in text_if_readable(path) for path in self.project.sources):
            converted = frozenset(self._document_paths)
            return found._replace(converted=converted, names_project_file=True, findings=[], surely=None)
        return found

    def started_as(self, startup: Startup) -> "ProjectContents":
        other = copy(self)
        other.startup = startup
        return other

    def own_release(self, installed: Release, *, by_locks: bool) -> Release | None:
        """Gives the release that `--written-for auto` takes the project's own code to be for.

        A lock tells it only until the project is locked again.
        """
        clues = [
            each for each in self.project.clues if isinstance(each, Evidence) and (by_locks or each.kind != "lock")
        ]
        return release_of_project(clues, self.dependents, installed)

    def lines_on(self, installed: Release, said: WrittenFor, *, by_locks: bool) -> WrittenFor:
        """Gives the lines that the project's own code gets on a release."""
        return said.with_auto_as(self.own_release(installed, by_locks=by_locks), installed) if said.is_auto else said

    @cached_property
    def gateway(self) -> Release | None:
        """Its release, if its pins leave one line."""
        pins = [item._replace(package=DISTRIBUTION) for item in self.detection.evidence if item.is_gateway]
        releases = weigh(pins).releases if pins else ()
        return releases[0] if len(releases) == 1 else None

    @cached_property
    def dependents(self) -> list[Dependent]:
        pin_files = [path for path in self.project.launchers if is_pin_file(Path(path).name)]
        return find_dependents(self.detection.evidence, pin_files)

    @cached_property
    def dependents_code(self) -> Mapping[str, Program]:
        """That of each installed one, by its name."""
        return {each.name: _program_of(each) for each in self.dependents if each.files and not self._unfollowed}


def _program_of(dependent: Dependent) -> Program:
    folder, files = str(Path(dependent.path).parent), dependent.files or []
    try:
        return Program(folder, list(_naming_relay(files)), files)
    except (EntangledError, RecursionError) as problem:
        program = Program(folder, [], [])
        program.unread.append(not_followed(problem, dependent.path))
        return program


def not_followed(problem: EntangledError | RecursionError, folder: str) -> Finding:
    path, line = problem.args if isinstance(problem, EntangledError) else (folder, None)
    return unchecked("its names lead to each other in too many ways to follow, so no Python was checked", path, line)


def _naming_relay(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        with suppress(UnreadableError):
            if names_relay(read_bytes(path, LOCK_LIMIT)):
                yield path
