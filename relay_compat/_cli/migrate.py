"""`relay-compat migrate`: rewrites documents for a release."""

import argparse
import os
import sys

from relay_compat._cli import output
from relay_compat._cli.options import add_flags, options_of
from relay_compat._cli.output import proviso
from relay_compat._document.stored import STDIN, require_a_document
from relay_compat._errors import ConfigError, DetectionError
from relay_compat._migrate import Result, is_refused, migrate
from relay_compat._migrate.layers import arrange, by_release
from relay_compat._releases import Release
from relay_compat._text import printable

_EXAMPLES = """\
examples:
  relay-compat migrate plugins.toml --to 0.11 --diff
  relay-compat migrate deploy/configmap.yaml services/*/plugins.toml --write"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    explanation = "TOML; JSON or YAML by its suffix; a project's folder, for its layers together; or - for stdin"
    parser.add_argument("files", nargs="+", metavar="FILE", help=explanation)
    explanation = "the release, such as 0.7 or 0.7.3 (default: that of each file's project)"
    parser.add_argument("--to", type=output.release_argument, metavar="V", help=explanation)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--write", action="store_true", help="replace the files, all or none (default: print them)")
    modes.add_argument("--diff", action="store_true", help="print what would change, with secrets masked")
    modes.add_argument("--check", action="store_true", help="only exit 1 if a file would change")
    add_flags(parser, ["allow_loss"])
    explanation = "accept that the release sends a destination a kind of content that it doesn't get today"
    parser.add_argument("--allow-new-content", action="store_true", help=explanation)
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.write and STDIN in arguments.files:
        raise output.UsageError("--write can't replace stdin; leave it out, and the result is printed")
    if STDIN in arguments.files and not sys.stdin:
        raise output.UsageError("stdin is closed")
    groups = {arguments.to: arguments.files} if arguments.to else _by_release(arguments.files)
    if arguments.write:
        from relay_compat._migrate.writing import finish_interrupted

        finish_interrupted(arrange(arguments.files, os.environ)[0])
    allowed = {"allow_loss": options_of(arguments).allow_loss, "allow_new_content": arguments.allow_new_content}
    results = [each for to, files in groups.items() for each in migrate(files, to, os.environ, **allowed)]
    require_a_document([result.file for result in results if result.is_named])
    if arguments.write and not is_refused(results):
        _write(results)
    refused = is_refused(results)
    ok = not refused and not (arguments.check and any(result.changed for result in results))
    if arguments.format == "json":
        release = next(iter(groups)).version if len(groups) == 1 else None
        output.print_json(ok=ok, release=release, files=[_as_json(each, arguments.diff) for each in results])
    elif arguments.diff:
        sys.stdout.writelines(map(_diff, results))
    elif not (refused or arguments.write or arguments.check):
        _print_files([result for result in results if result.is_named])
    sys.stdout.flush()
    for result in results:
        output.print_findings(result.all_findings, sys.stderr)
        if result.is_named and (verdict := _verdict(result, arguments, refused)):
            output.status(f"{result.file.path}: {verdict} for Relay {result.release}{proviso(result.all_findings)}")
    return 2 if any(result.file.is_unreadable for result in results) else int(not ok)


def _by_release(files: list[str]) -> dict[Release, list[str]]:
    try:
        return by_release(files, os.environ)
    except DetectionError as problem:
        raise DetectionError(f"{problem}; name the release with --to, such as --to 0.7") from None


def _write(results: list[Result]) -> None:
    from relay_compat._migrate.writing import write_all

    try:
        write_all([(result.file, result.text) for result in results if result.changed])
    except ConfigError as problem:
        [fault] = problem.findings
        next(result for result in results if result.file.path == fault.path).findings.append(fault)


def _diff(result: Result) -> str:
    from relay_compat._migrate.diffs import diff

    return "".join(diff(result.file, result.texts))


def _as_json(result: Result, with_diff: bool) -> dict[str, object]:
    findings = [finding.to_dict() for finding in result.all_findings]
    entry = {
        "path": result.file.path,
        "release": result.release.version,
        "changed": result.changed,
        "findings": findings,
    }
    return entry | ({"diff": _diff(result)} if with_diff else {})


def _print_files(results: list[Result]) -> None:
    """As bytes, so that a redirect gives just what --write would."""
    for index, result in enumerate(results):
        if index:
            print()
        if len(results) > 1:
            print(f"==> {printable(result.file.path)} <==", flush=True)
        sys.stdout.buffer.write(result.file.encode(result.text))


def _verdict(result: Result, arguments: argparse.Namespace, refused: bool) -> str | None:
    if is_refused([result]):
        return "not migrated"
    if not result.file.documents:
        return "not migrated" if proviso(result.all_findings) else None
    if not result.changed:
        return "needs no change"
    if arguments.check or arguments.diff:
        return "would change"
    return "held back by another file's error, and not migrated" if refused else "migrated"
