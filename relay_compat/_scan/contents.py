"""All that a project holds, read once: its code, its documents, and the packages that bring Relay with them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from relay_compat._detect.evidence import Detection
from relay_compat._detect.mentions import with_mentions
from relay_compat._detect.parsing import LOCK_LIMIT
from relay_compat._detect.project import is_pin_file
from relay_compat._detect.verdict import weigh
from relay_compat._errors import UnreadableError
from relay_compat._files import read_bytes
from relay_compat._findings import Finding
from relay_compat._releases import DISTRIBUTION, Release
from relay_compat._scan.dependents import Dependent, find_dependents
from relay_compat._scan.projects import Project, names_relay, unread_code
from relay_compat._scan.startup import Startup, find_startup
from relay_compat._scan.usage.program import Program

if TYPE_CHECKING:
    from relay_compat._scan.documents import ProjectDocument

ABOUT_THE_RELEASE = ("relay-absent", "relay-ambiguous", "relay-conflict", "relay-unsupported", "relay-patch-drift")


class ProjectContents:
    def __init__(self, project: Project, document_paths: Sequence[str]) -> None:
        self.project = project
        self.detection: Detection = weigh(with_mentions(project.clues, project.other_files))
        self.program = Program(str(project.folder), project.sources, project.python_files)
        self.unread: list[Finding] = [each for each in self.detection.findings if each.code not in ABOUT_THE_RELEASE]
        self.unread += self.program.unread
        self.documents: list[ProjectDocument] = []
        self._has_documents = False
        if document_paths:
            from relay_compat._scan.documents import read_documents  # pydantic is slow to load

            self.documents, faults = read_documents(document_paths)
            self.unread += faults
            self._has_documents = bool(self.documents or faults)

    @property
    def uses_relay(self) -> bool:
        return bool(self.detection.evidence or self._has_documents or self.program.uses_relay or self.unread_code)

    @property
    def has_python_release(self) -> bool:
        return any(item.ecosystem == "python" and not item.is_gateway for item in self.detection.evidence)

    @cached_property
    def unread_code(self) -> list[Finding]:
        return list(unread_code(self.project.other_code))

    @cached_property
    def startup(self) -> Startup:
        return find_startup(self.program, self.project.launchers, [document.path for document in self.documents])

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
    def dependents_code(self) -> dict[str, Program]:
        """That of each installed one, by its name and version."""
        return {
            str(each): Program(str(Path(each.path).parent), list(_naming_relay(each.files)), each.files)
            for each in self.dependents
            if each.files
        }


def _naming_relay(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        with suppress(UnreadableError):
            if names_relay(read_bytes(path, LOCK_LIMIT)):
                yield path
