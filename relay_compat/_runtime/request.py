"""What a start of Relay is asked to run, and how that becomes an activation in this process."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from relay_compat import _registry
from relay_compat._document import envelope
from relay_compat._document.models import Config
from relay_compat._document.reading import Source
from relay_compat._errors import ConfigError
from relay_compat._findings import has_errors
from relay_compat._plan.components import Reach, judge
from relay_compat._plan.options import Options
from relay_compat._plan.paths import as_meant_in
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import Prepared
from relay_compat._releases import MODELS_VERSION
from relay_compat._runtime import announcing, shared_files
from relay_compat._runtime.activation import Running
from relay_compat._runtime.starting import check, prepare_here, working_directory


class Request(NamedTuple):
    """Documents, weakest first, with their options and the working directory that their relative paths start from."""

    layers: Sequence[Config]
    options: Options
    folder: Path

    def under(self, stronger: "Request") -> "Request":
        """Returns this request with the destinations of a stronger one added."""
        layers = [*self._layers_here(), *map(_adding, stronger._layers_here())]
        path = stronger.layers[-1].origin.path if stronger.layers else None
        options = self.options._replace(served_layers=len(stronger.layers), served_path=path)
        return Request(layers, options, working_directory())

    def check(self) -> Prepared:
        """Raises what a start would refuse, and starts nothing."""
        prepared = prepare_here(self._layers_here(), self.options)
        check(prepared)
        return prepared

    def start(self, on_stop: Callable[[Running], None], kept: Collection[str]) -> Running:
        """Starts Relay, and empties none of the `kept` files."""
        prepared = prepare_here(self._layers_here(), self.options)
        session = _registry.installed_adapter().session()(prepared, strip_credentials=self.options.strip_credentials)
        session.kept = kept
        running = Running(session, self.options, on_stop)
        announcing.announce(prepared.destinations)
        return running

    def _layers_here(self) -> Sequence[Config]:
        if self.folder == working_directory():  # Relay may discover the same file, and would run both spellings
            return self.layers
        return [as_meant_in(self.folder, layer) for layer in self.layers]


def request_for(source: Source | None, options: Options, folder: Path | None = None) -> Request:
    """Reads a document. With none, only the files that Relay discovers count."""
    layers = [] if source is None else [load_source(source, options, os.environ)]
    return Request(layers, options, folder or working_directory())


def check_components(document: envelope.Document) -> None:
    """Asks Relay now about the settings of its own components, which it would otherwise refuse only at the start."""
    parts = [part for part in envelope.other_components(document) if part["kind"] in envelope.KINDS]
    running = document | {"components": [*filter(envelope.is_on, parts)]}
    findings = [*judge(running, _registry.installed(), Reach.PROCESS, known=())]
    if has_errors(findings):
        raise ConfigError(findings)


def reserve_files(prepared: Prepared, *, may_empty: bool) -> set[str]:
    """Returns a checked request's files. They are emptied now or never: any process may start first."""
    if may_empty:  # but not through a link, which the start may yet refuse
        shared_files.empty(each for each in prepared.destinations if each.file and not Path(each.file).is_symlink())
    return shared_files.paths_of(prepared.destinations)


def _adding(config: Config) -> Config:
    """Returns the layer in the newest version, where destinations add up. In version 2 they replace each other."""
    apart = config.model_copy(deep=True)
    apart._document = envelope.with_component(apart._document, config=apart.written() | {"version": MODELS_VERSION})
    return apart
