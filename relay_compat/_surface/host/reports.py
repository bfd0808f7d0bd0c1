"""Relay's own form of a report, holding both its diagnostics and our findings."""

from collections.abc import Iterable
from typing import Any

from relay_compat._document import envelope, versions
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, has_errors
from relay_compat._registry import bound, installed
from relay_compat._releases import Line
from relay_compat._runtime.activation import prepare_here
from relay_compat._runtime.handle import Running
from relay_compat._runtime.session import OWN_KIND, Diagnostic
from relay_compat._surface.host import documents

ConfigReport = dict[str, list[Diagnostic]]


def of_activation(running: Running) -> ConfigReport:
    said = [each for each in running._session.diagnostics() if not each["code"].startswith(OWN_KIND)]
    at_start = [each for each in said if "count" not in each]
    report = {"diagnostics": _together(at_start, running._session.prepared.findings)}
    ours = [_diagnostic(each) | {"count": 1} for each in running._session.findings() if each.severity == "error"]
    if since_start := [*(each for each in said if "count" in each), *ours]:
        report["runtime_diagnostics"] = since_start
    return report


def of_document(config: Any, line: Line, *, with_files: bool) -> ConfigReport:
    """It has an error if starting would raise one."""
    with documents.in_relays_terms():
        written = documents.as_its_line_meant(config, line)
    try:
        layers = documents.layers_of(written, line, with_files=with_files)
        prepared = prepare_here(layers, documents.options(), with_files=with_files)
        findings, document = prepared.findings, written if has_errors(prepared.findings) else prepared.document
    except ConfigError as problem:
        findings, document = list(problem.findings), written
    return {"diagnostics": _together(bound("lifecycle").Session.validate(_readable_part(document)), findings)}


def _readable_part(document: envelope.Document) -> envelope.Document:
    """Of settings in another config version, the sections whose shape the installed release has too."""
    settings, line = envelope.settings(document), installed().line
    if settings.get("version") in line.reads:
        return document
    kept = {key: value for key, value in settings.items() if line.writes in versions.fitting({key: value})}
    return envelope.with_component(document, config=kept | {"version": line.writes})


def _together(theirs: list[Diagnostic], findings: Iterable[Finding]) -> list[Diagnostic]:
    """Programs know Relay's codes, so what it has found is told in its words. Our advice is only logged."""
    told = {each["level"] for each in theirs}
    ours = (each for each in findings if each.severity == "error" or each.code == "unknown-field")
    return [*theirs, *(_diagnostic(each) for each in ours if each.severity not in told)]


def _diagnostic(finding: Finding) -> dict[str, Any]:
    message = f"{finding.message}; {finding.hint}" if finding.hint else finding.message
    diagnostic = {"level": finding.severity, "code": finding.code, "component": envelope.KIND, "message": message}
    return diagnostic | ({"field": finding.field} if finding.field else {})
