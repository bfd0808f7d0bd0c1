"""Judges a document that code builds, as `check` would judge it in a file."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding
from relay_compat._fleet.doubts import is_doubt
from relay_compat._prepare.checking import check_converted, check_native
from relay_compat._releases import Release


def faults_in_code(data: Any, left_out: Collection[str], release: Release, is_converted: bool) -> list[Finding]:
    """The errors of a document that code builds. The keys `left_out` have computed values, so they aren't missing."""
    try:
        config = from_data(data)
        faults = (check_converted if is_converted else check_native)(config, release)
    except ConfigError as problem:
        faults = list(problem.findings)
    return [
        replace(fault, hint="pass it to relay_compat.activate") if fault.code == "wrong-config-version" else fault
        for fault in faults
        if (fault.severity == "error" or is_doubt(fault)) and (fault.field or "").rpartition(".")[2] not in left_out
    ]
