"""What the commands share: options, JSON, tables, colour and status lines."""

import argparse
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from relay_compat._document import blocks
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._findings import Finding
from relay_compat._releases import Release, resolve
from relay_compat._text import printable

# Qualifies a verdict with what it doesn't cover.


def unchecked_parts(findings: Iterable[Finding]) -> list[str]:
    """Components by their kind, and parts of a YAML file by their line."""
    from relay_compat._plan import components  # pydantic is slow to load

    parts = []
    for finding in findings:
        if finding.code == components.UNCHECKED:
            parts.append(str(finding.field))
        elif finding.code == blocks.UNCHECKED:
            parts.append(f"line {finding.line}")
    return list(dict.fromkeys(parts))


def proviso(findings: Iterable[Finding]) -> str:
    parts = unchecked_parts(findings)
    return f" (unchecked: {printable(', '.join(parts))})" if parts else ""


# A CI runner obeys these in any output: "::" at the start of a line, "##[" or "##vso[" anywhere.
_RUNNER_COMMAND = re.compile(r"(?m)^ *:(?=:)|#(?=#(?:vso)?\[)")
_COLOURS = {"error": "31", "warning": "33", "info": "36", "ok": "32", "heading": "1"}


class UsageError(RelayCompatError):
    """The command was asked for something that it can't do as asked; it exits 2."""


def add_format(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument("--format", choices=("text", "json", *more), default="text", help="default: text")


def release_argument(text: str) -> Release:
    try:
        return resolve(text)
    except DetectionError as problem:
        raise argparse.ArgumentTypeError(str(problem)) from None


def print_json(**keys: Any) -> None:
    print(json.dumps({"schema": 1, **keys}, indent=2, default=str).replace("##", "#\\u0023"))  # no runner command


def status(text: str) -> None:
    print(inert(printable(text)), file=sys.stderr, flush=True)


def paint(text: str, style: str, stream: TextIO) -> str:
    coloured = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if coloured else text


def print_findings(findings: Iterable[Finding], stream: TextIO) -> None:
    for finding in findings:
        print(painted_finding(finding, stream), file=stream)


def painted_finding(finding: Finding, stream: TextIO) -> str:
    label = f"{finding.severity} [{finding.code}]"
    return inert(str(finding)).replace(label, paint(label, finding.severity, stream), 1)


def inert(text: str) -> str:
    return _RUNNER_COMMAND.sub(r"\g<0>\\", text)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """One line per row, in columns."""
    cells = [[inert(printable(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))
