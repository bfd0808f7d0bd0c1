"""`relay-compat verify`: run a synthetic agent or the user's program on real releases, and show what arrived."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from relay_compat._cli import output
from relay_compat._cli.options import add_ignore, add_releases, chosen_releases, keywords_of, options_of, unknown_codes
from relay_compat._cli.output import UsageError
from relay_compat._cli.run import add_options, check_document, command_of, launch_of, options_in_environment
from relay_compat._findings import has_errors
from relay_compat._plan.placeholders import load_source
from relay_compat._text import counted, listed
from relay_compat._verify import comparing, rehearsal, running, trees
from relay_compat._verify.comparing import Verdict
from relay_compat._verify.deliveries import Delivery, first
from relay_compat._verify.running import Program, Run
from relay_compat._verify.trees import Branch, Changes, Tree

_FIRST_OUTPUT = {"atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}
_PROGRAM_SECONDS = 300
_EXAMPLES = """\
examples:
  relay-compat verify plugins.toml --relay 0.6 --relay 0.11
  relay-compat verify --relay 0.6 --relay 0.11 -- .venv/bin/python agent.py --once
  relay-compat verify --relay 0.6 --relay 0.11 --written-for auto -- hermes chat -q hi

Only PROGRAM's Relay destinations are redirected. Its model calls, writes and other effects are real."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE] [--relay V]... [options] [-- PROGRAM [ARGS ...]]"
    parser.epilog = _EXAMPLES
    parser.set_defaults(program=[])
    parser.add_argument("file", nargs="?", metavar="FILE", help="the same as --config")
    add_releases(parser)
    parser.add_argument("--live", action="store_true", help="send to the real network destinations, too")
    add_ignore(parser)
    output.add_format(parser)
    explanation = f"for each run of PROGRAM (default: {_PROGRAM_SECONDS})"
    parser.add_argument("--timeout", type=_seconds, metavar="SECONDS", help=explanation)
    parser.add_argument("--show-output", action="store_true", help="pass what PROGRAM prints on to stderr")
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if os.name != "posix":
        raise UsageError("verify needs a POSIX system")
    if arguments.file and arguments.config:
        raise UsageError("name the document once: as FILE, or with --config")
    arguments.config = arguments.config or arguments.file
    output.print_findings(unknown_codes(arguments.ignore), sys.stderr)
    verdict = _verify_program(arguments) if arguments.program else _verify_document(arguments)
    findings = [each for each in verdict.findings if each.code not in arguments.ignore]
    is_ok = not has_errors(findings)
    if arguments.format == "json":
        runs = [each.to_dict() for each in verdict.runs]
        output.print_json(ok=is_ok, findings=[each.to_dict() for each in findings], runs=runs)
        return int(not is_ok)
    for table in _program_tables(verdict.runs) if arguments.program else _document_tables(verdict.runs):
        print(*output.aligned(table), "", sep="\n")
    output.print_findings(findings, sys.stdout)
    print(_last_line(verdict, arguments.ignore, is_ok))
    return int(not is_ok)


def _verify_document(arguments: argparse.Namespace) -> Verdict:
    if arguments.written_for or arguments.timeout or arguments.show_output:
        raise UsageError("--written-for, --timeout and --show-output are for a program; name one after --")
    source = _FIRST_OUTPUT if arguments.config is None else arguments.config
    config = load_source(source, options_of(arguments), os.environ)
    releases = chosen_releases(arguments, arguments.config)
    return rehearsal.rehearse(config, releases, keywords_of(arguments), output.status, is_live=arguments.live)


def _verify_program(arguments: argparse.Namespace) -> Verdict:
    if arguments.live:
        raise UsageError("--live is for the synthetic agent; a program's real destinations never get its data")
    words, is_module = arguments.program, arguments.program[0] == "-m"
    if Path(words[0]).suffix.lower() in (".toml", ".json", ".yaml", ".yml"):
        raise UsageError(f"{words[0]} is no program; name a document before --")
    command = command_of(words[1:] if is_module else words, is_module=is_module)
    inherited, release = options_in_environment()
    launch = None
    if inherited or arguments.config or arguments.written_for or keywords_of(arguments):
        launch = launch_of(arguments, Path.cwd(), inherited)
        check_document(launch)
    releases = [release] if release and not arguments.relay else chosen_releases(arguments, arguments.config)
    program = Program(command, launch, arguments.timeout or _PROGRAM_SECONDS, arguments.show_output)
    return comparing.judge_program(program, running.run_on_each(program, releases, output.status))


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 10**6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("should be a number of seconds, above 0 and below a million")


def _last_line(verdict: Verdict, ignored: Sequence[str], is_ok: bool) -> str:
    releases = ", ".join(dict.fromkeys(each.release.version for each in verdict.runs))
    if not is_ok:
        return output.paint(f"not verified on Relay {releases}", "error", sys.stdout)
    today = verdict.runs[0]
    accepted = sorted({each.code for each in verdict.findings if each.code in ignored and each.severity == "error"})
    parts = (
        output.paint(f"verified on Relay {releases}", "ok", sys.stdout),
        verdict.reservation,
        today.is_baseline and f"against Relay {today.release} without relay-compat",
        accepted and f"ignoring {listed(accepted)}",
    )
    return ", ".join(map(str, filter(None, parts)))


# The runs side by side, one column each

Table = list[list[str]]
_NOUNS = {"atof": ("event",), "atif": ("trajectory", "trajectories"), "logs": ("record",), "metrics": ("metric",)}
_MOST_BRANCHES = 60


def _document_tables(runs: Sequence[Run]) -> list[Table]:
    """Shows what arrived, and whether content was among it."""
    arrived, content = [_heading("Destination", runs)], [_heading("Did content arrive?", runs)]
    for row in comparing.rows_of(runs):
        label, cells = f"{first(row).kind} {first(row).target}", [row.get(run.name) for run in runs]
        arrived.append([label, *(_conformance(each) if each else "-" for each in cells)])
        answers = (("yes" if each.has_content else "no") if each and each.received else "-" for each in cells)
        content.append([label, *answers])
    return [arrived, content] if len(arrived) > 1 else []


def _program_tables(runs: Sequence[Run]) -> list[Table]:
    """Shows a summary, then the trees. Destinations that got the same trees share one table."""
    summary = [_heading("", runs), ["exit code", *map(_exit_code, runs)]]
    tables: dict[str, Table] = {}
    for row in comparing.rows_of(runs):
        kind, cells = first(row).kind, [row.get(run.name) for run in runs]
        summary.append([f"{kind} {first(row).target}", *(_summary(each) if each else "-" for each in cells)])
        lines = _tree_lines([each.tree if each else Tree() for each in cells], runs)
        if lines and kind != "logs":
            heading = tables.setdefault(repr(lines), [_heading("", runs), *lines])[0]
            heading[0] = f"{heading[0]}, {kind}" if heading[0] else kind
    return [summary, *tables.values()]


def _heading(corner: str, runs: Sequence[Run]) -> list[str]:
    return [corner, *(f"Relay {run.name}" for run in runs)]


def _exit_code(run: Run) -> str:
    if not run.was_run:
        return "not run"
    return "timed out" if run.exit_code is None else str(run.exit_code)


def _amount(delivery: Delivery) -> str:
    return counted(delivery.received, *_NOUNS.get(delivery.kind, ("span",)))


def _conformance(delivery: Delivery) -> str:
    if not delivery.is_counted:
        return "sent, not counted"
    parts = [_amount(delivery), *delivery.addressing["service name"]]
    if delivery.conforms is not None:
        parts.append("conforming" if delivery.conforms else "NOT conforming")
    return ", ".join(parts)


def _summary(delivery: Delivery) -> str:
    if not delivery.received:
        return "nothing"
    return f"{_amount(delivery)}, {'content' if delivery.has_content else 'no content'}"


def _tree_lines(each_tree: Sequence[Tree], runs: Sequence[Run]) -> Table:
    """Holds each tree against the first that has anything. Of a long one, what differs is kept."""
    pairs = list(zip(each_tree, runs, strict=True))
    base, today = next((pair for pair in pairs if pair[0].counts), pairs[0])
    changes = [
        trees.compare(tree if run.is_baseline else base, tree, today.release, run.release)[0] for tree, run in pairs
    ]
    cells = {
        branch: [_branch(branch, tree, found) for tree, found in zip(each_tree, changes, strict=True)]
        for branch in _parents_first(each_tree)
    }
    differing = [branch for branch, row in cells.items() if len(set(row)) > 1]
    wanted = dict.fromkeys(branch[:end] for branch in (*differing, *cells) for end in range(1, len(branch) + 1))
    shown = set(list(wanted)[:_MOST_BRANCHES])
    lines = [["  " * len(branch) + branch[-1], *row] for branch, row in cells.items() if branch in shown]
    if len(lines) < len(cells):
        lines.append([f"  and {len(cells) - len(lines)} more; --format json has all", *("" for _ in runs)])
    return lines


def _parents_first(each_tree: Sequence[Tree]) -> list[Branch]:
    branches = dict.fromkeys(branch for tree in each_tree for branch in tree.counts)
    rank = {branch: index for index, branch in enumerate(branches)}
    return sorted(rank, key=lambda branch: [rank.get(branch[: end + 1], 0) for end in range(len(branch))])


def _branch(branch: Branch, tree: Tree, found: Changes) -> str:
    count = tree.counts[branch]
    notes = {
        "MISSING": found.missing[branch],
        "moved away": found.moved_from[branch],
        "moved here": found.moved_to[branch],
        "new": found.new[branch],
        "FAILED" if found.failing[branch] else "failed": tree.failures[branch],
    }
    said = [note if number == count or not count else f"{number} {note}" for note, number in notes.items() if number]
    return ", ".join([str(count), *said] if count else said) or "-"
