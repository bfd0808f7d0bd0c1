"""Goes on with a parent's session in a forked child, as far as the release allows.

Relay's plugin can't start there, but what it has registered still holds: the sanitizers, and the exporters that write
files. The sender starts anew, and takes every other destination that it can.
"""

import ctypes
import os
from dataclasses import replace
from typing import Any

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Atif, AtofFile
from relay_compat._findings import error
from relay_compat._plan import paths, routing
from relay_compat._runtime import forks, shared_files, traces
from relay_compat._runtime.session import Diagnostic, Session
from relay_compat._runtime.shared_files import EventFile

# The plugin's subscriber for ATIF, before and from 0.8. It would wait for ever for the thread that uploads.
_ATIF_SUBSCRIBERS = ("__nemo_relay_plugin__observability__atif", "nemo-relay-plugin.v1.observability:1:atif")


class ForkedSession(Session):
    """Serves what it can of the parent's destinations, and has an error that names the rest."""

    def __init__(self, parent: Session) -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(parent))  # freeing its exporters would wait for their threads
        if parent.sending:
            parent.sending.disown()
        self.relay, self._parent, outputs = parent.relay, parent, parent.prepared.outputs
        self._first: Session = parent._first if isinstance(parent, ForkedSession) else parent
        self._has_plugin, destinations = bool(self._first.prepared.document), self._first.prepared.destinations
        paths.make_absolute((each.table for each in destinations), folder=self._first.folder)
        self._lost = [each for each in destinations if not self._can_serve(each)]
        routes = {route.destination.key: route for route in outputs.routes}
        served = [each for each in destinations if self._can_serve(each)]
        sent = [each for each in served if not isinstance(each.table, AtofFile | Atif)]
        outputs = replace(
            outputs,
            destinations=served,
            routes=[routes.get(each.key) or routing.route_to(each, os.environ, reliable=True) for each in sent],
            variables={},
            lasting={},
        )
        prepared = replace(parent.prepared, findings=[], document={}, outputs=outputs)
        super().__init__(prepared, strip_credentials=parent.strip_credentials)
        self.kept = shared_files.paths_of(served)

    def _can_serve(self, destination: Destination) -> bool:
        if destination.kind == "atif":  # a manual exporter's trajectory is the parent's to write
            return isinstance(destination.table, Atif) and self._has_plugin and not forks.has_lost_dispatcher()
        return not forks.has_lost_dispatcher()

    def claim_runtime(self) -> None:
        pass

    def start(self) -> None:
        if any(each.kind == "atif" for each in self._lost) and self._has_plugin:
            for name in _ATIF_SUBSCRIBERS:
                self.relay.subscribers.deregister(name)
        if self._lost:
            targets = ", ".join(dict.fromkeys(each.target for each in self._lost))
            self.note(error("forked-process", f"{forks.CAUSE}, so its events don't reach {targets}", hint=forks.HINT))
        if self.prepared.destinations:
            traces.follow_inherited_scopes()
            self.files += [EventFile(each.number, each.path) for each in self._parent.files if type(each) is EventFile]

    def stop(self, timeout: float) -> None:
        self.relay.subscribers.flush()

    def is_replaced(self) -> bool:
        return self._first.is_replaced()

    def diagnostics(self) -> list[Diagnostic]:
        return []

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return []
