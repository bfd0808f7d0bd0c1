"""Gives each destination of one run a capture target: a loopback receiver or a temporary folder."""

import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from relay_compat._document import urls
from relay_compat._document.destinations import SIGNALS, URL_KEYS, Destination
from relay_compat._document.models import Atif, Endpoint, Otlp, S3Storage
from relay_compat._verify import receivers
from relay_compat._verify.receivers import Request

DUMMY = "relay-compat-verify"  # stands in for any credential
DUMMY_VARIABLE = "RELAY_COMPAT_VERIFY_DUMMY"
_RECEIVERS = {"grpc": receivers.GrpcReceiver, "websocket": receivers.WebSocketReceiver}

Identity = tuple[str, ...]


class Target(NamedTuple):
    destination: Destination  # the real one
    folder: Path | None = None
    receiver: receivers.Receiver | None = None  # with neither, Relay sends straight to the real destination

    @property
    def requests(self) -> list[Request]:
        """What its receiver has got for it, once the senders have ended. Logs and metrics may share the traces'."""
        if self.receiver is None:
            return []
        self.receiver.settle()
        destination, requests = self.destination, list(self.receiver.requests)
        if not isinstance(destination.table, Otlp) or (destination.kind in SIGNALS and destination.has_entry):
            return requests
        wanted = destination.kind if destination.kind in SIGNALS else None
        return [request for request in requests if _signal(request) == wanted]


class Asker(NamedTuple):
    """A process of the program."""

    process: int
    exempt: Collection[str] = ()  # the receivers and folders of its own relay-compat, which are no destinations


class Capture(ExitStack):
    """The targets of one run, which last until the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="relay-compat-"))).resolve()
        self.events_folder = self.new_folder()  # gets all that the program emits
        self.expected: dict[Identity, Destination] = {}  # any other counts only if something arrives
        self._targets: dict[Identity, Target] = {}

    @property
    def targets(self) -> list[Target]:
        return list(self._targets.values())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def expect(self, destination: Destination, asker: Asker) -> None:
        """Notes that the program means to use a destination."""
        if not self._is_ours(destination, asker):
            if not destination.follows_traces:
                self._target_of(destination)
            self.expected.setdefault(destination.identity, destination)

    def leave_alone(self, destination: Destination) -> None:
        """Lets Relay send to the real destination."""
        self._targets[destination.identity] = Target(destination)

    def changes(self, destination: Destination, asker: Asker) -> dict[str, Any]:
        """Gives the settings that lead to a destination's target. None stands for a key to leave out."""
        if self._is_ours(destination, asker):
            return {}
        target, table = self._target_of(destination), destination.table
        if target.folder:
            folder = target.folder / str(asker.process)  # so that one process can't overwrite what another delivered
            folder.mkdir(exist_ok=True)
            return {"output_directory": str(folder), **_confined_name(table)}
        if target.receiver is None:
            return {}
        if isinstance(table, S3Storage):
            login = {"access_key_id": DUMMY, "secret_access_key_var": DUMMY_VARIABLE, "session_token_var": None}
            return {"endpoint_url": target.receiver.url, "allow_http": True, "region": "us-east-1", **login}
        key = URL_KEYS[type(table)]
        moved = {key: _on_origin(target.receiver.url, getattr(table, key))}
        return moved | {"tls": None} if isinstance(table, Otlp) else moved

    def _is_ours(self, destination: Destination, asker: Asker) -> bool:
        if destination.file is not None:
            path = Path(os.path.normpath(destination.file))
            return any(path.is_relative_to(folder) for folder in (str(self.folder), *asker.exempt))
        parts = urls.split(destination.url or "")
        ours = [*asker.exempt, *(target.receiver.url for target in self._targets.values() if target.receiver)]
        return bool(parts and f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" in ours)

    def _target_of(self, destination: Destination) -> Target:
        if known := self._targets.get(destination.identity):
            return known
        if destination.file is not None:
            target = Target(destination, folder=self.new_folder())
        else:
            receiver = _RECEIVERS.get(getattr(destination.table, "transport", ""), receivers.HttpReceiver)()
            self.callback(receiver.close)
            target = Target(destination, receiver=receiver)
        self._targets[destination.identity] = target
        if isinstance(destination.table, Endpoint) and destination.kind not in SIGNALS:
            followers = (destination._replace(kind=signal, holder=None) for signal in SIGNALS)
            self._targets |= {("beside", *each.identity): target._replace(destination=each) for each in followers}
        return target


def without_proxy(environ: Mapping[str, str]) -> dict[str, str]:
    """Gives the variables that keep Relay from sending even a loopback request to HTTP_PROXY."""
    others = environ.get("NO_PROXY") or environ.get("no_proxy", "")
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{receivers.LOOPBACK},{others}".rstrip(","))


def _on_origin(origin: str, url: str) -> str:
    """Moves a URL to another scheme, host and port, and keeps its user info, path and query."""
    ours = urlsplit(origin)
    theirs = urlsplit(url if "://" in url and "${" not in url else origin)
    user, at, _ = theirs.netloc.rpartition("@")
    return theirs._replace(scheme=ours.scheme, netloc=user + at + ours.netloc).geturl()


def _confined_name(table: Any) -> dict[str, str]:
    """Replaces a file name with a folder in it, which could lead out of ours."""
    key = "filename_template" if isinstance(table, Atif) else "filename"
    name = getattr(table, key) or ""
    if "/" not in name:
        return {}
    return {key: Atif.default(key) if isinstance(table, Atif) else PurePosixPath(name).name}


def _signal(request: Request) -> str | None:
    path = request.path.partition("?")[0]
    return next((name for name in SIGNALS if path.endswith(f"/v1/{name}") or f".collector.{name}." in path), None)
