"""`relay-compat check`: would these documents work on these releases? Offline."""

import argparse
import os
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from relay_compat._cli import output
from relay_compat._cli.options import (
    add_flags,
    add_releases,
    chosen_releases,
    options_of,
    releases_by_file,
)
from relay_compat._cli.output import proviso, unchecked_parts
from relay_compat._document import envelope
from relay_compat._document.blocks import UNCHECKED
from relay_compat._document.models import Config
from relay_compat._document.stored import Document, File, read_file, require_a_document
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._findings import Finding, has_errors
from relay_compat._plan.checking import check_native, check_placement, surroundings_of, wrong_version
from relay_compat._plan.options import Surroundings
from relay_compat._plan.placeholders import load_data
from relay_compat._plan.preparing import Prepared, prepare
from relay_compat._releases import MODELS_VERSION, Release
from relay_compat._secrets import MASK, after_secret_flags, is_place, is_pointer, mask_value, may_hold_secret
from relay_compat._text import printable

# A config that is safe to show.


def masked_document(config: Config) -> envelope.Document:
    shown = config.model_copy(deep=True)
    for table in shown.tables():
        table.unknown.update(dict.fromkeys(table.unknown, MASK))  # a misspelled `headers` holds secrets too
    document = envelope.with_component(config._document, config={"version": MODELS_VERSION, **shown.written()})
    masked: envelope.Document = _masked(document, is_secret=False)
    return masked


def _masked(value: Any, *, is_secret: bool, may_point: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            _header_name(key) if is_secret else key: _masked(
                item,
                is_secret=is_secret or may_hold_secret(key),
                may_point=may_point or is_pointer(key),
            )
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        items = ((item, is_flagged) for item, is_flagged in after_secret_flags(value) if item is not None)
        return [_masked(item, is_secret=is_secret or is_flagged) for item, is_flagged in items]
    if is_secret and not (may_point and is_place(str(value))):
        return MASK
    return mask_value(value) if isinstance(value, str) else value


def _header_name(key: str) -> str:
    """Someone may have typed the whole header as its name."""
    return re.sub(r"(?s)[\s:=].*", f" {MASK}", key)


_EXAMPLES = """\
examples:
  relay-compat check plugins.toml --relay 0.6 --relay 0.11
  helm template ./chart | relay-compat check - --raw --relay 0.11"""


class _Result(NamedTuple):
    document: Document | None  # None for the discovered files by themselves
    release: Release
    findings: list[Finding]
    effective: dict[str, Any] | None = None
    is_unreadable: bool = False

    def to_dict(self) -> dict[str, Any]:
        path, line = (self.document.path, self.document.block.line) if self.document else (None, None)
        place = {"path": path, "line": line} if line else {"path": path}
        unchecked = {"unchecked": parts} if (parts := unchecked_parts(self.findings)) else {}
        return {**place, "release": self.release.version, "ok": not has_errors(self.findings), **unchecked}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("files", nargs="*", metavar="FILE", help="TOML; JSON or YAML by its suffix; or - for stdin")
    add_releases(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--raw", action="store_true", help="judge the file as Relay takes it without relay-compat")
    modes.add_argument("--effective", action="store_true", help="merge the discovered files in, and show the result")
    add_flags(parser, ["allow_loss", "expand_variables"])
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.files or arguments.effective):
        raise output.UsageError("name a FILE, or pass --effective to check the files that Relay discovers")
    load = partial(load_data, options=options_of(arguments), environ=os.environ)
    files = [read_file(path, load) for path in dict.fromkeys(arguments.files)]
    require_a_document(files)
    documents = [document for file in files for document in file.documents]
    releases = releases_by_file(arguments, (document.path for document in documents))
    results = [_result(document, release, arguments) for document in documents for release in releases[document.path]]
    if not files:
        results = [_result(None, release, arguments) for release in chosen_releases(arguments)]
    parts: list[File | _Result] = [*files, *results]
    findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
    if arguments.format == "json":
        _print_json(results, findings, arguments.effective)
    else:
        _print_text(results, findings)
    return 2 if any(part.is_unreadable for part in parts) else int(has_errors(findings))


def _result(document: Document | None, release: Release, arguments: argparse.Namespace) -> _Result:
    try:
        findings, prepared = _check(document.config if document else None, release, arguments)
    except ConfigError as problem:  # in a discovered file
        return _Result(document, release, list(problem.findings), is_unreadable=isinstance(problem, UnreadableError))
    findings = list(map(document.located, findings)) if document else findings
    return _Result(document, release, findings, _effective(prepared, release) if prepared else None)


def _check(
    config: Config | None, release: Release, arguments: argparse.Namespace
) -> tuple[list[Finding], Prepared | None]:
    options = options_of(arguments)
    if config is None or arguments.effective:
        prepared = prepare([config] if config else [], release, Surroundings(os.environ, Path.cwd()), options)
        return prepared.findings, prepared
    misplaced = check_placement(config, release, through_compat=not arguments.raw)
    if arguments.raw:
        return [*check_native(config, release, os.environ), *misplaced], None
    prepared = prepare([config], release, surroundings_of(config, os.environ), options)
    needs_us = [replace(fault, severity="warning") for fault in [wrong_version(config, release)] if fault]
    return [*prepared.findings, *needs_us, *misplaced], None


def _effective(prepared: Prepared, release: Release) -> dict[str, Any]:
    destinations = [
        {"kind": each.kind, "target": each.target, "path": each.table.origin.path, "field": each.table.origin.field}
        for each in prepared.destinations
    ]
    return {"release": release.version, "config": masked_document(prepared.config), "destinations": destinations}


def _print_json(results: list[_Result], findings: list[Finding], with_effective: bool) -> None:
    extra = {"effective": [result.effective for result in results if result.effective]} if with_effective else {}
    listed = [finding.to_dict() for finding in findings]
    output.print_json(
        ok=not has_errors(findings), findings=listed, results=[each.to_dict() for each in results], **extra
    )


def _print_text(results: list[_Result], findings: list[Finding]) -> None:
    for merge in filter(None, (result.effective for result in results)):
        _print_effective(merge)
    output.print_findings(findings, sys.stdout)
    for result in results:
        verdict, style = ("fails", "error") if has_errors(result.findings) else ("ok", "ok")
        place = result.document.place if result.document else "discovered files"
        _print_verdict(
            place, f"{output.paint(verdict, style, sys.stdout)} on Relay {result.release}{proviso(result.findings)}"
        )
    for finding in findings:
        if finding.code == UNCHECKED:
            _print_verdict(f"{finding.path}:{finding.line}", output.paint("unchecked", "warning", sys.stdout))


def _print_verdict(place: str, verdict: str) -> None:
    print(f"{output.inert(printable(place))}: {output.inert(verdict)}")


def _print_effective(merge: dict[str, Any]) -> None:
    import tomli_w

    print(f"# On Relay {merge['release']}, in the shape of config version 4")
    print(output.inert("\n".join(map(printable, tomli_w.dumps(merge["config"]).split("\n")))))
    rows = [[each["kind"], each["target"], each["path"] or "-"] for each in merge["destinations"]]
    print(*output.aligned([["Kind", "Destination", "From"], *rows]), "", sep="\n")
