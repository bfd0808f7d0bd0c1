"""Everything that `activate` works out before Relay starts; `check` and `verify` go the same way."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from relay_compat import _registry
from relay_compat._config import outer
from relay_compat._config.destinations import Destination, live
from relay_compat._config.hub import AtofFile, Config, Endpoint, SpanFile
from relay_compat._config.plain import plain
from relay_compat._convert import confinement, conversion
from relay_compat._convert.changes import PID
from relay_compat._convert.dialect import Scope
from relay_compat._convert.draft import Draft
from relay_compat._convert.narrowing import BATCH_VARIABLES, narrow
from relay_compat._findings import Finding, Severity
from relay_compat._prepare import environment
from relay_compat._prepare.ambient_files import AmbientFiles
from relay_compat._prepare.credentials import resolve_credentials
from relay_compat._prepare.discovery import Layer
from relay_compat._prepare.effective import combine
from relay_compat._prepare.overlay import conflicts, overlay
from relay_compat._releases import Release

_SECTIONS = ("atof", "atif", "opentelemetry")


@dataclass(eq=False, repr=False)
class Setting:
    """What surrounds an activation. With no `environ` this machine plays no part; with no `folder`, its files don't."""

    environ: Mapping[str, str] | None = None
    folder: Path | None = None
    allow_loss: bool = False
    env_exporters: bool = False
    missing: Severity = "warning"  # for a variable or file that may well be there at run time
    scopes: tuple[Scope, ...] = get_args(Scope)  # the discovered files that count


@dataclass(eq=False, repr=False)
class Prepared:
    findings: list[Finding]
    config: Config  # what is meant, credentials included
    destinations: list[Destination]
    document: outer.Document  # what to pass to Relay
    supplied: list[Endpoint]  # what relay-compat runs itself
    variables: environment.Variables  # while Relay starts
    lasting: list[str]  # those of the variables that Relay reads later, too
    forced_files: list[str]


def prepare(source: Config | None, release: Release, setting: Setting) -> Prepared:
    """Raises only for a document that can't be read; any other fault is an error among the findings."""
    dialect, environ = _registry.dialect(release), setting.environ or {}
    files = AmbientFiles(source, release, environ, setting.folder, setting.scopes)
    # Relay's exporters from the environment need an observability component to live in.
    base = [Layer(outer.around({}), None, "system")] * (setting.env_exporters and not _has_component(files.layers))
    config, overridden = combine([*base, *files.layers], release, dialect)
    draft = Draft(config, release, setting.allow_loss, overridden)
    files.report(draft)

    used = environment.apply_to_legacy_sections(draft, environ)
    conversion.check(draft)
    _keep_only_what_runs(config)
    _settle_paths(draft)
    resolve_credentials(draft, setting.environ, setting.missing)
    narrow(draft, keep=BATCH_VARIABLES)
    environment.name_services(draft, environ, untouchable=files.forced_paths)
    variables = environment.hidden_variables(draft, environ, used, setting.env_exporters)
    lasting = list(variables) if environment.is_read_later(config) else []

    meant = config.model_copy(deep=True)
    supplied = dialect.supply(draft, outer.settings(files.forced_document))
    variables |= environment.batch_variables(draft) | files.hiding_variables()
    wanted = _passable(conversion.write(draft))
    document = overlay(wanted, files.forced_document, dialect)
    if files.forced:
        draft.findings += conflicts(wanted, document, files.forced, release, dialect)

    running = {each.identity for each in live(config)}
    served = [each for each in live(meant) if each.identity in running or each.table in supplied]
    findings = [finding for finding in dict.fromkeys(draft.findings) if finding.code != "setting-rewritten"]
    return Prepared(
        findings, meant, served, plain(document, dates_as_text=True), supplied, variables, lasting, files.forced_paths
    )


def _has_component(layers: Sequence[Layer]) -> bool:
    return any(outer.component(layer.document) for layer in layers)


def _keep_only_what_runs(config: Config) -> None:
    """Relay checks disabled sections too, and may stop over one."""
    running = live(config)
    for name in _SECTIONS:
        section = getattr(config, name)
        if section and not any(each.depends_on(section) for each in running):
            setattr(config, name, type(section).model_construct())
    if otlp := config.opentelemetry:
        otlp._dormant = ()


def _settle_paths(draft: Draft) -> None:
    confinement.anchor(draft)
    for each in live(draft.config):
        if isinstance(each.table, AtofFile | SpanFile) and PID in (name := each.table.filename or ""):
            each.table.filename = name.replace(PID, str(os.getpid()))


def _passable(document: outer.Document) -> outer.Document:
    """Without dynamic plugins, which Relay ignores in code, and without sections that are off."""
    sections = (*_SECTIONS, "openinference")
    settings = outer.settings(document).items()
    kept = {key: value for key, value in settings if key not in sections or (value or {}).get("enabled")}
    return {key: value for key, value in outer.with_component(document, config=kept).items() if key != "plugins"}
