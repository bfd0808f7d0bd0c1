"""Puts a program's runs together, and says what they don't show."""

from collections.abc import Sequence
from typing import NamedTuple

from relay_compat._findings import Finding, info, warning
from relay_compat._verify.program import comparing, deliveries
from relay_compat._verify.program.launching import Program
from relay_compat._verify.program.running import Run


class Outcome(NamedTuple):
    rows: list[deliveries.Row]
    findings: list[Finding]
    reservation: str  # for the last line


def judge(program: Program, runs: Sequence[Run]) -> Outcome:
    findings = [finding for run in runs for finding in run.findings]
    reservation = ""
    if not any(run.has_outputs for run in runs) and any(run.emitted for run in runs):
        for run in runs:
            run.deliveries = run.emitted
        reservation = "for its events only: the program has no destination"
        message = "the program starts no exporter, so its events were compared, but they go nowhere"
        findings.append(warning("exports-nothing", message, hint="name the document that it is to run under, as FILE"))
    rows = deliveries.rows({run.release.version: run.deliveries for run in runs})
    hint = "--show-output may show the cause"
    if not program.is_adapted:
        hint += ", and --written-for LINE gives the program the API of its own line"
    findings += comparing.judge(rows, [run.release for run in runs if run.was_run], hint)
    unchecked = "the spans' attributes, whether the real destinations take them, and code that this run didn't reach"
    findings.append(info("not-checked", unchecked))
    return Outcome(rows, list(dict.fromkeys(findings)), reservation)
