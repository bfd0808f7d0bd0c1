"""`relay-compat check`: would these documents work on these releases? Offline."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlrt

from relay_compat._cli import output
from relay_compat._cli.options import add_allow_loss, add_releases, chosen_releases
from relay_compat._document.hub import Config
from relay_compat._document.masking import masked_document
from relay_compat._document.reading import read_document
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._findings import Finding, has_errors
from relay_compat._prepare.checking import check_native, check_placement, surroundings_of, wrong_version
from relay_compat._prepare.options import Options, Surroundings
from relay_compat._prepare.preparing import Prepared, prepare
from relay_compat._releases import Release
from relay_compat._text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="TOML, or JSON by its suffix")
    add_releases(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--raw", action="store_true", help="judge the file as Relay takes it without relay-compat")
    modes.add_argument("--effective", action="store_true", help="merge the discovered files in, and show the result")
    add_allow_loss(parser)
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.files or arguments.effective):
        raise output.UsageError("name a FILE, or pass --effective to check the files that Relay discovers")
    configs, findings, code = _read(arguments.files)
    releases = chosen_releases(arguments) if configs or not arguments.files else []
    results, merges = [], []
    for config in configs if arguments.files else [None]:
        for release in releases:
            try:
                found, prepared = _check(config, release, arguments)
            except ConfigError as problem:  # in a discovered file
                found, prepared = list(problem.findings), None
                code = 2 if isinstance(problem, UnreadableError) else code
            findings += found
            path = config.origin.path if config else None
            results.append({"path": path, "release": release.version, "ok": not has_errors(found)})
            merges += [_effective(prepared, release)] if prepared and arguments.effective else []
    findings = list(dict.fromkeys(findings))
    if arguments.format == "json":
        extra = {"effective": merges} if arguments.effective else {}
        listed = [finding.to_dict() for finding in findings]
        output.print_json(ok=not has_errors(findings), findings=listed, results=results, **extra)
    else:
        _print_text(merges, findings, results)
    return code or int(has_errors(findings))


def _read(paths: list[str]) -> tuple[list[Config], list[Finding], int]:
    """One bad file doesn't keep the others from being checked."""
    configs, findings, code = [], list[Finding](), 0
    for path in paths:
        try:
            configs.append(read_document(path))
        except ConfigError as problem:
            findings += problem.findings
            code = 2 if isinstance(problem, UnreadableError) else code
    return configs, findings, code


def _check(
    config: Config | None, release: Release, arguments: argparse.Namespace
) -> tuple[list[Finding], Prepared | None]:
    options = Options(allow_loss=arguments.allow_loss)
    if config is None or arguments.effective:
        prepared = prepare([config] if config else [], release, Surroundings(os.environ, Path.cwd()), options)
        return prepared.findings, prepared
    misplaced = check_placement(config, release)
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


def _print_text(merges: list[dict[str, Any]], findings: list[Finding], results: list[dict[str, Any]]) -> None:
    for merge in merges:
        print(f"# On Relay {merge['release']}, in the shape of config version 4")
        print(output.inert("\n".join(map(printable, tomlrt.dumps(merge["config"]).split("\n")))))
        rows = [[each["kind"], each["target"], each["path"] or "-"] for each in merge["destinations"]]
        print(*output.aligned([["Kind", "Destination", "From"], *rows]), "", sep="\n")
    output.print_findings(findings, sys.stdout)
    for result in results:
        verdict = output.paint(*(("ok", "ok") if result["ok"] else ("fails", "error")), sys.stdout)
        print(
            f"{output.inert(printable(result['path'] or 'discovered files'))}: {verdict} on Relay {result['release']}"
        )
