"""The command line. A command is a module here with `configure(parser)` and `run(arguments) -> exit code`."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

import relay_compat
from relay_compat._cli import output
from relay_compat._errors import ConfigError, RelayCompatError, UnreadableError
from relay_compat._findings import error

_COMMANDS = {
    "detect": "show which Relay a project uses, and on what evidence",
    "check": "tell, offline, whether documents would work on given releases",
    "migrate": "rewrite documents for a release",
    "verify": "run a synthetic agent, or your program, on real releases and show what arrived",
    "scan": "audit a fleet: releases, broken telemetry and upgrade blockers",
    "run": "run an unchanged program inside an activation",
    "spool": "list the telemetry that waits on disk, or delete it",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parse(words)
    try:
        outcome = _run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush fails again
        return 1
    if callable(outcome):  # a user's program, whose exceptions aren't ours to explain
        outcome()
        return 0
    return outcome


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _parser(words[:1])
    if words[:1] != ["verify"] or "--" not in words:
        return parser.parse_args(words)
    split = words.index("--")  # argparse wouldn't tell which words came after it
    arguments = parser.parse_args(words[:split])
    arguments.program = words[split + 1 :]
    return arguments


def _parser(chosen: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relay-compat",
        description="One NeMo Relay observability document, on any release.",
        epilog="Exit 0: fine. 1: errors, a refusal, or a change pending. 2: bad usage or unreadable input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {relay_compat.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in chosen:  # only the chosen command pays for its imports
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def _run(arguments: argparse.Namespace) -> int | Callable[[], object]:
    if "format" in arguments and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        outcome: int | Callable[[], object] = arguments.run(arguments)
        return outcome
    except ConfigError as problem:
        findings, code = problem.findings, 2 if isinstance(problem, UnreadableError) else 1
    except output.UsageError as problem:
        findings, code = (error("bad-usage", str(problem)),), 2
    except RelayCompatError as problem:
        findings, code = (error("refused", str(problem)),), 1
    if getattr(arguments, "format", None) == "json":
        output.print_json(ok=False, findings=[finding.to_dict() for finding in findings])
    output.print_findings(findings, sys.stderr)
    return code
