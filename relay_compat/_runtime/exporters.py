"""`open_exporter`: one of Relay's manual exporters, started and closed as an activation is."""

import json
import os
from abc import abstractmethod
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from relay_compat import _diversion
from relay_compat._deadline import Deadline
from relay_compat._document.destinations import Destination
from relay_compat._document.models import (
    Atif,
    AtofFile,
    AtofStream,
    Endpoint,
    Projection,
    Remote,
    SpanFile,
)
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import Report, error, warning
from relay_compat._plan import routing
from relay_compat._plan.credentials import inline_headers
from relay_compat._plan.dialect import BATCH_VARIABLES
from relay_compat._plan.options import DEFAULT_OPTIONS, Options
from relay_compat._plan.preparing import Prepared
from relay_compat._plan.shaping import Shaping
from relay_compat._plan.single import Described, prepare_destination, prepare_sdk_exporter
from relay_compat._registry import installed
from relay_compat._runtime import forks
from relay_compat._runtime.activation import Running
from relay_compat._runtime.calls import Callback, calls
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings, configured, diagnostics_of, manual
from relay_compat._runtime.owner import OWNER
from relay_compat._runtime.session import Diagnostic, Session
from relay_compat._sender.trajectories import remove_llm_requests, write_whole

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter

    from relay_compat._spans.atif import Mender


class ManualSession(Session):
    """What every manual exporter does: hold a name, keep credentials out, and remember its failures.

    A subclass opens its exporter, and leaves on `self.window` how to stop it from getting further events.
    """

    is_flushable = True
    path: Path | None = None

    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, strip_credentials=True)
        self.name, self.line, self.table = name, calls(), prepared.destinations[0].table
        self.relay = self.line.relay
        self.window = ExitStack()

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def deliver(self) -> None:
        """Sends or writes what the exporter has been handed."""

    def shut(self) -> None:
        self.deliver()

    def start(self) -> None:
        subscribers = self.relay.subscribers
        try:
            subscribers.register(self.name, id)  # first, since opening may empty the file of this name's exporter
        except RuntimeError:
            raise RelayCompatError(f"a subscriber or an exporter named {self.name!r} exists already") from None
        self.window.callback(subscribers.deregister, self.name)
        with ExitStack() as undo:
            undo.callback(self.line.strip_credentials())
            undo.callback(self.window.close)
            self.open()
            self._undo = undo.pop_all()

    def subscribe(self, exporter: Any) -> None:
        """Hands the name over to one of Relay's exporters."""
        self.relay.subscribers.deregister(self.name)
        exporter.register(self.name)

    def flush(self, deadline: Deadline) -> bool:
        is_in_time = super().flush(deadline)
        self.deliver()
        return is_in_time

    def stop(self, timeout: float) -> None:
        with self._undo:
            self.relay.subscribers.flush()
            self.shut()

    def diagnostics(self) -> list[Diagnostic]:
        return []

    @classmethod
    def validate(cls, document: dict[str, Any]) -> list[Diagnostic]:
        return []  # Relay is given no document


class RoutedSession(ManualSession):
    """The sender does all the work."""

    def open(self) -> None:
        assert self.sending is not None
        self.window.callback(self.sending.unsubscribe)

    def deliver(self) -> None:
        pass


class _NativeSession(ManualSession):
    """One of Relay's own span or ATOF exporters."""

    _exporter: Any = None

    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, name)
        self.reports_failures |= manual().diagnoses
        if isinstance(self.table, Remote):  # most manual exporters take only values
            for header in self.table.header_file:
                self.note(warning("header-file-read-once", "is read once, on opening", field=f"header_file.{header}"))
            inline_headers(self.table, os.environ)

    @abstractmethod
    def _build(self, settings: Settings) -> Any: ...

    def open(self) -> None:
        known = {key: value for key, value in self.table.written().items() if key not in self.table.unknown}
        settings = {key: value for key, value in known.items() if value is not None}
        if manual().takes_allow_insecure:  # `prepare` has refused a host that isn't among these
            settings["allow_insecure"] = bool(self.prepared.config.insecure_http_hosts)
        self._exporter = self._build(settings)
        self.subscribe(self._exporter)

    def deliver(self) -> None:
        self._exporter.force_flush()

    def shut(self) -> None:
        try:
            self.deliver()  # not every release's shutdown tells of a failure
        finally:
            self._exporter.shutdown()


class SpanSession(_NativeSession):
    def __init__(self, prepared: Prepared, name: str) -> None:
        super().__init__(prepared, name)
        for key, variable in BATCH_VARIABLES.items():  # the only way to a manual exporter's batching
            if value := getattr(self.table, key):
                prepared.outputs.variables[variable] = str(value)
            self.table.unset(key)

    def _build(self, settings: Settings) -> Any:
        if settings.pop("tls", None):
            tls = self.table.tls
            settings["tls"] = self.relay.OpenTelemetryTlsConfig(
                tls.certificate, tls.client_certificate, tls.private_key
            )
        settings.pop("capture_content", None)  # it is true, or the sender would have the endpoint
        return OtlpSubscriber(self.relay, "traces", settings)

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._exporter.diagnostics()]


class AtofSession(_NativeSession):
    def _build(self, settings: Settings) -> Any:
        relay = self.relay
        settings["sink_type"] = settings.pop("type")
        if settings.pop("name", None):
            self.note(warning("setting-dropped", "has effect only under activate; left out", field="name"))
        settings.pop("mode", None)  # Relay appends; the session empties the file if no other process is writing it
        exporter = relay.AtofExporter(configured(relay.AtofExporterConfig(), settings))
        self.path = exporter.path and Path(exporter.path).absolute()
        return exporter

    def diagnostics(self) -> list[Diagnostic]:
        return [*diagnostics_of(self._exporter)] if "atof stream" in manual().diagnoses else []


class AtifSession(ManualSession):
    """One trajectory of everything in the window. Relay's manual exporter only builds it; this writes the file."""

    reports_failures = frozenset({"atif"})
    path: Path

    def open(self) -> None:
        atif, relay, session_id = self.table, self.relay, str(uuid4())
        _diversion.divert("atif", atif)
        filename = atif.filename_template.replace("{session_id}", session_id)
        self.path = Path(atif.output_directory or ".", filename).absolute()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        agent = {key: getattr(atif, key) for key in ("model_name", "tool_definitions", "extra")}
        version = atif.agent_version or installed().version
        self._exporter = relay.AtifExporter(session_id, atif.agent_name, version, **agent)
        self._events: list[Any] = []
        route = self.prepared.outputs.local_atif
        self._mender = _mender(route.shaping) if route and route.shaping else None
        if atif.include_observed_events or self._mender:
            relay.subscribers.register(session_id, self._events.append)
            self.window.callback(relay.subscribers.deregister, session_id)
        self.subscribe(self._exporter)

    def deliver(self) -> None:
        trajectory = self._exporter.export()
        extra = trajectory.get("extra") or {}
        observed = {"observed_events": [event.to_dict() for event in self._events]}
        trajectory["extra"] = extra | observed
        if self._mender:
            trajectory = json.loads(self._mender.mend(json.dumps(trajectory).encode()))
            trajectory["extra"] |= observed  # as an ATOF exporter for the same window has them
        if not self.table.include_observed_events:
            del trajectory["extra"]["observed_events"]
        if not trajectory["extra"]:
            del trajectory["extra"]
        if not self.table.include_llm_requests:
            remove_llm_requests(trajectory)
        write_whole(str(self.path), json.dumps(trajectory, indent=2).encode(), 0o600)


def _mender(shaping: Shaping) -> "Mender":
    from relay_compat._spans.atif import Mender

    return Mender(shaping)


class Exporter(Running):
    """An open exporter, as `relay_compat.open_exporter` returns it. It has all the methods of an `Activation`.

    Leaving its `with` or `async with` block closes it, and so does exit. `name` is its name among Relay's subscribers,
    and `path` the file that it writes, if any.
    """

    _session: ManualSession

    def __init__(self, session: ManualSession) -> None:
        super().__init__(session, DEFAULT_OPTIONS)
        self.name = session.name
        self.path: Path | None = session.path

    def __repr__(self) -> str:
        return f"<Exporter {self.name!r} on Relay {self.release}>"

    def _begin_stopping(self, timeout: float | None) -> tuple[Future[Report], float]:
        with self._lock:
            self._session.window.close()  # here, since the worker may be busy with a flush
            return super()._begin_stopping(timeout)


_SESSIONS: dict[str, Callback] = {"atof": AtofSession, "atif": AtifSession}


def open_exporter(
    destination: "Described | SpanExporter",
    *,
    projection: Projection = "full",
    capture_content: bool | None = None,
    name: str | None = None,
) -> Exporter:
    """Exports every event from now until it is closed to one destination, beside any activation.

    `projection` and `capture_content` are for a `SpanExporter` of opentelemetry-sdk, and mean what an endpoint's `type`
    and `capture_content` do. It is called on a thread of ours, and is never shut down.
    """
    if isinstance(destination, Endpoint | AtofFile | AtofStream | Atif | Mapping):
        if projection != "full" or capture_content is not None:
            field = "projection" if capture_content is None else "capture_content"
            message = "is only for a SpanExporter; any other destination has its own settings"
            raise ConfigError([error("invalid-value", message, field=field)])
        options = DEFAULT_OPTIONS._replace(spool=OWNER.chosen_options.spool)  # whoever runs the program decides that
        return open_with(destination, options, os.environ, name)
    from opentelemetry.sdk.trace.export import SpanExporter

    if not isinstance(destination, SpanExporter):
        kinds = "an Endpoint, AtofFile, AtofStream, Atif, mapping or SpanExporter"
        message = f"should be {kinds}, not {type(destination).__name__}"
        raise ConfigError([error("invalid-value", message, field="destination")])
    name = _name_for(name)
    settings = {"type": projection} | ({} if capture_content is None else {"capture_content": capture_content})
    prepared = prepare_sdk_exporter(destination, settings, installed(), DEFAULT_OPTIONS, os.environ)
    return Exporter(RoutedSession(prepared, name))


def open_with(
    destination: Described | SpanFile, options: Options, environ: Mapping[str, str], name: str | None = None
) -> Exporter:
    name = _name_for(name)
    prepared = prepare_destination(destination, installed(), options, environ)
    prepared.components = OWNER.active_components  # their redaction covers this exporter too, and the spool must know
    if not prepared.outputs.routes and _is_beyond_manual_exporters(prepared.destinations[0]):
        prepared.outputs.routes = [routing.route_to(prepared.destinations[0], environ)]
    session = RoutedSession if prepared.outputs.routes else _SESSIONS.get(prepared.destinations[0].kind, SpanSession)
    return Exporter(session(prepared, name))


def _name_for(name: str | None) -> str:
    """Returns the name of an exporter that is about to be opened, or raises if none can be."""
    forks.refuse_in_child()
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise RelayCompatError("an exporter's name is text that isn't blank")
    return name or f"relay_compat.exporter.{uuid4().hex}"


def _is_beyond_manual_exporters(destination: Destination) -> bool:
    """What Relay's plugin does, and its manual exporters don't."""
    if isinstance(destination.table, SpanFile) or (
        isinstance(destination.table, Endpoint) and not manual().sends_spans
    ):
        return True
    return routing.can_route(destination) and bool(destination.table.header_file)
