"""Reads the Python of one project or one dependency, without running it."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePath

from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding
from relay_compat._scan.python.codebase import Codebase, last_name
from relay_compat._scan.python.flow import Flow
from relay_compat._scan.python.names import Names
from relay_compat._scan.usage.calls import RelayCall
from relay_compat._scan.usage.conditions import Probes
from relay_compat._scan.usage.inline_documents import LOADERS, documents_given, path_endings
from relay_compat._scan.usage.references import PACKAGES, STARTERS, References, Unfollowed
from relay_compat._scan.usage.rules import RULES, Use, find_uses
from relay_compat._scan.usage.written_for import WrittenFor

_PROJECT_PATH = re.compile(r"(\S*/)?\.nemo-relay(/(plugins\.toml)?)?")
_TEST_FILE = re.compile(r"(^|[\\/])(tests?[\\/]|(test_[^\\/]*|[^\\/]*_test|conftest)\.py$)")


class Program:
    """The Python of one project or one dependency, and its uses of Relay."""

    def __init__(self, folder: str, sources: Sequence[str], files: Sequence[str]) -> None:
        """`sources` name Relay or relay-compat. The other `files` are read as far as those lead."""
        self.folder = str(PurePath(folder).parent) if folder in sources else folder  # a script is its own project
        self.code = Codebase(files, self.folder, external=PACKAGES)
        self.flow = Flow(Names(self.code))
        self.unread: list[Finding] = []
        self.modules = list(self._read(sources))
        self.references = References(self.flow, self.modules)
        self.uses = sorted(find_uses(self.references, self.flow), key=lambda use: self.code.place(use.node))
        starts = [*self.calls("nemo_relay", *STARTERS), *self.calls("relay_compat", "activate")]
        self.given = list(documents_given(starts))

    def _read(self, sources: Sequence[str]) -> Iterator[ast.Module]:
        for path in sources:
            try:
                yield self.code.read(path)
            except UnreadableError as problem:
                self.unread += problem.findings

    @cached_property
    def uses_at(self) -> dict[ast.AST | None, list[Use]]:
        found: dict[ast.AST | None, list[Use]] = defaultdict(list)
        for use in self.uses:
            found[use.node].append(use)
        return found

    @cached_property
    def probes(self) -> Probes:
        return Probes(self.references, self.flow)

    def calls(self, package: str, *names: str) -> list[RelayCall]:
        wanted = {f"{package}.{name}" for name in names}
        return [RelayCall.of(each, self.flow, self.references) for each in self.references.calls if each.name in wanted]

    @property
    def uses_relay(self) -> bool:
        return bool(self.references.lookups or self.references.lost)

    @property
    def imports_of_relay_compat(self) -> list[ast.AST]:
        return [step.node for name, step in self.references.lookups if name.startswith("relay_compat")]

    @property
    def names_project_file(self) -> bool:
        return any(_PROJECT_PATH.fullmatch(text) for module in self.modules for text, _ in self.code.texts[module])

    @cached_property
    def file_names(self) -> set[str]:
        """The last part of each string in it, for telling whether it opens a file by itself."""
        return {text.rpartition("/")[2] for text in self.code.constants}

    @property
    def loads(self) -> set[str]:
        """How the paths of the documents that it gives to relay-compat end."""
        return {ending for call in self.calls("relay_compat", *LOADERS) for ending in path_endings(call)}

    def own_path(self, node: ast.AST) -> str:
        """Gives the path of the node's file, below the project's folder."""
        path = self.code.place(node)[0]
        return path.removeprefix(os.path.join(self.folder, ""))  # noqa: PTH118 - it is asked for every use

    def is_test(self, node: ast.AST) -> bool:
        return bool(_TEST_FILE.search(self.own_path(node)))

    @cached_property
    def declarations(self) -> dict[ast.AST, WrittenFor | None]:
        """Each call of `written_for`. One in a test says nothing of the program."""
        calls = self.calls("relay_compat", "written_for")
        return {call.node: WrittenFor.from_call(call) for call in calls if not self.is_test(call.node)}

    @property
    def lost(self) -> list[Unfollowed]:
        found = list(self.references.lost)
        for call, said in self.declarations.items():
            if said is None:
                found.append(Unfollowed(call, "written_for has no line that the scan knows"))
            elif self._takes_a_name_before(call):
                found.append(Unfollowed(call, "written_for may raise, since a name was imported from Relay before it"))
        return found

    def _takes_a_name_before(self, call: ast.AST) -> bool:
        module = self.code.module_of(call)
        self.code.spend(call, len(self.code.imports[module]))
        taken = [each for each in self.code.imports[module] if self._differs(self.references.named.get(each, ""))]
        is_deferred = self.code.function_around(call) is not None
        line = self.code.place(call)[1] or 0
        return any(self.code.scopes[each] is module and (is_deferred or each.lineno < line) for each in taken)

    @staticmethod
    def _differs(name: str) -> bool:
        return name.startswith("nemo_relay.") and name in RULES

    @property
    def scripts(self) -> list[ast.Module]:
        """The files that name Relay and look as if they were run, not imported."""
        return [module for module in self.modules if self._is_script(module) and not self.is_test(module)]

    def _is_script(self, module: ast.Module) -> bool:
        if any(text == "__main__" for text, _ in self.code.texts[module]):
            return True
        values = [getattr(statement, "value", statement) for statement in module.body]
        return any(isinstance(value, ast.With) or last_name(value) == "run" for value in values)

    def imported_by(self, module: ast.AST) -> set[ast.AST]:
        sources = (source for alias in self.code.imports[module] for source in self.flow.names.sources(alias))
        return set(map(self.code.module_of, sources))
