"""`relay-compat detect`: which Relay, on what evidence, and which adapter."""

import argparse
import sys

from relay_compat._cli import output
from relay_compat._detect import detect
from relay_compat._detect.evidence import Detection
from relay_compat._findings import has_errors

_EXAMPLES = """\
examples:
  relay-compat detect
  relay-compat detect services/billing --format json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "project",
        nargs="?",
        metavar="PROJECT",
        help="a folder, or one lockfile, manifest or script (default: this interpreter, else the current project)",
    )
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    detection = detect(arguments.project)
    if arguments.format == "json":
        output.print_json(**detection.to_dict(), findings=[finding.to_dict() for finding in detection.findings])
    else:
        _print_text(detection)
    sys.stdout.flush()
    output.print_findings(detection.findings, sys.stderr)
    return int(has_errors(detection.findings))


def _print_text(detection: Detection) -> None:
    summary = [
        ("Relay", f"{detection.version or detection.line or 'unknown'} ({detection.status})"),
        ("Adapter", detection.adapter or "none"),
        ("Config", " or ".join(map(str, detection.config_versions)) if detection.status == "ambiguous" else ""),
        ("Gateway", detection.gateway or ""),
    ]
    print(*output.aligned(row for row in summary if row[1]), sep="\n")
    if detection.evidence:
        rows = [(item.kind, item.place, item.package, item.says, item.condition or "") for item in detection.evidence]
        print("\nEvidence", *(f"  {line}" for line in output.aligned(rows)), sep="\n")
