"""Plans one destination by itself, for `open_exporter`, under the same rules and defaults as a document's."""

from collections.abc import Mapping
from typing import Any, get_args

from relay_compat import _diversion
from relay_compat._document.models import (
    METADATA,
    Atif,
    Atof,
    AtofFile,
    AtofStream,
    Config,
    Endpoint,
    OpenTelemetry,
    Projection,
    SdkExporter,
    SpanFile,
    Spans,
    Table,
)
from relay_compat._document.reading import read_table, to_plain_data
from relay_compat._errors import ConfigError
from relay_compat._findings import error, has_errors, warning
from relay_compat._plan import environment
from relay_compat._plan.discovered import AmbientFiles
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.outputs import fit_outputs
from relay_compat._plan.placeholders import filled_document, literal_placeholders
from relay_compat._plan.preparing import Prepared
from relay_compat._releases import Release

Described = Endpoint | AtofFile | AtofStream | Atif | Mapping[str, Any]

_MODELS: dict[str, type[Table]] = {
    **dict.fromkeys(get_args(Projection), Endpoint),
    "file": AtofFile,
    "stream": AtofStream,
}
_TYPED_KEYS = {key for model in _MODELS.values() for key in model.model_fields} - {*Atif.model_fields}
_ALLOWED_HOSTS = "insecure_http_hosts"
_STAND_IN_URL = "https://span-exporter.invalid"


def prepare_destination(
    destination: Described | SpanFile, release: Release, options: Options, environ: Mapping[str, str]
) -> Prepared:
    """The result has exactly one destination, or this raises `ConfigError`. No discovered file plays a part."""
    fields = to_plain_data(destination)
    if options.expand_variables:
        fields = filled_document(fields, None, environ)
    draft = Draft(_config_of(_model_of(destination, fields), fields), release, is_document=False)
    draft.findings += literal_placeholders(draft.config, "error")
    _refuse_what_needs_activate(draft)
    if draft.config.opentelemetry and environment.is_disabled(environ):
        draft.findings.append(
            warning("otel-sdk-disabled", "OTEL_SDK_DISABLED is set, but a manual exporter ignores it")
        )
    surroundings = Surroundings(
        {name: environ[name] for name in environ if name != environment.DISABLED}, missing="error"
    )
    outputs = fit_outputs(draft, AmbientFiles([], release, surroundings, options), surroundings, options)
    findings = [finding for finding in dict.fromkeys(draft.findings) if finding.code != "setting-rewritten"]
    if has_errors(findings):
        raise ConfigError(findings)
    return Prepared(findings, {}, outputs, [], [], None, options)


def prepare_sdk_exporter(
    exporter: object, settings: Mapping[str, Any], release: Release, options: Options, environ: Mapping[str, str]
) -> Prepared:
    """Plans a `SpanExporter` as an endpoint with these settings, and then puts it in that endpoint's place."""
    if settings["type"] not in get_args(Projection):
        message = f"should be one of {', '.join(get_args(Projection))}"
        raise ConfigError([error("invalid-value", message, field="projection")])
    # The OTLP variables are for the exporter itself to read.
    environ = {name: value for name, value in environ.items() if not name.startswith(environment.OTLP_PREFIX)}
    prepared = prepare_destination({**settings, "endpoint": _STAND_IN_URL}, release, options, environ)
    if not prepared.outputs.routes:
        message = f"a SpanExporter takes relay-compat's sender, which can't reach {environment.LOOPBACK}"
        raise ConfigError([error("needs-relay-exporter", message, field="destination", hint="allow loopback")])
    # Under verify, only the SDK's own exporters are known to keep spans on this machine.
    if _diversion.shared_folder and not type(exporter).__module__.startswith("opentelemetry.sdk."):
        return prepared
    [route] = prepared.outputs.routes
    endpoint = route.destination.table
    fields = {name: getattr(endpoint, name) for name in endpoint.model_fields_set & Spans.model_fields.keys()}
    table = SdkExporter.model_construct(type=endpoint.type, exporter=exporter, **fields)
    route.destination = route.destination._replace(table=table)
    prepared.outputs.destinations = [route.destination]
    return prepared


def _model_of(destination: Described | SpanFile, fields: dict[str, Any]) -> type[Table]:
    if isinstance(destination, Table):
        return type(destination)
    if isinstance(kind := fields.get("type"), str) and kind in _MODELS:
        return _MODELS[kind]
    if fields.keys() & Atif.model_fields and not fields.keys() & _TYPED_KEYS:
        return Atif
    message = f"should be one of {', '.join(_MODELS)}; only ATIF's settings have none"
    raise ConfigError([error("invalid-value", message, field="type", hint="a whole document goes to activate")])


def _config_of(model: type[Table], fields: dict[str, Any]) -> Config:
    """The rules look at a config, so the table gets the enabled section that it would stand in."""
    config = read_table(Config, {_ALLOWED_HOSTS: fields.pop(_ALLOWED_HOSTS)} if _ALLOWED_HOSTS in fields else {})
    if fields.pop("enabled", True) is not True:
        raise ConfigError([error("invalid-value", "should be true, or left out", field="enabled")])
    table = read_table(model, fields)
    if isinstance(table, Atif):
        table.enabled = True
        config.atif = table
    elif isinstance(table, AtofFile | AtofStream):
        config.atof = Atof.model_construct(enabled=True, sinks=[table])
    elif isinstance(table, SpanFile):
        config.opentelemetry = OpenTelemetry.model_construct(enabled=True, file_sinks=[table])
    else:
        config.opentelemetry = OpenTelemetry.model_construct(enabled=True, endpoints=[table])
    config.number_tables()
    return config


def _refuse_what_needs_activate(draft: Draft) -> None:
    if not (atif := draft.config.atif):
        return
    message = "a manual ATIF exporter writes one local file, with neither storage nor {metadata...} in its name"
    if atif.storage:
        draft.note("error", "needs-activate", atif, "storage", message, "use activate")
    if METADATA in atif.filename_template:
        draft.note("error", "needs-activate", atif, "filename_template", message, "use activate")
