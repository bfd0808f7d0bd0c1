"""A place of our own for one destination, and the settings that lead there."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from relay_compat._document.destinations import URL_KEYS, Destination
from relay_compat._document.models import Atif, Otlp, S3Storage
from relay_compat._verify import receivers

DUMMY = "relay-compat-verify"
DUMMY_VARIABLE = "RELAY_COMPAT_VERIFY_DUMMY"
_RECEIVERS = {"grpc": receivers.GrpcReceiver, "websocket": receivers.WebSocketReceiver}


class Place(NamedTuple):
    real: Destination
    folder: Path | None = None
    receiver: receivers.Receiver | None = None  # with neither, Relay sends straight to the real place


def open_place(real: Destination, folder: Path, stack: ExitStack) -> Place:
    """`folder` is made if the destination is a file."""
    if real.file is not None:
        folder.mkdir()
        return Place(real, folder=folder)
    receiver = _RECEIVERS.get(getattr(real.table, "transport", ""), receivers.HttpReceiver)()
    stack.callback(receiver.close)
    return Place(real, receiver=receiver)


def settings_for(place: Place) -> dict[str, Any]:
    """What to change in the destination's table. None stands for a key to leave out."""
    table = place.real.table
    if place.receiver is None:
        return {"output_directory": str(place.folder), **_confined_name(table)} if place.folder else {}
    if isinstance(table, S3Storage):
        login = {"access_key_id": DUMMY, "secret_access_key_var": DUMMY_VARIABLE, "session_token_var": None}
        return {"endpoint_url": place.receiver.url, "allow_http": True, "region": "us-east-1", **login}
    key = URL_KEYS[type(table)]
    moved = {key: on_origin(place.receiver.url, getattr(table, key))}
    return moved | {"tls": None} if isinstance(table, Otlp) else moved


def on_origin(origin: str, url: str) -> str:
    """Keeps the user info, the path and the query."""
    ours = urlsplit(origin)
    theirs = urlsplit(url if "://" in url and "${" not in url else origin)
    user, at, _ = theirs.netloc.rpartition("@")
    return theirs._replace(scheme=ours.scheme, netloc=user + at + ours.netloc).geturl()


def without_proxy(environ: Mapping[str, str]) -> dict[str, str]:
    """Relay would send even a loopback request to HTTP_PROXY."""
    others = environ.get("NO_PROXY") or environ.get("no_proxy", "")
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{receivers.LOOPBACK},{others}".rstrip(","))


def _confined_name(table: Any) -> dict[str, str]:
    """A name with a folder in it could lead out of ours."""
    key = "filename_template" if isinstance(table, Atif) else "filename"
    name = getattr(table, key) or ""
    if "/" not in name:
        return {}
    return {key: Atif.default(key) if isinstance(table, Atif) else PurePosixPath(name).name}
