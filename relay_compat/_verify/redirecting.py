"""Finds the destinations in what a program hands to Relay, and points each at its capture target.

This works on plain data. The models won't serve: a document must reach Relay with its faults intact, so that what
would break does break. What only the real address would break, such as plain HTTP to another host, is found here.
"""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from relay_compat._document import envelope, models, versions
from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import (
    Atif,
    AtofFile,
    AtofStream,
    Endpoint,
    HttpStorage,
    S3Storage,
    SignalEndpoint,
    SpanFile,
    Table,
)
from relay_compat._document.reading import from_data, read_data
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import Finding
from relay_compat._plan.checking import check_native
from relay_compat._plan.conversion import plan
from relay_compat._plan.dialect import Scope, dialect_of, follows_environment
from relay_compat._plan.environment import OTLP_PREFIX
from relay_compat._plan.layers import PROJECT_FILE, USER_VARIABLE, Layer, locate, merge
from relay_compat._releases import Release, meaning
from relay_compat._verify.capture import Asker, Capture, without_proxy
from relay_compat._verify.otlp import PROJECTIONS

Settings = dict[str, Any]
_TEXT_KEYS = (
    *("endpoint", "url", "transport", "endpoint_url", "bucket", "key_prefix"),
    *("output_directory", "filename", "filename_template", "format"),
)
_USER_FILE = Path("nemo-relay", PROJECT_FILE.name)
# With these variables, Relay would want TLS of our receivers, or send past them.
_HIDDEN_SUFFIXES = ("_CERTIFICATE", "_CLIENT_KEY", "_ENDPOINT")
_S3_PREFIXES = ("AWS_ENDPOINT", "AWS_PROXY", "AWS_VIRTUAL_HOSTED", "AWS_S3_EXPRESS")
_ALLOWED_HOSTS = "insecure_http_hosts"
_ALLOWED_HOSTS_VARIABLE = "NEMO_RELAY_OTEL_INSECURE_HTTP_HOSTS"


@dataclass
class Redirection:
    """Serves one call of a program. Each public method gives what the program's side is to change."""

    capture: Capture
    release: Release
    asker: Asker
    environ: Mapping[str, str] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)  # of the real destinations, which our targets don't have

    def start(self, document: Any, explicit_file: str | None, folder: Path) -> Settings:
        """Redirects a start of the plugin host: the program's document, and the files that Relay finds.

        Each file is copied with its destinations changed, and Relay is led to the copies; it does its own merging.
        """
        layers = [*self._files(explicit_file, folder), Layer(document, None)]
        real = self._merged(layers)
        for _, destination in self._entries(_switched_on(real), real):
            if not (isinstance(destination.table, Atif) and real["atif"].get("storage")):
                self.capture.expect(destination, self.asker)
        # An empty folder until there is a copy for it, so that no file that we haven't read can be found.
        user_folder = self.capture.new_folder()
        variables = self._variables() | {USER_VARIABLE: str(user_folder)}
        changes = {"document": document, "variables": variables, "folder": None, "file": None}
        for layer in layers:
            self._move(layer, real)
            if layer.scope == "user":
                _copy(layer, user_folder / _USER_FILE)
                changes["file"] = explicit_file and str(user_folder / _USER_FILE)
            if layer.scope == "project":  # Relay takes the nearest project file, and relative paths must still work
                changes["folder"] = str(stand_in := self.capture.new_folder())
                _copy(layer, stand_in / PROJECT_FILE)
                _link_the_rest(folder, stand_in)
        self._find_faults(real, self._merged(layers))
        return changes

    def exporter(self, kind: str, settings: Settings) -> Settings:
        """Redirects a manual exporter, given the attributes of its config object."""
        destination = _of_exporter(kind, settings, self.environ)
        self.capture.expect(destination, self.asker)
        if not settings.get("allow_insecure"):
            self.faults += _faults_of_endpoint(destination, self.release)
        return {"changes": self.capture.changes(destination, self.asker), "variables": self._variables()}

    def table(self, kind: str, model: str, settings: Settings) -> Settings:
        """Redirects a destination that relay-compat writes to itself."""
        destination = described(kind, getattr(models, model), settings)
        self.capture.expect(destination, self.asker)
        return self.capture.changes(destination, self.asker)

    def _variables(self) -> dict[str, str | None]:
        """Gives what Relay is to see while it builds exporters. None hides a variable."""
        hidden = [name for name in self.environ if name.startswith(OTLP_PREFIX) and name.endswith(_HIDDEN_SUFFIXES)]
        if all(target.folder or target.receiver for target in self.capture.targets):  # else S3 is live
            hidden += [name for name in self.environ if name.startswith(_S3_PREFIXES)]
        variables: dict[str, str | None] = dict.fromkeys(hidden)
        for signal, destination in _from_environment(self.environ).items():
            moved = self.capture.changes(destination, self.asker)
            variables[f"{OTLP_PREFIX}{signal.upper()}_ENDPOINT"] = moved.get("endpoint", destination.table.endpoint)
        return variables | without_proxy(self.environ)

    def _files(self, explicit_file: str | None, folder: Path) -> list[Layer]:
        """Reads the files that Relay will, weakest first. An explicit file takes the place of the user's."""
        paths: dict[Scope, Path | None] = {
            scope: locate(scope, self.environ, folder) for scope in dialect_of(self.release).scopes
        }
        if explicit_file:
            paths["user"] = folder / explicit_file
        return [Layer(read_data(path), str(path), scope) for scope, path in paths.items() if path and path.exists()]

    def _merged(self, layers: list[Layer]) -> Settings:
        ours = [layer._replace(document={"components": _observability(layer.document)}) for layer in layers]
        merged = merge(ours, dialect_of(self.release))
        return copy.deepcopy(envelope.settings(merged)) if envelope.is_enabled(merged) else {}

    def _entries(self, settings: Settings, merged: Settings) -> "list[_Entry]":
        has_sections = not meaning(self.release.line.writes).has_typed_endpoints
        return list(_entries(settings, merged, has_sections, self.environ))

    def _move(self, layer: Layer, merged: Settings) -> None:
        """Changes every destination of a layer, in use or not."""
        for part in _observability(layer.document):
            for written, destination in self._entries(part["config"], merged):
                if layer.scope == "system":
                    raise RelayCompatError(f"Relay always reads {layer.path}, so its destinations can't be redirected")
                for key, value in self.capture.changes(destination, self.asker).items():
                    if value is None:
                        written.pop(key, None)
                    else:
                        written[key] = value

    def _find_faults(self, real: Settings, redirected: Settings) -> None:
        """Leaves to Relay any fault that both documents have."""
        shared = {(each.code, each.field) for each in _errors(redirected, self.release)}
        self.faults += [each for each in _errors(real, self.release) if (each.code, each.field) not in shared]
        traces = _from_environment(self.environ).get("traces")
        allows_http = real.get(_ALLOWED_HOSTS) or self.environ.get(_ALLOWED_HOSTS_VARIABLE)
        if traces and follows_environment(self.release) and not allows_http:
            # Only a warning, since the variables may be meant for another library.
            self.faults += [replace(each, severity="warning") for each in _faults_of_endpoint(traces, self.release)]


def _faults_of_endpoint(destination: Destination, release: Release) -> list[Finding]:
    if not isinstance(destination.table, Endpoint):
        return []
    config = from_data({"opentelemetry": {"enabled": True, "endpoints": [destination.table.written()]}})
    errors = (each for each in plan(config, release).findings if each.severity == "error")
    return [replace(each, field=destination.target, hint=None) for each in errors]


def _errors(settings: Settings, release: Release) -> list[Finding]:
    try:
        findings = check_native(from_data(envelope.around(settings)), release)
    except ConfigError as problem:
        findings = list(problem.findings)
    return [each for each in findings if each.severity == "error"]


def _copy(layer: Layer, target: Path) -> None:
    target.parent.mkdir()
    target.write_text(tomli_w.dumps(layer.document), encoding="utf-8")
    _link_the_rest(Path(str(layer.path)).parent, target.parent)


def _link_the_rest(real: Path, stand_in: Path) -> None:
    for path in real.iterdir():
        if not (stand_in / path.name).exists():
            (stand_in / path.name).symlink_to(path)


# Destinations in plain data


class _Entry(NamedTuple):
    written: Settings  # the table itself, to be changed in place
    destination: Destination


def _observability(document: object) -> list[Settings]:
    """The components that are Relay's observability plugin, and well enough formed to start."""
    return [
        part
        for part in _listed(document, "components")
        if part.get("kind") == envelope.KIND and isinstance(part.get("config"), dict)
    ]


def _entries(settings: Settings, merged: Settings, has_sections: bool, environ: Mapping[str, str]) -> Iterator[_Entry]:
    """Lists the destinations of one layer.

    A list's entry stands alone, but a section means what all the layers, `merged`, make of it.
    `has_sections` tells whether the release takes `opentelemetry` itself for a destination.
    """
    for sink in _listed(settings.get("atof"), "sinks"):
        yield _Entry(sink, described("atof", AtofStream if sink.get("type") == "stream" else AtofFile, sink))
    for storage in _listed(settings.get("atif"), "storage"):
        yield _Entry(storage, described("atif", S3Storage if storage.get("type") == "s3" else HttpStorage, storage))
    if isinstance(atif := settings.get("atif"), dict):
        yield _Entry(atif, described("atif", Atif, _table(merged, "atif")))
    otlp = _table(settings, "opentelemetry")
    for key, model in (("endpoints", Endpoint), ("traces", Endpoint), ("file_sinks", SpanFile)):
        yield from (_Entry(each, described(_projection(each), model, each)) for each in _listed(otlp, key))
    for signal in SIGNALS:
        yield from (
            _Entry(each, described(signal, SignalEndpoint, each)) for each in _listed(otlp.get(signal), "endpoints")
        )
    for kind, name in versions.LEGACY_SECTIONS.items():
        if isinstance(section := settings.get(name), dict) and (has_sections or "endpoint" in section):
            yield _Entry(section, described(kind, Endpoint, _as_section(kind, _table(merged, name), environ)))


def _of_exporter(kind: str, settings: Settings, environ: Mapping[str, str]) -> Destination:
    """Describes a manual exporter by the attributes of its config object."""
    if kind == "atof":
        return described(kind, AtofStream if settings["sink_type"] == "stream" else AtofFile, settings)
    if kind in SIGNALS:
        return described(kind, SignalEndpoint, settings)
    if "output_directory" in settings:
        return described(_projection(settings), SpanFile, settings)
    return described(
        _projection(settings, kind), Endpoint, settings if "type" in settings else _as_section(kind, settings, environ)
    )


def _switched_on(merged: Settings) -> Settings:
    """Leaves out the sections that are off."""
    return {
        name: _switched_on(value) if isinstance(value, dict) else value
        for name, value in merged.items()
        if not isinstance(value, dict) or value.get("enabled") is True
    }


def described(kind: str, model: type[Table], written: Mapping[str, Any]) -> Destination:
    """Describes only where a destination is. Whatever else is written, or is wrong, plays no part."""
    known = {key: written[key] for key in _TEXT_KEYS if key in model.model_fields and isinstance(written.get(key), str)}
    required: Settings = {name: "" for name, field in model.model_fields.items() if field.is_required()}
    if written.get("capture_content") is False:
        known["capture_content"] = False
    if kind in PROJECTIONS:
        known["type"] = kind
    follows_traces = kind in SIGNALS and model is Endpoint
    return Destination(kind, model.model_construct(**(required | known)), (), None if follows_traces else [], True)


def _projection(written: Mapping[str, Any], default: str = "full") -> str:
    return written["type"] if written.get("type") in PROJECTIONS else default


def _as_section(kind: str, written: Settings, environ: Mapping[str, str]) -> Settings:
    """An old section or exporter with no endpoint takes one from the environment, or else a default."""
    url = written.get("endpoint") or _url_from_environment("traces", written.get("transport"), environ)
    return written | {"endpoint": versions.legacy_url(kind, written | {"endpoint": url})}


def _url_from_environment(signal: str, transport: object, environ: Mapping[str, str]) -> str | None:
    if own := environ.get(f"{OTLP_PREFIX}{signal.upper()}_ENDPOINT", "").strip():
        return own
    if not (shared := environ.get(f"{OTLP_PREFIX}ENDPOINT", "").strip()):
        return None
    return shared if transport == "grpc" else f"{shared.rstrip('/')}/v1/{signal}"


def _table(holder: Settings, key: str) -> Settings:
    return holder[key] if isinstance(holder.get(key), dict) else {}


def _listed(holder: object, key: str) -> list[Settings]:
    items = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _from_environment(environ: Mapping[str, str]) -> dict[str, Destination]:
    """Describes, by signal, the exporters that later releases add for OTEL_EXPORTER_OTLP_ENDPOINT and its kin."""
    found = {}
    for signal in ("traces", *SIGNALS):
        protocol = environ.get(f"{OTLP_PREFIX}{signal.upper()}_PROTOCOL") or environ.get(f"{OTLP_PREFIX}PROTOCOL")
        transport = "grpc" if protocol == "grpc" else "http_binary"
        if url := _url_from_environment(signal, transport, environ):
            kind, model = (signal, SignalEndpoint) if signal in SIGNALS else ("gen_ai", Endpoint)
            found[signal] = described(kind, model, {"endpoint": url, "transport": transport})
    return found
