"""Takes one destination through the same checks and defaults as a whole version 4 document."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from relay_compat._document.hub import METADATA, Atif, AtofFile, AtofStream, Endpoint, Projection
from relay_compat._document.reading import from_data
from relay_compat._document.table import Origin, Table
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error, has_errors
from relay_compat._prepare.options import Surroundings
from relay_compat._prepare.preparing import Prepared, prepare
from relay_compat._registry import installed
from relay_compat._releases import HUB_VERSION

Described = Endpoint | AtofFile | AtofStream | Atif | Mapping[str, Any]

_SINK_TYPES = ("file", "stream")
_TYPED_KEYS = {key for model in (Endpoint, AtofFile, AtofStream) for key in model.model_fields} - {*Atif.model_fields}
_ALLOWED_HOSTS = "insecure_http_hosts"
_PLACE_IN_DOCUMENT = re.compile(r"^(opentelemetry\.endpoints\[0]|atof\.sinks\[0]|atif)\.?")
_ADVICE_FOR_DOCUMENTS = re.compile(r"(; or )?allow the loss .*| under \[components\.config]")


def prepare_alone(destination: Described) -> Prepared:
    """No discovered file plays a part. The result has exactly one destination."""
    settings = _settings(destination)
    try:
        prepared = prepare([from_data(settings)], installed(), Surroundings(dict(os.environ), missing="error"))
    except ConfigError as problem:
        raise ConfigError(map(_reworded, problem.findings)) from None
    prepared.findings = [*map(_reworded, prepared.findings), *_beyond_manual_atif(prepared.config.atif)]
    if has_errors(prepared.findings):
        raise ConfigError(prepared.findings)
    prepared.destinations[0].table._origin = Origin()
    return prepared


def _settings(destination: Described) -> dict[str, Any]:
    if not isinstance(destination, Endpoint | AtofFile | AtofStream | Atif | Mapping):
        message = f"should be an Endpoint, AtofFile, AtofStream, Atif or mapping, not {type(destination).__name__}"
        raise ConfigError([error("invalid-value", message, field="destination")])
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
    if finding.code == "otel-sdk-disabled":
        return replace(finding, message="OTEL_SDK_DISABLED is set, but a manual exporter ignores it")
    return replace(finding, field=field or None, hint=hint or None)
