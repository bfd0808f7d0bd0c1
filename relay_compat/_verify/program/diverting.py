"""Gives each destination of one run a place of our own, and keeps track of which ones the program meant to use."""

import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from relay_compat._document import urls
from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import Endpoint, SignalEndpoint
from relay_compat._plan.environment import OTLP_PREFIX
from relay_compat._verify.conformance import PROJECTIONS
from relay_compat._verify.places import Place, open_place, settings_for, without_proxy
from relay_compat._verify.program.entries import described, url_from_environment

# With these, Relay would want TLS of our receivers, or send past them.
_HIDDEN_SUFFIXES = ("_CERTIFICATE", "_CLIENT_KEY", "_ENDPOINT")
_S3_PREFIXES = ("AWS_ENDPOINT", "AWS_PROXY", "AWS_VIRTUAL_HOSTED", "AWS_S3_EXPRESS")


class Asker(NamedTuple):
    process: int
    exempt: Collection[str]  # its own receivers and folders


class Diverter:
    def __init__(self, scratch: Path, stack: ExitStack) -> None:
        self._scratch, self._stack = scratch, stack
        self._places: dict[tuple[str, ...], Place] = {}
        self.expected: set[tuple[str, ...]] = set()  # by identity; the others count only if something arrives

    @property
    def places(self) -> list[Place]:
        return list(self._places.values())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def changes(self, destination: Destination, asker: Asker) -> dict[str, Any]:
        """The settings that lead to its place. There are none for one that leads to a receiver of ours already."""
        if self._is_ours(destination, asker):
            return {}
        place = self._place(destination)._replace(real=destination)
        if place.folder:  # so that one process can't overwrite what another delivered
            place = place._replace(folder=place.folder / str(asker.process))
            Path(str(place.folder)).mkdir(exist_ok=True)
        return settings_for(place)

    def expect(self, destination: Destination, asker: Asker) -> None:
        if not self._is_ours(destination, asker):
            self._place(destination)
            self.expected.add(destination.identity)

    def _is_ours(self, destination: Destination, asker: Asker) -> bool:
        if destination.file is not None:
            path = Path(os.path.normpath(destination.file))
            return any(path.is_relative_to(folder) for folder in (str(self._scratch), *asker.exempt))
        parts = urls.split(destination.url or "")
        ours = [*asker.exempt, *(place.receiver.url for place in self._places.values() if place.receiver)]
        return bool(parts and f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" in ours)

    def variables(self, environ: Mapping[str, str], asker: Asker) -> dict[str, str | None]:
        """What Relay is to see while it builds exporters. None hides a variable."""
        hidden = [name for name in environ if name.startswith(OTLP_PREFIX) and name.endswith(_HIDDEN_SUFFIXES)]
        hidden += [name for name in environ if name.startswith(_S3_PREFIXES)]
        variables: dict[str, str | None] = dict.fromkeys(hidden)
        for signal, destination in from_environment(environ).items():
            moved = self.changes(destination, asker)
            variables[f"{OTLP_PREFIX}{signal.upper()}_ENDPOINT"] = moved.get("endpoint", destination.table.endpoint)
        return variables | without_proxy(environ)

    def _place(self, destination: Destination) -> Place:
        if destination.identity not in self._places:
            place = open_place(destination, self._scratch / str(len(self._places)), self._stack)
            self._places[destination.identity] = place
            if place.receiver and destination.kind in PROJECTIONS:  # logs and metrics may follow the traces
                followers = (destination._replace(kind=signal, holder=None) for signal in SIGNALS)
                self._places |= {("beside", *each.identity): place._replace(real=each) for each in followers}
        return self._places[destination.identity]


def from_environment(environ: Mapping[str, str]) -> dict[str, Destination]:
    """By signal: the exporters that later releases add for OTEL_EXPORTER_OTLP_ENDPOINT and its kin."""
    found = {}
    for signal in ("traces", *SIGNALS):
        protocol = environ.get(f"{OTLP_PREFIX}{signal.upper()}_PROTOCOL") or environ.get(f"{OTLP_PREFIX}PROTOCOL")
        transport = "grpc" if protocol == "grpc" else "http_binary"
        if url := url_from_environment(signal, transport, environ):
            kind, model = (signal, SignalEndpoint) if signal in SIGNALS else ("gen_ai", Endpoint)
            found[signal] = described(kind, model, {"endpoint": url, "transport": transport})
    return found
