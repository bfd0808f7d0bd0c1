"""Turns what Relay says, in whichever release's words, into findings and a verdict on delivery."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from relay_compat._document.destinations import Destination
from relay_compat._document.envelope import KIND
from relay_compat._document.hub import Remote
from relay_compat._findings import Delivery, Finding, Severity
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime.session import OWN_KIND, Diagnostic, Session
from relay_compat._text import MASK

log = logging.getLogger("relay_compat")
_FAILURES = ("delivery-failed", "telemetry-dropped", "activation-replaced", "relay-unusable")
# By a word in the code of a diagnostic from the run.
_RUNTIME_CODES = {"dropped": "telemetry-dropped", "failed": "delivery-failed", "disabled": "delivery-failed"}
_ALREADY_SAID = ("plugin.configuration_inherited", "plugin.component_reenabled", f"{OWN_KIND}.owner")
_SHORTEST_SECRET = 4


def from_diagnostics(diagnostics: Iterable[Diagnostic], prepared: Prepared) -> Iterator[Finding]:
    for diagnostic in diagnostics:
        code, is_error = diagnostic["code"], diagnostic.get("level") == "error"
        if code in _ALREADY_SAID or (code == f"{KIND}.unknown_field" and not is_error):
            continue
        if code.startswith("atof.stream") and _is_of_an_earlier_run(diagnostic["message"], prepared):
            continue
        message = f"{scrub(diagnostic['message'], prepared)} ({code}"
        message += f", count {diagnostic['count']})" if "count" in diagnostic else ")"
        ours = next((ours for word, ours in _RUNTIME_CODES.items() if word in code and "count" in diagnostic), None)
        severity: Severity = "error" if ours or is_error else "warning"
        yield Finding(ours or "relay-diagnostic", message, severity, diagnostic.get("field"))


def _is_of_an_earlier_run(message: str, prepared: Prepared) -> bool:
    """A closed activation's stream may go on reconnecting, and report to whichever one is active."""
    named = re.findall(r"://(?:[^\s/]*@)?([\w.:\[\]-]*[\w\]])", message)
    ours = [str(each.url).lower() for each in prepared.destinations if each.kind == "atof" and each.url]
    return not ours or (bool(named) and not any(host.lower() in url for host in named for url in ours))


def scrub(said: object, prepared: Prepared) -> str:
    """Relay's words, less any header value that they quote."""
    text = str(said)
    for table in prepared.config.tables():
        if isinstance(table, Remote):
            for secret in (*table.headers.values(), *(os.environ.get(name, "") for name in table.header_env.values())):
                text = text.replace(secret, MASK) if len(secret) >= _SHORTEST_SECRET else text
    return text[:1000]


def has_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.code in _FAILURES for finding in findings)


def delivery(findings: Sequence[Finding], session: Session) -> Delivery:
    """For a session that has stopped."""
    if has_failed(findings):
        return "failed"
    watched = (each for each in session.prepared.destinations if each.table not in session.prepared.outputs.supplied)
    is_muted = any(finding.code == "otel-sdk-disabled" for finding in findings)
    is_known = not is_muted and session.reports_failures.issuperset(map(_sort, watched))
    return "ok" if is_known else "unknown"


def _sort(destination: Destination) -> str:
    if destination.kind == "atof":
        return "atof file" if destination.file else "atof stream"
    return "atif" if destination.kind == "atif" else "otlp"
