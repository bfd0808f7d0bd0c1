"""The one owner of Relay in a process. It starts and stops Relay, whoever asks.

    run, verify                   `serve` keeps a document running whenever the program has none of its own
    activate                      `activate` refuses while the program has an activation open
    the program's `initialize`    `initialize` replaces the program's last one

A program's document runs together with the served one, which is the stronger: whoever runs a program may have no other
say in it. The planning code is imported late, since `written_for` loads this module in programs that never start Relay.
"""

import logging
import os
from _thread import RLock
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from relay_compat._errors import RelayCompatError
from relay_compat._plan.options import Options
from relay_compat._runtime import exits, forks, hooks, threads

if TYPE_CHECKING:
    from relay_compat._document.models import Config
    from relay_compat._document.reading import Source
    from relay_compat._runtime.activation import Running
    from relay_compat._runtime.request import Request

SOURCE_VARIABLE = "RELAY_COMPAT_CONFIG"
_Asker = Literal["run", "activate", "initialize"]
_log = logging.getLogger("relay_compat")


class _Current(NamedTuple):
    """The activation that is open. Holding it also keeps Relay's handle alive when the caller drops ours."""

    running: "Running"
    asker: _Asker
    request: "Request"  # the asker's own, without the served document


class Owner:
    def __init__(self) -> None:
        self._lock = RLock()
        self._is_starting = False
        self._keywords: dict[str, Any] = {}
        self._flags: dict[str, Any] = {}
        self.find_declared_line: Callable[[], str | None] = lambda: None  # asked late, since `auto` has to search
        self._served: Request | None = None
        self._served_components: list[dict[str, Any]] = []
        self._kept: set[str] = set()  # the files of the served document, which outlasts each activation
        self._current: _Current | None = None
        self._closing: Running | None = None  # the last one that was closed; Relay may not have made room yet
        self._stop_awaiting_event: hooks.Remove | None = None

    def choose(self, **keywords: Any) -> None:
        """Keeps the keywords of `written_for` for the starts that take none."""
        self._keywords |= keywords
        _guard_scopes()

    def impose(self, **flags: Any) -> None:
        """Keeps the flags of `run`, which count for more than any keyword of the program's."""
        self._flags |= flags
        _guard_scopes()

    @property
    def chosen_options(self) -> Options:
        return Options(**self._keywords | self._flags)

    @property
    def active_options(self) -> Options | None:
        """The options under which the next event is exported, if it is."""
        if current := self._current:
            return current.request.options
        return self.chosen_options if self._served else None

    @property
    def active_components(self) -> list[dict[str, Any]]:
        """The components beside observability, such as redaction, that the next event meets."""
        current = self._current
        return current.running._session.prepared.components if current else self._served_components

    @property
    def programs_activation(self) -> "Running | None":
        """What the program's own `initialize` has started, until it begins to close."""
        current = self._current
        return current.running if current and current.asker == "initialize" and current.running.is_open else None

    def serve(self, path: str | None, folder: Path, *, is_first: bool) -> None:
        """Checks a document now, and starts it at this process's first event. With no path, the discovered files start.

        `folder` is where its relative paths start from. Only the first process of a program may empty a file.
        """
        from relay_compat._runtime.request import check_components, request_for, reserve_files

        request = request_for(path or None, self.chosen_options, folder)
        prepared = request.check()
        check_components(prepared.document)
        self._kept, self._served = reserve_files(prepared, may_empty=is_first), request
        self._served_components = prepared.components
        exits.guard()  # now, so that the close comes after the program's own exit handlers
        self._await_event()

    def activate(self, source: "Source | None", options: Options) -> "Running":
        """Starts the document of `relay_compat.activate`. Under `run`, the flags count for more than the keywords."""
        from relay_compat._runtime.request import request_for

        with self._lock:
            current = self._current
            if current and current.asker != "run" and current.running.is_open:
                raise RelayCompatError("Relay is already activated in this process; close that activation first")
            request = request_for(source, options._replace(**self._flags))
            if replaced := self._step_down_for(request):
                replaced.running.close()
            return self._start_instead_of(replaced, "activate", request)

    async def initialize(self, layers: "Sequence[Config]", options: Options) -> "Running":
        """Starts a program's own documents in place of its last ones. If that fails, what ran goes on."""
        from relay_compat._runtime.request import Request
        from relay_compat._runtime.starting import working_directory

        forks.refuse_in_child()
        request = Request(layers, options, working_directory())
        with self._lock:
            current = self._current
            if current and current.asker == "activate" and current.running.is_open:
                raise RelayCompatError("Relay is already activated in this process; close that activation first")
            replaced = self._step_down_for(request)
        if replaced:
            await replaced.running.aclose()
        elif last := self._last:
            await last.await_its_close()  # which may need this loop
        with self._lock:
            return self._start_instead_of(replaced, "initialize", request)

    @property
    def _last(self) -> "Running | None":
        return self._current.running if self._current else self._closing

    def _step_down_for(self, request: "Request") -> _Current | None:
        """Gives up the open activation, for the caller to close, unless the request is going to be refused."""
        current = self._current
        if current is None or not current.running.is_open:
            return None
        self._with_served(request).check()
        self._current, self._closing = None, current.running
        return current

    def _start_instead_of(self, replaced: _Current | None, asker: _Asker, request: "Request") -> "Running":
        try:
            return self._start(asker, request)
        except Exception:
            if replaced and replaced.asker == "initialize":
                self._start_or_log("initialize", replaced.request, replaced.running._files)
            if self._served and not self._current:
                self._await_event()
            raise

    def _start(self, asker: _Asker, request: "Request", kept: Iterable[str] = ()) -> "Running":
        forks.refuse_in_child()
        if last := self._last:
            last.make_way()
        _guard_scopes()
        whole = request if asker == "run" else self._with_served(request)
        whole = whole._replace(options=whole.options._replace(declared_line=self.find_declared_line()))
        self._is_starting = True
        try:
            running = whole.start(self._on_stop, {*self._kept, *kept})
        finally:
            self._is_starting = False
        self._current = _Current(running, asker, request)
        if self._served:
            self._kept |= running._files  # a name with {pid} is new in each process
        self._stop_awaiting()
        return running

    def _start_or_log(self, asker: _Asker, request: "Request", kept: Iterable[str] = ()) -> None:
        """Starts on nobody's request, and so has nobody to raise to."""
        try:
            self._start(asker, request, kept)
        except Exception as problem:
            if asker == "run":
                self._stop_awaiting()  # first, since a logging handler may emit
            _log.warning("nothing is exported: %s", problem)

    def _with_served(self, request: "Request") -> "Request":
        return request.under(self._served) if self._served else request

    def _on_stop(self, running: "Running") -> None:
        """Runs on the activation's thread. It takes no lock: the next start holds ours while it waits for this."""
        current = self._current
        if current and current.running is running:
            self._current, self._closing = None, running
            if self._served and current.asker != "run":
                self._await_event()

    # The late start. Relay's threads don't survive a fork, so a process that only forks workers must never start them.

    def _await_event(self) -> None:
        self._stop_awaiting_event = self._stop_awaiting_event or hooks.before(self._start_served)

    def _stop_awaiting(self) -> None:
        if stop := self._stop_awaiting_event:
            self._stop_awaiting_event = None
            stop()

    def _start_served(self, operation: str) -> None:
        """Other threads' events wait for the start. Those of the start itself, as from a plugin or a log, don't."""
        if threads.is_on_a_worker():
            return
        with self._lock:
            if self._stop_awaiting_event and self._served and not self._is_starting:
                self._start_or_log("run", self._served._replace(options=self.chosen_options))
                self._stop_awaiting()

    def _renew_lock(self) -> None:
        """A forked child lacks the thread that may have been starting Relay."""
        self._lock, self._is_starting = RLock(), False


def _guard_scopes() -> None:
    from relay_compat._runtime import surrogates, turns  # they import Relay

    surrogates.install()
    turns.install()


OWNER = Owner()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=OWNER._renew_lock)
