"""What a release would refuse of the real destinations, but takes of ours: plain HTTP to another host, for one."""

from collections.abc import Mapping
from dataclasses import replace

from relay_compat._document import envelope
from relay_compat._document.destinations import Destination
from relay_compat._document.models import Endpoint
from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding
from relay_compat._plan.checking import check_native
from relay_compat._plan.conversion import plan
from relay_compat._plan.dialect import follows_environment
from relay_compat._releases import Release
from relay_compat._verify.program.diverting import from_environment
from relay_compat._verify.program.entries import Settings

_ALLOWED_HOSTS = "insecure_http_hosts"
_ALLOWED_HOSTS_VARIABLE = "NEMO_RELAY_OTEL_INSECURE_HTTP_HOSTS"


def of_document(real: Settings, redirected: Settings, release: Release) -> list[Finding]:
    """A fault that both have is Relay's to find."""
    shared = {(each.code, each.field) for each in _errors(redirected, release)}
    return [each for each in _errors(real, release) if (each.code, each.field) not in shared]


def of_exporter(destination: Destination, release: Release) -> list[Finding]:
    if not isinstance(destination.table, Endpoint):
        return []
    config = from_data({"opentelemetry": {"enabled": True, "endpoints": [destination.table.written()]}})
    errors = (each for each in plan(config, release).findings if each.severity == "error")
    return [replace(each, field=destination.target, hint=None) for each in errors]


def of_environment(real: Settings, environ: Mapping[str, str], release: Release) -> list[Finding]:
    """Only a warning, since the variables may be meant for another library."""
    traces = from_environment(environ).get("traces")
    if (
        not (traces and follows_environment(release))
        or real.get(_ALLOWED_HOSTS)
        or environ.get(_ALLOWED_HOSTS_VARIABLE)
    ):
        return []
    return [replace(each, severity="warning") for each in of_exporter(traces, release)]


def _errors(settings: Settings, release: Release) -> list[Finding]:
    try:
        findings = check_native(from_data(envelope.around(settings)), release)
    except ConfigError as problem:
        findings = list(problem.findings)
    return [each for each in findings if each.severity == "error"]
