"""`relay-compat scan`: a fleet's releases, broken telemetry and upgrade blockers."""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from relay_compat._cli import output
from relay_compat._cli.scan_formats import FORMATS
from relay_compat._findings import Finding, warning
from relay_compat._fleet.audit import audit_all
from relay_compat._fleet.codes import CODES
from relay_compat._fleet.walk import find_projects
from relay_compat._text import counted, nearest

_Item = TypeVar("_Item")
_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}
_SECONDS_BETWEEN_PROGRESS = 2.0
_EXAMPLES = """\
examples:
  relay-compat scan ~/src                      which Relay does each project run, and what is broken now?
  relay-compat scan . --to 0.11 --format json  what stands between each project and 0.11?
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("roots", nargs="+", type=Path, metavar="ROOT", help="a folder that holds projects")
    parser.add_argument(
        "--to", type=output.release_argument, metavar="V", help="also tell what stands between each project and V"
    )
    output.add_format(parser, "markdown", "github")
    parser.add_argument(
        "--fail-on", choices=_FAILING, default="error", help="the least severity that exits 1 (default: error)"
    )
    parser.add_argument(
        "--ignore",
        action="extend",
        type=lambda codes: codes.replace(",", " ").split(),
        default=[],
        metavar="CODE",
        help="leave out the findings with this code; repeat it, or separate codes with commas",
    )
    parser.add_argument(
        "--exclude",
        action="append",
        type=lambda glob: Path(glob).as_posix(),
        default=[],
        metavar="GLOB",
        help="skip the files and folders with this name, or this path below a root; repeat it for more",
    )


def run(arguments: argparse.Namespace) -> int:
    output.print_findings(_unknown_codes(arguments.ignore), sys.stderr)
    projects = _with_progress(find_projects(arguments.roots, arguments.exclude), "found")
    audits = _with_progress(audit_all(projects, arguments.to, arguments.ignore), "checked")
    failed = any(finding.severity in _FAILING[arguments.fail_on] for audit in audits for finding in audit.findings)
    if arguments.format == "json":
        target = arguments.to and str(arguments.to)
        output.print_json(ok=not failed, target=target, projects=[audit.to_dict() for audit in audits])
    else:
        for line in FORMATS[arguments.format](audits, arguments.to):
            print(line)
    return int(failed)


def _unknown_codes(ignored: Iterable[str]) -> Iterator[Finding]:
    for code in dict.fromkeys(ignored):
        if code not in CODES:
            near = nearest(code, CODES)
            hint = f"did you mean {near}?" if near else "a finding shows its code in brackets"
            yield warning(
                "unknown-code", f"--ignore {code[:80]} leaves nothing out: no finding has that code", hint=hint
            )


def _with_progress(projects: Iterable[_Item], verb: str) -> list[_Item]:
    done, last = [], time.monotonic()
    for project in projects:
        done.append(project)
        if time.monotonic() - last >= _SECONDS_BETWEEN_PROGRESS:
            output.status(f"{verb} {counted(len(done), 'project')}...")
            last = time.monotonic()
    return done
