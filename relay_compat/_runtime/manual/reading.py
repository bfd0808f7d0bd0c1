"""Takes one destination through the same checks and defaults as a whole version 4 document."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from relay_compat._document.destinations import Destination
from relay_compat._document.hub import METADATA, Atif, AtofFile, AtofStream, Endpoint, Projection, SpanFile
from relay_compat._document.reading import from_data
from relay_compat._document.table import Origin, Table
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error, has_errors, warning
from relay_compat._prepare import otel_variables, routing
from relay_compat._prepare.options import Options, Surroundings
from relay_compat._prepare.preparing import Prepared, prepare
from relay_compat._registry import installed
from relay_compat._releases import HUB_VERSION
from relay_compat._runtime.manual_exporters import manual

Described = Endpoint | AtofFile | AtofStream | Atif | Mapping[str, Any]

_SINK_TYPES = ("file", "stream")
_TYPED_KEYS = {key for model in (Endpoint, AtofFile, AtofStream) for key in model.model_fields} - {*Atif.model_fields}
_ALLOWED_HOSTS = "insecure_http_hosts"
_PLACE_IN_DOCUMENT = re.compile(r"^(opentelemetry\.endpoints\[0]|atof\.sinks\[0]|atif)\.?")
_ADVICE_FOR_DOCUMENTS = re.compile(r"(; or )?allow the loss .*| under \[components\.config]")


def check_sort(destination: object) -> None:
    if not isinstance(destination, Endpoint | AtofFile | AtofStream | Atif | Mapping):
        message = f"should be an Endpoint, AtofFile, AtofStream, Atif or mapping, not {type(destination).__name__}"
        raise ConfigError([error("invalid-value", message, field="destination")])


def prepare_alone(destination: Described | SpanFile, options: Options, environ: Mapping[str, str]) -> Prepared:
    """No discovered file plays a part. The result has exactly one destination."""
    settings = _settings(destination)
    is_disabled = otel_variables.is_disabled(environ)
    environ = {name: value for name, value in environ.items() if name != otel_variables.DISABLED}
    try:
        prepared = prepare([from_data(settings)], installed(), Surroundings(environ, missing="error"), options)
    except ConfigError as problem:
        raise ConfigError(map(_reworded, problem.findings)) from None
    relevant = (each for each in prepared.findings if each.code != "stream-unbounded")  # its remedy is activate's
    prepared.findings = [*map(_reworded, relevant), *_beyond_manual_atif(prepared.config.atif)]
    if has_errors(prepared.findings):
        raise ConfigError(prepared.findings)
    only = prepared.destinations[0]
    if isinstance(only.table, Endpoint) and is_disabled:
        prepared.findings.append(
            warning("otel-sdk-disabled", "OTEL_SDK_DISABLED is set, but a manual exporter ignores it")
        )
    if not prepared.outputs.routes and _is_beyond_manual_exporters(only):
        prepared.outputs.routes = [routing.route_to(only, environ)]
    only.table._origin = Origin()
    return prepared


def _is_beyond_manual_exporters(destination: Destination) -> bool:
    """What Relay's plugin does, and its manual exporters don't."""
    if isinstance(destination.table, SpanFile) or (
        isinstance(destination.table, Endpoint) and not manual().sends_spans
    ):
        return True
    return (
        routing.can_route(destination)
        and bool(destination.table.header_file)
        and not routing.missing_extra(destination)
    )


def _settings(destination: Described | SpanFile) -> dict[str, Any]:
    if isinstance(destination, SpanFile):
        return {"version": HUB_VERSION, "opentelemetry": {"enabled": True, "file_sinks": [destination.written()]}}
    table = destination.written() if isinstance(destination, Table) else dict(destination)
    settings: dict[str, Any] = {"version": HUB_VERSION}
    if _ALLOWED_HOSTS in table:  # a document has it at the top
        settings[_ALLOWED_HOSTS] = table.pop(_ALLOWED_HOSTS)
    if table.pop("enabled", True) is not True:
        raise ConfigError([error("invalid-value", "should be true, or left out", field="enabled")])
    if table.get("type") in _SINK_TYPES:
        return settings | {"atof": {"enabled": True, "sinks": [table]}}
    if table.get("type") in get_args(Projection):
        return settings | {"opentelemetry": {"enabled": True, "endpoints": [table]}}
    if isinstance(destination, Atif) or (table.keys() & Atif.model_fields and not table.keys() & _TYPED_KEYS):
        return settings | {"atif": {"enabled": True, **table}}
    message = f"should be one of {', '.join((*get_args(Projection), *_SINK_TYPES))}; only ATIF's settings have none"
    raise ConfigError([error("invalid-value", message, field="type", hint="a whole document goes to activate")])


def _beyond_manual_atif(atif: Atif | None) -> list[Finding]:
    lacking = {"storage": atif.storage, "filename_template": METADATA in atif.filename_template} if atif else {}
    message = "a manual ATIF exporter writes one local file, with neither storage nor {metadata...} in its name"
    return [error("needs-activate", message, field=key, hint="use activate") for key, used in lacking.items() if used]


def _reworded(finding: Finding) -> Finding:
    field, hint = _PLACE_IN_DOCUMENT.sub("", finding.field or ""), _ADVICE_FOR_DOCUMENTS.sub("", finding.hint or "")
    return replace(finding, field=field or None, hint=hint or None)
