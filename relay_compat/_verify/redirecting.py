"""Points each destination of a config at a place of our own."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from relay_compat._document import envelope
from relay_compat._document.destinations import URL_KEYS, Destination, enabled_destinations, leave_out
from relay_compat._document.hub import UNKNOWN_SERVICE, Atif, Otlp, Remote, Resource, S3Storage
from relay_compat._prepare.preparing import Prepared
from relay_compat._verify import receivers

DUMMY = "relay-compat-verify"
DUMMY_VARIABLE = "RELAY_COMPAT_VERIFY_DUMMY"
_RECEIVERS = {"grpc": receivers.GrpcReceiver, "websocket": receivers.WebSocketReceiver}


class Redirected(NamedTuple):
    real: Destination
    folder: Path | None = None
    receiver: receivers.Receiver | None = None  # with neither, Relay sends straight to the real place


def redirect(
    prepared: Prepared, scratch: Path, stack: ExitStack, is_live: bool
) -> tuple[envelope.Document, list[Redirected]]:
    """The document for the child, with only the observability component, and where each destination now is."""
    config = prepared.config.model_copy(deep=True)
    pairs = [*zip(enabled_destinations(prepared.config), enabled_destinations(config), strict=True)]
    places: dict[int, Redirected] = {}  # by table: logs and metrics may share a trace endpoint's
    redirected = []
    for index, (real, copy) in enumerate(pairs):
        if not any(real.table is served.table for served in prepared.destinations):
            leave_out(config, copy)
            continue
        if id(copy.table) not in places:
            places[id(copy.table)] = _move(real, copy, scratch / str(index), stack, is_live)
        redirected.append(places[id(copy.table)]._replace(real=real))
    if config.atif and not (is_live and config.atif.storage):
        config.atif.filename_template = Atif.default("filename_template")
    if config.atif and config.atif.storage:  # where some releases put a trajectory that the storage refused
        config.atif.output_directory = str(scratch / "undelivered")
    if config.opentelemetry and config.opentelemetry.logs:
        config.opentelemetry.logs.unset("minimum_severity")  # or the agent's one mark might not be a record
    for table in config.tables():
        table.unknown.clear()
        if isinstance(table, Resource) and table._is_unnamed:  # the child would read this as version 4's default
            table.resource_attributes = table.resource_attributes | {"service.name": UNKNOWN_SERVICE}
    return envelope.around({"version": 4, **config.written()}), redirected


def _move(real: Destination, copy: Destination, folder: Path, stack: ExitStack, is_live: bool) -> Redirected:
    table: Any = copy.table
    if real.file is not None:
        folder.mkdir()
        table.output_directory = str(folder)
        if not isinstance(table, Atif):
            table.filename = "output"
        return Redirected(real, folder=folder)
    if isinstance(table, S3Storage) and is_live:
        return Redirected(real)
    receiver = _RECEIVERS.get(getattr(table, "transport", ""), receivers.HttpReceiver)()
    stack.callback(receiver.close)
    key = URL_KEYS[type(table)]
    if isinstance(table, S3Storage):
        table.endpoint_url, table.allow_http, table.region = receiver.url, True, "us-east-1"
        table.access_key_id, table.secret_access_key_var, table.session_token_var = DUMMY, DUMMY_VARIABLE, None
    else:
        setattr(table, key, _on(receiver.url, getattr(table, key)))
    if isinstance(table, Otlp):
        table.unset("tls")
    if isinstance(table, Remote):
        _stand_in_for_credentials(table, folder, is_live)
    return Redirected(real, receiver=receiver)


def _on(origin: str, url: str) -> str:
    """Keeps the user info, the path and the query."""
    ours = urlsplit(origin)
    theirs = urlsplit(url if "://" in url and "${" not in url else origin)
    user, at, _ = theirs.netloc.rpartition("@")
    return theirs._replace(scheme=ours.scheme, netloc=user + at + ours.netloc).geturl()


def _stand_in_for_credentials(table: Remote, file: Path, is_live: bool) -> None:
    """A rehearsal needs no real secret, so it works on a machine that has none."""
    if is_live and table.header_file:
        table.header_file = {name: str(Path(path).absolute()) for name, path in table.header_file.items()}
    if is_live:
        return
    table.headers = dict.fromkeys(table.headers, DUMMY)
    table.header_env = dict.fromkeys(table.header_env, DUMMY_VARIABLE)
    if table.header_file:
        file.write_text(DUMMY)
        table.header_file = dict.fromkeys(table.header_file, str(file))
