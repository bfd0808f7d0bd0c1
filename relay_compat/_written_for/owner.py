"""Keeps one activation going for the program's document and the file given to `run`, as either comes and goes."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from relay_compat._document import envelope
from relay_compat._document.models import AtofFile, Config, SpanFile
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import has_errors
from relay_compat._plan.paths import as_meant_in
from relay_compat._releases import MODELS_VERSION
from relay_compat._runtime import draining, status
from relay_compat._runtime.activation import Running
from relay_compat._runtime.owner import Layers, activate, prepare_here
from relay_compat._written_for import start_options
from relay_compat._written_for.documents import options, read
from relay_compat._written_for.refusals import warn_once


class _Given(NamedTuple):
    """Layers, with the working directory that their relative paths start from."""

    layers: Layers
    folder: Path

    def for_here(self) -> Layers:
        """At home the spelling stays, since Relay may discover the same file and would run both spellings."""
        if self.folder == Path.cwd():
            return self.layers
        return Layers(as_meant_in(self.folder, layer) for layer in self.layers)

    def continued(self) -> "_Given":
        """For a second start, which must keep what the first one wrote."""
        return _Given(Layers(map(_appending, self.layers)), self.folder)


class _Owner:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._file = _Given(Layers(), Path())
        self._program: _Given | None = None  # while the program has one running
        self._running: Running | None = None

    @property
    def programs_activation(self) -> Running | None:
        return None if self._program is None else self._running

    def start_file(self, path: str | None, folder: Path, *, is_first: bool) -> None:
        """With no path, the discovered files start. Only the first start, in the first process, may empty a file."""
        as_written = _Given(Layers([read(path)] if path else []), folder)
        continued = as_written.continued()
        self._file = as_written if is_first else continued
        self._activate(None)
        self._file = continued

    async def start(self, program: Layers) -> Running:
        """Replaces what runs. If that fails, what ran goes on."""
        if self._running is None:
            return self._activate(program)
        findings = prepare_here(self._with_file(program), options()).findings
        if has_errors(findings):
            raise ConfigError(findings)
        with self._lock:
            running, earlier = self._running, self._program
            self._running = self._program = None
        try:
            if running:
                await running.aclose(_close_timeout())
            return self._activate(program)
        except Exception:
            self._resume(None if earlier is None else earlier.continued().for_here())
            raise

    async def stop(self, running: Running) -> None:
        await running.aclose()
        self._after_closing(running)

    def stop_blocking(self, running: Running) -> None:
        running.close(draining.worth_blocking(_close_timeout()))
        self._after_closing(running)

    def _after_closing(self, running: Running) -> None:
        """The file starts again by itself once Relay has made room, which may be after the deadline."""

        def resume(_: object) -> None:
            with self._lock:
                if running is self._running:
                    self._resume(None)

        if running is self._running and running._stopping:
            self._program = None
            running._stopping.add_done_callback(resume)

    def _resume(self, program: Layers | None) -> None:
        if self._file.layers or program is not None:
            try:
                self._activate(program)
            except RelayCompatError as problem:  # it mustn't hide the outcome of what the program asked for
                status.log.warning("nothing is exported any more: %s", problem)

    def _activate(self, program: Layers | None) -> Running:
        with self._lock:
            running = activate(self._file.for_here() if program is None else self._with_file(program), **_keywords())
            assert isinstance(running, Running)  # Relay is there
            self._running = running
            self._program = None if program is None else _Given(program, Path.cwd())
            return running

    def _with_file(self, program: Layers) -> Layers:
        """The file is the stronger, since whoever runs a program may have no other say in it."""
        return Layers([*program, *map(_adding, self._file.for_here())])


OWNER = _Owner()


def _keywords() -> dict[str, Any]:
    keywords = start_options.chosen
    if keywords.get("handle_sigterm") and threading.current_thread() is not threading.main_thread():
        warn_once("Relay was started off the main thread, so SIGTERM will end the process without closing it")
        return keywords | {"handle_sigterm": False}
    return keywords


def _close_timeout() -> float:
    return float(start_options.chosen.get("close_timeout", draining.DEFAULT_TIMEOUT))


def _appending(config: Config) -> Config:
    again = config.model_copy(deep=True)
    for table in again.tables():
        if isinstance(table, AtofFile | SpanFile):
            table.mode = "append"
    return again


def _adding(config: Config) -> Config:
    """Two layers in version 2 would replace each other's destinations. In the models' shape, they add up."""
    apart = config.model_copy(deep=True)
    apart._document = envelope.with_component(apart._document, config=apart.written() | {"version": MODELS_VERSION})
    return apart
