"""`relay-compat migrate`: rewrites documents for a release."""

import argparse
import os
import sys
from pathlib import Path

from relay_compat._cli import output
from relay_compat._cli.options import add_allow_loss
from relay_compat._errors import ConfigError, DetectionError
from relay_compat._migrate import Result, is_refused, migrate
from relay_compat._migrate.documents import STDIN
from relay_compat._releases import Release
from relay_compat._text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    explanation = "TOML, or JSON by its suffix; a project's folder, for its layers together; or - for stdin"
    parser.add_argument("files", nargs="+", metavar="FILE", help=explanation)
    explanation = "the release, such as 0.7 or 0.7.3 (default: the detected one)"
    parser.add_argument("--to", type=output.release_argument, metavar="V", help=explanation)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--write", action="store_true", help="replace the files, all or none (default: print them)")
    modes.add_argument("--diff", action="store_true", help="print what would change, with secrets masked")
    modes.add_argument("--check", action="store_true", help="only exit 1 if a file would change")
    add_allow_loss(parser)
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.write and STDIN in arguments.files:
        raise output.UsageError("--write can't replace stdin; leave it out, and the result is printed")
    if STDIN in arguments.files and not sys.stdin:
        raise output.UsageError("stdin is closed")
    release = arguments.to or _detected(arguments.files)
    results = migrate(arguments.files, release, arguments.allow_loss, os.environ)
    if arguments.write and not is_refused(results):
        _write(results)
    refused = is_refused(results)
    ok = not refused and not (arguments.check and any(result.changed for result in results))
    if arguments.format == "json":
        output.print_json(ok=ok, release=release.version, files=[_as_json(each, arguments.diff) for each in results])
    elif arguments.diff:
        sys.stdout.writelines(map(_diff, results))
    elif not (refused or arguments.write or arguments.check):
        _print_documents([result for result in results if result.is_named])
    sys.stdout.flush()
    for result in results:
        output.print_findings(result.findings, sys.stderr)
        if result.is_named:
            output.status(f"{result.path}: {_verdict(result, arguments, refused)} for Relay {release}")
    return 2 if any(result.is_unreadable for result in results) else int(not ok)


def _detected(files: list[str]) -> Release:
    from relay_compat._detect import detected_release

    folders = [Path(name) for name in files if os.path.isdir(name)]  # noqa: PTH112 - never raises
    try:
        releases = {detected_release(None, folder) for folder in folders} or {detected_release(None)}
        if len(releases) > 1:
            raise DetectionError(f"the folders use Relay {' and '.join(sorted(map(str, releases)))}")
    except DetectionError as problem:
        raise DetectionError(f"{problem}; name the release with --to, such as --to 0.7") from None
    return releases.pop()


def _write(results: list[Result]) -> None:
    from relay_compat._migrate.writing import write_all

    try:
        write_all([(result.document, result.text) for result in results if result.document and result.changed])
    except ConfigError as problem:
        [fault] = problem.findings
        next(result for result in results if result.path == fault.path).findings.append(fault)


def _diff(result: Result) -> str:
    from relay_compat._migrate.diffs import diff

    return "".join(diff(result.document, result.text)) if result.document and result.changed else ""


def _as_json(result: Result, with_diff: bool) -> dict[str, object]:
    entry = {"path": result.path, "changed": result.changed, "findings": [each.to_dict() for each in result.findings]}
    return entry | ({"diff": _diff(result)} if with_diff else {})


def _print_documents(results: list[Result]) -> None:
    """As bytes, so that a redirect gives just what --write would."""
    for index, result in enumerate(results):
        if len(results) > 1:
            print("\n" * bool(index) + f"==> {printable(result.path)} <==", flush=True)
        if result.document:
            sys.stdout.buffer.write(result.document.encode(result.text))


def _verdict(result: Result, arguments: argparse.Namespace, refused: bool) -> str:
    if is_refused([result]):
        return "not migrated"
    if not result.changed:
        return "needs no change"
    if arguments.check or arguments.diff:
        return "would change"
    return "held back by another file's error, and not migrated" if refused else "migrated"
