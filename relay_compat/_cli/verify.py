"""`relay-compat verify`: run a synthetic agent or the user's program on real releases, and show what arrived."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relay_compat import _release_cache
from relay_compat._cli import output
from relay_compat._cli.options import add_releases, chosen_releases, options_of
from relay_compat._cli.output import UsageError
from relay_compat._cli.run import add_options, command_of, launch_of
from relay_compat._findings import Finding, has_errors
from relay_compat._plan.options import Options
from relay_compat._plan.placeholders import load_source
from relay_compat._runtime.owner import SOURCE_VARIABLE
from relay_compat._verify import judging, runs, showing
from relay_compat._verify.program import verdict
from relay_compat._verify.program.launching import Program, check_reach
from relay_compat._verify.program.running import run as run_program

_FIRST_OUTPUT = {"atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}
_DOCUMENT_SUFFIXES = (".toml", ".json", ".yaml", ".yml")
_PROGRAM_SECONDS = 300
_EXAMPLES = """\
examples:
  relay-compat verify plugins.toml --relay 0.6 --relay 0.11
  relay-compat verify --relay 0.6 --relay 0.11 -- .venv/bin/python agent.py --once
  relay-compat verify --relay 0.6 --relay 0.11 --written-for 0.6 -- hermes chat -q hi

Only PROGRAM's Relay destinations are redirected. Its model calls, writes and other effects are real."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE] [--relay V]... [options] [-- PROGRAM [ARGS ...]]"
    parser.epilog = _EXAMPLES
    parser.set_defaults(program=[])
    parser.add_argument("file", nargs="?", metavar="FILE", help="TOML; JSON or YAML by its suffix")
    add_releases(parser)
    parser.add_argument("--live", action="store_true", help="send to the real network destinations, too")
    output.add_format(parser)
    add_options(parser)
    explanation = f"for each run of PROGRAM (default: {_PROGRAM_SECONDS})"
    parser.add_argument("--timeout", type=_seconds, metavar="SECONDS", help=explanation)
    parser.add_argument("--show-output", action="store_true", help="pass what PROGRAM prints on to stderr")


def run(arguments: argparse.Namespace) -> int:
    if arguments.file is None and len(arguments.program) == 1 and _is_document(arguments.program[0]):
        arguments.file, arguments.program = arguments.program[0], []
    options = options_of(arguments)
    return _verify_program(arguments, options) if arguments.program else _verify_document(arguments, options)


def _verify_document(arguments: argparse.Namespace, options: Options) -> int:
    if arguments.written_for or arguments.timeout or arguments.show_output:
        raise UsageError("--written-for, --timeout and --show-output are for a program; name one after --")
    config = load_source(_FIRST_OUTPUT if arguments.file is None else arguments.file, options, os.environ)
    done = [
        runs.run(config, each, options, arguments.live, output.status)
        for each in chosen_releases(arguments, arguments.file)
    ]
    findings = judging.judge(done, options.allow_loss)
    return _report(arguments, done, findings, showing.document_tables(done), judging.reservation(done))


def _verify_program(arguments: argparse.Namespace, options: Options) -> int:
    if arguments.live:
        raise UsageError("--live is for the synthetic agent; a program's real destinations never get its data")
    if os.name != "posix":
        raise UsageError("verifying a program needs a POSIX system")
    words, is_module = arguments.program, arguments.program[0] == "-m"
    command = command_of(words[1:] if is_module else words, is_module=is_module)
    document = arguments.file
    if document is None and arguments.written_for:
        document = os.environ.get(SOURCE_VARIABLE) or None  # as for `run`
    timeout = arguments.timeout or _PROGRAM_SECONDS
    launch = launch_of(arguments, Path.cwd())
    program = Program(command, document, launch.line, launch.packages, options, timeout, arguments.show_output)
    check_reach(command)
    folders = {
        each: _release_cache.ensure(each.version, output.status) for each in chosen_releases(arguments, arguments.file)
    }
    output.status("only Relay's destinations are redirected: the program's model calls and writes are real")
    done = []
    for release, folder in folders.items():
        output.status(f"running on Relay {release}")
        done.append(run_program(program, release, folder))
    outcome = verdict.judge(program, done)
    tables = showing.program_tables(done, outcome.rows)
    return _report(arguments, done, outcome.findings, tables, outcome.reservation)


def _report(
    arguments: argparse.Namespace, done: Sequence[Any], findings: list[Finding], tables: list[showing.Table], but: str
) -> int:
    """`but` is what a green result leaves unchecked."""
    is_ok = not has_errors(findings)
    if arguments.format == "json":
        listed = [finding.to_dict() for finding in findings]
        output.print_json(ok=is_ok, findings=listed, runs=[each.to_dict() for each in done])
        return int(not is_ok)
    for table in tables:
        print(*output.aligned(table), "", sep="\n")
    output.print_findings(findings, sys.stdout)
    releases = ", ".join(each.release.version for each in done)
    if not is_ok:
        print(output.paint(f"not verified on Relay {releases}", "error", sys.stdout))
    else:
        print(output.paint(f"verified on Relay {releases}", "ok", sys.stdout) + (but and f", {but}"))
    return int(not is_ok)


def _is_document(word: str) -> bool:
    """`verify -- FILE` was there before programs were."""
    path = Path(word)
    if path.suffix.lower() in _DOCUMENT_SUFFIXES:
        return True
    return os.path.isfile(path) and path.suffix != ".py" and not os.access(path, os.X_OK)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 10**6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("should be a number of seconds, above 0 and below a million")
