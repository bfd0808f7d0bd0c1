"""Redirects one start of Relay's plugin host: the document that the program passes, and the files that Relay finds.

Each file is copied with its destinations changed, and Relay is led to the copies; it does its own merging.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from relay_compat._document import envelope
from relay_compat._document.models import Atif
from relay_compat._document.reading import read_data
from relay_compat._errors import RelayCompatError
from relay_compat._plan.dialect import Scope, dialect_of
from relay_compat._plan.layers import PROJECT_FILE, USER_VARIABLE, Layer, locate, merge
from relay_compat._releases import Release, meaning
from relay_compat._verify.program.diverting import Asker, Diverter
from relay_compat._verify.program.entries import Entry, Settings, entries, observability, running

_USER_FILE = Path("nemo-relay", PROJECT_FILE.name)


@dataclass
class Start:
    diverter: Diverter
    release: Release
    asker: Asker
    folder: Path
    environ: Mapping[str, str]

    def redirect(self, document: Any, explicit_file: str | None) -> tuple[dict[str, Any], Settings, Settings]:
        """What the program's side is to do, and the merged settings before and after."""
        layers = [*self._files(explicit_file), Layer(document, None)]
        real = self._merged(layers)
        for _, destination in self._entries(running(real), real):
            if not (isinstance(destination.table, Atif) and real["atif"].get("storage")):
                self.diverter.expect(destination, self.asker)
        # An empty folder until there is a copy for it, so that no file that we haven't read can be found.
        user_folder = self.diverter.new_folder()
        variables = self.diverter.variables(self.environ, self.asker) | {USER_VARIABLE: str(user_folder)}
        plan = {"document": document, "variables": variables, "folder": None, "file": None}
        for layer in layers:
            self._move(layer, real)
            if layer.scope == "user":
                _copy(layer, user_folder / _USER_FILE)
                plan["file"] = explicit_file and str(user_folder / _USER_FILE)
            if layer.scope == "project":
                plan["folder"] = str(self._project_with(layer))
        return plan, real, self._merged(layers)

    def _files(self, explicit_file: str | None) -> list[Layer]:
        """Weakest first. An explicit file takes the place of the user's."""
        paths: dict[Scope, Path | None] = {
            scope: locate(scope, self.environ, self.folder) for scope in dialect_of(self.release).scopes
        }
        if explicit_file:
            paths["user"] = self.folder / explicit_file
        return [Layer(read_data(path), str(path), scope) for scope, path in paths.items() if path and path.exists()]

    def _merged(self, layers: list[Layer]) -> Settings:
        ours = [layer._replace(document={"components": observability(layer.document)}) for layer in layers]
        merged = merge(ours, dialect_of(self.release))
        return copy.deepcopy(envelope.settings(merged)) if envelope.is_enabled(merged) else {}

    def _entries(self, settings: Settings, merged: Settings) -> list[Entry]:
        has_sections = not meaning(self.release.line.writes).has_typed_endpoints
        return list(entries(settings, merged, has_sections, self.environ))

    def _move(self, layer: Layer, merged: Settings) -> None:
        """Changes every destination of a layer, in use or not."""
        for part in observability(layer.document):
            for written, destination in self._entries(part["config"], merged):
                if layer.scope == "system":
                    raise RelayCompatError(f"Relay always reads {layer.path}, so its destinations can't be redirected")
                for key, value in self.diverter.changes(destination, self.asker).items():
                    if value is None:
                        written.pop(key, None)
                    else:
                        written[key] = value

    def _project_with(self, layer: Layer) -> Path:
        """A folder to start in: Relay takes the nearest project file, and relative paths must still work."""
        folder = self.diverter.new_folder()
        _copy(layer, folder / PROJECT_FILE)
        _link_the_rest(self.folder, folder)
        return folder


def _copy(layer: Layer, target: Path) -> None:
    target.parent.mkdir()
    target.write_text(tomli_w.dumps(layer.document), encoding="utf-8")
    _link_the_rest(Path(str(layer.path)).parent, target.parent)


def _link_the_rest(real: Path, stand_in: Path) -> None:
    for path in real.iterdir():
        if not (stand_in / path.name).exists():
            (stand_in / path.name).symlink_to(path)
