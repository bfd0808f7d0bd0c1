"""Everything that `activate` works out before Relay starts; `check` and `verify` go the same way."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args
from uuid import uuid4

from relay_compat import _registry
from relay_compat._config import confinement, conversion, environment, outer
from relay_compat._config.changes import PID
from relay_compat._config.credentials import resolve_credentials
from relay_compat._config.destinations import Destination, live
from relay_compat._config.dialect import Dialect, Scope
from relay_compat._config.discovery import USER_VARIABLE, Layer, discover, ignored_project_file, locate, same_file
from relay_compat._config.draft import Draft
from relay_compat._config.effective import combine
from relay_compat._config.hub import AtofFile, Config, Endpoint, Resource
from relay_compat._config.merging import merge
from relay_compat._config.narrowing import BATCH_VARIABLES, narrow
from relay_compat._config.overlay import conflicts, overlay
from relay_compat._findings import Finding, Severity, info, warning
from relay_compat._releases import Release

_SECTIONS = ("atof", "atif", "opentelemetry")
_MERGED_KEYS = {"version", "components", "policy"}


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
    lasting: list[str] = field(default_factory=list)  # those of the variables that Relay reads later, too
    forced_files: list[str] = field(default_factory=list)


def prepare(source: Config | None, release: Release, setting: Setting) -> Prepared:
    """Raises only for a document that can't be read; any other fault is an error among the findings."""
    dialect, environ = _registry.dialect(release), setting.environ or {}
    scopes = tuple(scope for scope in dialect.scopes if scope in setting.scopes)
    files = discover(replace(dialect, scopes=scopes), environ, setting.folder) if setting.folder else []
    forced_files = [file for file in files if not _can_hide(file, dialect)]
    forced = merge(forced_files, dialect)
    layers = [file for file in files if not (source and same_file(file.path, source.origin.path))]
    layers += [Layer(source._document, source.origin.path)] if source else []
    config, overridden = combine(layers, release, dialect)
    draft = Draft(config, release, setting.allow_loss, overridden)
    _report_files(draft, source, files, dialect, setting)

    used = environment.apply_to_legacy_sections(draft, environ)
    conversion.check(draft)
    _keep_only_what_runs(config)
    confinement.anchor(draft)
    resolve_credentials(draft, setting.environ, setting.missing)
    narrow(draft, keep=BATCH_VARIABLES)
    follows = bool(dialect.follows_environment_from and release.since(dialect.follows_environment_from))
    environment.name_services(draft, environ, follows, untouchable={file.path for file in forced_files})
    _report_switches(draft, environ, follows, setting)
    is_off = config.opentelemetry is not None and not config.opentelemetry.enabled
    variables = environment.hidden_variables(draft, environ, used, follows and setting.env_exporters and not is_off)
    # These endpoints build an exporter for each new resource, long after start-up.
    builds_later = any(getattr(each.table, "promote_resource_metadata_prefixes", None) for each in live(config))
    lasting = list(variables) if builds_later else []

    meant = config.model_copy(deep=True)
    supplied = dialect.supply(draft, outer.settings(forced))
    variables |= environment.batch_variables(draft)
    wanted = {key: value for key, value in conversion.write(draft).items() if key != "plugins"}
    wanted = outer.with_component(wanted, config=_without_idle_sections(outer.settings(wanted)))
    document = overlay(wanted, forced, dialect)
    if forced_files:
        draft.findings += conflicts(wanted, document, forced_files, release, dialect)
    if len(forced_files) < len(files):
        variables[USER_VARIABLE] = str(Path(f"/relay-compat-{uuid4().hex}").absolute())  # a folder that isn't there
    running = {each.identity for each in live(config)}
    served = [each for each in live(meant) if each.identity in running or each.table in supplied]
    paths = [str(file.path) for file in forced_files]
    findings = [finding for finding in dict.fromkeys(draft.findings) if finding.code != "setting-rewritten"]
    return Prepared(findings, meant, served, document, supplied, variables, lasting, paths)


def _can_hide(file: Layer, dialect: Dialect) -> bool:
    """Only the user's file can be hidden, and Relay must see it if it has more to load from it than we can pass."""
    return file.scope == "user" and not (dialect.loads_dynamic_plugins and file.document.keys() - _MERGED_KEYS)


def _report_files(
    draft: Draft, source: Config | None, files: Sequence[Layer], dialect: Dialect, setting: Setting
) -> None:
    path = source.origin.path if source else None
    others = [file for file in files if not same_file(file.path, path)]
    draft.findings += [
        info("file-merged", f"Relay discovers this {each.scope} file", path=each.path) for each in others
    ]
    project_file = setting.folder and "project" not in dialect.scopes and locate("project", {}, setting.folder)
    if project_file and not same_file(project_file, path):
        draft.findings.append(ignored_project_file(draft.release, str(project_file)))
    unloaded = [] if dialect.loads_dynamic_plugins else others
    if source and not (dialect.loads_dynamic_plugins and len(others) < len(files)):
        unloaded = [*unloaded, Layer(source._document, path)]
    for document, place, scope in unloaded:
        if isinstance(document.get("plugins"), dict) and document["plugins"].get("dynamic"):
            holder = Config.model_construct()
            holder._origin = holder.origin._replace(path=place)
            cause = "these plugins won't be loaded; Relay's Python API loads them only from 0.9, and from its own files"
            if source and scope:
                draft.note("warning", "dynamic-plugins", holder, "plugins.dynamic", cause)
            else:
                draft.loss("dynamic-plugins", holder, "plugins.dynamic", cause)


def _keep_only_what_runs(config: Config) -> None:
    """Relay checks disabled sections too, and may stop over one."""
    running = live(config)
    for name in _SECTIONS:
        section = getattr(config, name)
        if section and not any(each.depends_on(section) for each in running):
            setattr(config, name, type(section).model_construct())
    if otlp := config.opentelemetry:
        otlp._dormant = ()
    for each in running:
        if isinstance(each.table, AtofFile) and PID in (name := each.table.filename or ""):
            each.table.filename = name.replace(PID, str(os.getpid()))


def _without_idle_sections(settings: outer.Document) -> outer.Document:
    sections = (*_SECTIONS, "openinference")
    return {key: value for key, value in settings.items() if key not in sections or (value or {}).get("enabled")}


def _report_switches(draft: Draft, environ: Mapping[str, str], follows: bool, setting: Setting) -> None:
    has_otlp = any(isinstance(each.table, Resource) for each in live(draft.config))
    if has_otlp and environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        effect = "sends no OTLP data" if follows else "ignores it and exports; from 0.10 it sends no OTLP data"
        draft.findings.append(warning("otel-sdk-disabled", f"OTEL_SDK_DISABLED is set: Relay {draft.release} {effect}"))
    if setting.env_exporters and not follows:
        message = f"env_exporters has no effect: Relay {draft.release} has no exporters from the environment"
        draft.findings.append(warning("environment-exporters", message))
