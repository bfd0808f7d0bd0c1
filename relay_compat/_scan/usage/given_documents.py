"""Judges a document that code builds, as `check` would judge it in a file."""

from collections.abc import Iterator
from dataclasses import replace

from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding
from relay_compat._plan.checking import check_converted, check_native
from relay_compat._releases import Release
from relay_compat._scan.findings import is_doubt
from relay_compat._scan.usage.starts import Given


def faults_in_code(given: Given, release: Release, is_converted: bool) -> Iterator[Finding]:
    """Its errors, and what couldn't be judged. A key whose value is computed isn't missing."""
    try:
        faults = (check_converted if is_converted else check_native)(from_data(given.data), release)
    except ConfigError as problem:
        faults = list(problem.findings)
    for fault in faults:
        if fault.code == "wrong-config-version":
            yield replace(fault, hint="pass it to relay_compat.activate")
        elif given.sign.doubt or (fault.field or "").rpartition(".")[2] in given.left_out:
            continue
        elif fault.severity == "error" or is_doubt(fault):
            yield fault
