"""Turns OTEL_EXPORTER_OTLP_* into ordinary endpoints: those that Relay adds by itself from 0.10, on every release.

    OTEL_EXPORTER_OTLP_ENDPOINT=https://c    gen_ai spans to https://c/v1/traces; logs and metrics beside them

As in Relay, a signal whose variables are faulty is left out with a warning, and the rest go on.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from relay_compat._document import envelope, urls
from relay_compat._document.destinations import SIGNALS, Destination, enabled_destinations
from relay_compat._document.models import Config, OpenTelemetry
from relay_compat._document.reading import from_data
from relay_compat._findings import info, warning
from relay_compat._plan.content import declines_all
from relay_compat._plan.dialect import dialect_of, follows_environment
from relay_compat._plan.draft import Draft
from relay_compat._plan.environment import OTLP_PREFIX, is_disabled, pairs_in
from relay_compat._plan.layers import Layer
from relay_compat._plan.options import Options
from relay_compat._plan.outputs import own_endpoint
from relay_compat._plan.rules import check_tables
from relay_compat._releases import MODELS_VERSION, resolve

_CODE = "environment-exporters"
_HOSTS_VARIABLE = "NEMO_RELAY_OTEL_INSECURE_HTTP_HOSTS"
_TLS = {"certificate": "CERTIFICATE", "client_certificate": "CLIENT_CERTIFICATE", "private_key": "CLIENT_KEY"}
_TEMPORALITIES = ("cumulative", "delta", "lowmemory")
_TIMEOUT_MILLIS = 10_000  # OpenTelemetry's default, which is longer than Relay's own


def are_wanted(options: Options, own_layers: Sequence[Layer]) -> bool:
    """Whether they were asked for, or the program would have them at home, with only its own layers."""
    if options.env_exporters is not None or options.written_for is None:
        return bool(options.env_exporters)
    enabled = [layer.document for layer in own_layers if envelope.is_enabled(layer.document)]
    sections = [section for each in enabled if (section := envelope.settings(each).get("opentelemetry")) is not None]
    is_off = bool(sections) and not any(section.get("enabled") for section in sections)
    return follows_environment(resolve(options.written_for)) and bool(enabled) and not is_off


def add(draft: Draft, environ: Mapping[str, str], options: Options) -> None:
    """Adds an endpoint for each signal that the variables name one for."""
    config = draft.config
    is_off = config.opentelemetry is not None and not config.opentelemetry.enabled
    if is_off or is_disabled(environ) or not envelope.is_enabled(config._document):
        return
    added, lacking = [], []
    for signal in ("traces", *SIGNALS):
        variables = _Variables(environ, signal)
        if not variables.asks_for_otlp:
            continue
        since = OpenTelemetry.introduced().get(signal)
        if since and not draft.release.since(since.release):
            lacking.append(signal)
            continue
        (destination,) = enabled_destinations(variables.config())
        if fault := next(_faults(draft, destination, environ, options), None):
            message = f"no {signal} go to {destination.target}: {fault}"
            draft.findings.append(warning(_CODE, message, field=variables.name_of("ENDPOINT")))
        elif not any(_takes_the_place_of(each, destination) for each in enabled_destinations(config)):
            added.append(destination)
    if added:
        _insert(config, added)
        places = ", ".join(f"{each.kind} to {each.target}" for each in added)
        draft.findings.append(info(_CODE, f"the OTEL_EXPORTER_OTLP_* variables add {places}"))
    if lacking:
        message = f"Relay {draft.release} has no {' or '.join(lacking)}, which OTEL_EXPORTER_OTLP_* asks for"
        switches = " and ".join(f"OTEL_{signal.upper()}_EXPORTER=none" for signal in lacking)
        draft.findings.append(warning(_CODE, message, hint=f"use Relay 0.8 or later, or set {switches}"))


class _Variables:
    """One signal's variables. Its own count for more than the general ones."""

    def __init__(self, environ: Mapping[str, str], signal: str) -> None:
        self._environ, self._signal = environ, signal

    def name_of(self, setting: str) -> str:
        own = f"{OTLP_PREFIX}{self._signal.upper()}_{setting}"
        return own if self._environ.get(own, "").strip() else OTLP_PREFIX + setting

    def __getitem__(self, setting: str) -> str:
        return self._environ.get(self.name_of(setting), "").strip()

    @property
    def asks_for_otlp(self) -> bool:
        exporter = self._environ.get(f"OTEL_{self._signal.upper()}_EXPORTER", "").strip().lower()
        return bool(self["ENDPOINT"]) and exporter in ("", "otlp")

    def config(self) -> Config:
        """Writes them as a config with one destination."""
        if self._signal == "traces":
            section: dict[str, Any] = {"endpoints": [{"type": "gen_ai", **self._endpoint()}]}
        else:
            section = {self._signal: {"enabled": True, "endpoints": [self._endpoint()], **self._metric_settings()}}
        config = from_data(envelope.around({"version": MODELS_VERSION, "opentelemetry": {"enabled": True, **section}}))
        for table in config.tables():
            table._origin = table.origin._replace(field=self.name_of("ENDPOINT"))
        return config

    def _endpoint(self) -> dict[str, Any]:
        url, is_grpc = self["ENDPOINT"], self["PROTOCOL"] == "grpc"
        if is_grpc and "://" not in url:
            url = f"{'http' if self['INSECURE'].lower() == 'true' else 'https'}://{url}"
        elif not is_grpc and self.name_of("ENDPOINT") == f"{OTLP_PREFIX}ENDPOINT":
            url = f"{url.rstrip('/')}/v1/{self._signal}"
        elif not is_grpc:
            url = urls.with_path(url, "/")
        endpoint = {
            "endpoint": url,
            "transport": "grpc" if is_grpc else "http_binary",
            "headers": pairs_in(self["HEADERS"], decode=is_grpc),
            "timeout_millis": _number(self["TIMEOUT"]) or _TIMEOUT_MILLIS,
        }
        tls = {key: self[setting] for key, setting in _TLS.items() if self[setting]}
        return endpoint | {"tls": tls} if tls and url.lower().startswith("https:") else endpoint

    def _metric_settings(self) -> dict[str, Any]:
        temporality = self["TEMPORALITY_PREFERENCE"].lower()
        settings = {
            "export_interval_millis": _number(self._environ.get("OTEL_METRIC_EXPORT_INTERVAL", "")),
            "temporality": temporality if temporality in _TEMPORALITIES else None,
        }
        return {key: value for key, value in settings.items() if value and self._signal == "metrics"}


def _number(text: str) -> int | None:
    return int(text) if text.strip().isdecimal() and len(text) < 10 else None


def _faults(draft: Draft, destination: Destination, environ: Mapping[str, str], options: Options) -> Iterator[str]:
    alone = Draft(Config.model_construct(opentelemetry=destination.sections[0]), draft.release)
    check_tables(alone)
    for finding in alone.findings:
        if finding.severity == "error":
            yield f"its {str(finding.field).partition('.')[2]} {finding.message}"
    for key, path in destination.table.tls.written().items() if destination.table.tls else ():
        if not os.access(path, os.R_OK):
            yield f"the file that {OTLP_PREFIX}{_TLS[key]} names can't be read"
    listed = [*(draft.config.insecure_http_hosts or ()), *environ.get(_HOSTS_VARIABLE, "").split(",")]
    host = _host_that_needs_leave(destination, options)
    if host and host.rstrip(".") not in (each.strip().lower().strip("[]").rstrip(".") for each in listed):
        yield f"Relay sends nothing over plain HTTP to {host}; use https://, or list the host in {_HOSTS_VARIABLE}"


def _host_that_needs_leave(destination: Destination, options: Options) -> str | None:
    """0.10 treats these endpoints as it does a document's; 0.11 wants leave for every signal."""
    if options.written_for and not (own := resolve(options.written_for)).since("0.11") and follows_environment(own):
        return dialect_of(own).refused_host(destination)
    return urls.plaintext_host(str(destination.url))


def _takes_the_place_of(own: Destination, added: Destination) -> bool:
    """Nothing is sent twice, and no content goes to a place that the document keeps it from."""
    return own.identity == added.identity or (declines_all(own.table) and own.identity[1:] == added.identity[1:])


def _insert(config: Config, added: Sequence[Destination]) -> None:
    otlp = config.opentelemetry = config.opentelemetry or OpenTelemetry(enabled=True)
    for kind in SIGNALS:  # those that follow the document's trace endpoints must not follow ours
        followers = [each for each in enabled_destinations(config) if each.kind == kind and each.follows_traces]
        if followers and not any(declines_all(each.table) for each in followers):  # which is refused later
            getattr(otlp, kind).endpoints = [*map(own_endpoint, followers)]
    for destination in added:
        signal = getattr(otlp, destination.kind) if destination.kind in SIGNALS else otlp
        if signal and signal.enabled:
            signal.endpoints = [*(signal.endpoints or ()), destination.table]
        else:
            setattr(otlp, destination.kind, destination.sections[-1])
        if host := urls.plaintext_host(str(destination.url)):
            config.insecure_http_hosts = [*dict.fromkeys([*(config.insecure_http_hosts or ()), host])]
    config.number_tables()
