"""Turns what Relay says, in whichever release's words, into findings and a verdict on delivery."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from relay_compat._document.destinations import Destination
from relay_compat._document.envelope import KIND
from relay_compat._document.hub import Otlp, Remote, Resource
from relay_compat._findings import Delivery, Finding, Report, Severity, error, warning
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime.session import OWN_KIND, Diagnostic, Session
from relay_compat._secrets import mask_known

log = logging.getLogger("relay_compat")
_FAILURES = ("delivery-failed", "telemetry-dropped", "activation-replaced", "relay-unusable", "unfinished-scope")
_DOUBTS = ("delivery-unconfirmed", "otel-sdk-disabled", "environment-exporters")
# By a word in the code of a diagnostic from the run.
_RUNTIME_CODES = {"dropped": "telemetry-dropped", "failed": "delivery-failed", "disabled": "delivery-failed"}
_REPLACED = "other code replaced or cleared Relay's configuration, so ours stopped exporting; theirs is left running"
_ALREADY_SAID = ("plugin.configuration_inherited", "plugin.component_reenabled", f"{OWN_KIND}.owner")


def so_far(session: Session) -> list[Finding]:
    diagnostics = [*session.diagnostics(), *(session.sending.diagnostics() if session.sending else ())]
    findings = [*from_diagnostics(diagnostics, session.prepared), *session.findings()]
    return [*findings, error("activation-replaced", _REPLACED)] if session.is_replaced() else findings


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
    remotes = [table for table in prepared.config.tables() if isinstance(table, Remote)]
    secrets = [value for table in remotes for value in table.headers.values()]
    secrets += [os.environ.get(name, "") for table in remotes for name in table.header_env.values()]
    return mask_known(str(said), secrets)[:1000]


def has_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.code in _FAILURES for finding in findings)


def delivery(findings: Sequence[Finding], session: Session) -> Delivery:
    """For a session whose destinations have all had their say."""
    if has_failed(findings):
        return "failed"
    is_known = all(is_confirmed(each, session) for each in session.prepared.outputs.natives)
    return "ok" if is_known and not any(finding.code in _DOUBTS for finding in findings) else "unknown"


def after_flush(findings: tuple[Finding, ...], session: Session) -> Report:
    """The destinations of Relay's plugin can't be pushed, and some tell of a failure only at the close."""
    unsettled = [] if session.is_flushable else session.prepared.outputs.natives
    if batched := dict.fromkeys(each.target for each in unsettled if isinstance(each.table, Resource)):
        message = f"Relay sends its batches for {', '.join(batched)} only in its own time"
        findings += (warning("not-flushed", message, hint="activate with reliable=True"),)
    verdict = delivery(findings, session)
    return Report(findings, "unknown" if unsettled and verdict == "ok" else verdict)


def is_confirmed(destination: Destination, session: Session) -> bool:
    """Whether Relay's silence about one of its own destinations means success.

    It never does for an OTLP collector: Relay takes any 200 for one, a rejection or a login page too.
    """
    return sort_of(destination) in session.reports_failures and not isinstance(destination.table, Otlp)


def sort_of(destination: Destination) -> str:
    if destination.kind == "atof":
        return "atof file" if destination.file else "atof stream"
    return "atif" if destination.kind == "atif" else "otlp"
