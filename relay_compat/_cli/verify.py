"""`relay-compat verify`: run a synthetic agent on real releases, and show what arrived."""

import argparse
import sys

from relay_compat._cli import output
from relay_compat._cli.options import add_allow_loss, add_releases, chosen_releases
from relay_compat._document.reading import load
from relay_compat._findings import has_errors
from relay_compat._prepare.options import Options
from relay_compat._text import counted
from relay_compat._verify import judging, runs
from relay_compat._verify.arrivals import NOUNS, Arrival

_FIRST_OUTPUT = {"atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a document (default: one ATOF file)")
    add_releases(parser)
    parser.add_argument("--live", action="store_true", help="send to the real network destinations, too")
    add_allow_loss(parser)
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    config = load(_FIRST_OUTPUT if arguments.file is None else arguments.file)
    releases = chosen_releases(arguments)
    options = Options(allow_loss=arguments.allow_loss)
    done = [runs.run(config, release, options, arguments.live, output.status) for release in releases]
    said = (finding for each in done for finding in each.findings)
    findings = [*dict.fromkeys([*said, *judging.judge(done, arguments.allow_loss)])]
    is_ok = not has_errors(findings)
    if arguments.format == "json":
        listed = [
            {"release": each.release.version, "destinations": [arrival.to_dict() for arrival in each.arrivals]}
            for each in done
        ]
        output.print_json(ok=is_ok, findings=[finding.to_dict() for finding in findings], runs=listed)
        return int(not is_ok)
    versions = [release.version for release in releases]
    if rows := judging.rows(done):
        table = [[_label(row), *(_cell(row.get(version)) for version in versions)] for row in rows]
        print(*output.aligned([["Destination", *(f"Relay {version}" for version in versions)], *table]), "", sep="\n")
    output.print_findings(findings, sys.stdout)
    verdict = f"{'verified' if is_ok else 'not verified'} on Relay {', '.join(versions)}"
    print(output.paint(verdict, "ok" if is_ok else "error", sys.stdout))
    return int(not is_ok)


def _label(row: judging.Row) -> str:
    destination = next(iter(row.values())).destination
    return f"{destination.kind} {destination.target}"


def _cell(arrival: Arrival | None) -> str:
    if arrival is None or arrival.received is None:
        return "-" if arrival is None else "sent, not counted"
    count = counted(arrival.received, *NOUNS.get(arrival.destination.kind, ("span",)))
    conformance = [] if arrival.faults is None else ["NOT conforming" if arrival.faults else "conforming"]
    return ", ".join([count, *sorted(arrival.services), *conformance])
