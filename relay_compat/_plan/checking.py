"""Would this document work on that release? Only the other components need that release at hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from relay_compat._document import envelope, versions
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.envelope import REDACTION
from relay_compat._document.models import Config
from relay_compat._document.reading import from_data
from relay_compat._findings import Finding, error
from relay_compat._plan import environment, paths
from relay_compat._plan.content import asks_for_all, declines_all, gained, written_for
from relay_compat._plan.conversion import judge_for_relay_alone, plan
from relay_compat._plan.credentials import resolve_credentials
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.discovered import policy_of
from relay_compat._plan.draft import Draft
from relay_compat._plan.layers import PROJECT_FILE, ignored_project_file
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.placeholders import literal_placeholders
from relay_compat._plan.preparing import prepare, reach_of
from relay_compat._releases import Release

_ABOUT_REWRITING = ("setting-rewritten", "default-written", "content-changes", "service-name-changes")


def check_converted(config: Config, release: Release, environ: Mapping[str, str] | None = None) -> list[Finding]:
    """The document by itself, as `activate` would run it."""
    return prepare([config], release, surroundings_of(config, environ)).findings


def surroundings_of(config: Config, environ: Mapping[str, str] | None) -> Surroundings:
    """No other file plays a part; but one that lies where Relay finds it is also read by Relay as it stands."""
    return Surroundings(environ, _project_of(config), scopes=("project",))


def check_placement(config: Config, release: Release, *, through_compat: bool = False) -> list[Finding]:
    if not _project_of(config) or "project" in dialect_of(release).scopes:
        return []
    finding = ignored_project_file(release, config.origin.path)
    if through_compat or not policy_of(config._document):
        return [finding]
    message = f"{finding.message}, so nothing would be redacted"
    hint = "relay_compat.activate applies its policy; for Relay alone, move the policy to the user's file"
    return [replace(finding, severity="error", message=message, field=REDACTION, hint=hint)]


def _project_of(config: Config) -> Path | None:
    path = Path(config.origin.path or "").absolute()
    return path.parent.parent if path.match(str(PROJECT_FILE)) else None


def check_native(config: Config, release: Release, environ: Mapping[str, str] | None = None) -> list[Finding]:
    """The document as it stands, given to Relay alone."""
    if fault := wrong_version(config, release):
        return [fault]
    reach = reach_of(Surroundings(environ))
    config = from_data(config._document, config.origin.path, version=_native_version(config, release))
    found = [*plan(config, release).findings, *judge_for_relay_alone(config, release, reach)]
    findings = [finding for finding in found if finding.code not in _ABOUT_REWRITING]
    findings += literal_placeholders(config, "warning" if environ is None else "error")
    findings = [replace(each, severity="error") if each.code == paths.CONFINEMENT_CODE else each for each in findings]
    draft = Draft(config, release)
    resolve_credentials(draft, environ, "warning")
    return [*findings, *draft.findings, *environment.raw_variable_faults(config, release, environ or {})]


def check_move(
    config: Config, current: Sequence[Release], target: Release, *, through_compat: bool, line: Release | None
) -> Iterator[Finding]:
    """Finds content that an unchanged document would send on `target`, and sends on none of the `current` releases.

    `line` is the one that its program is written for, if it says so.
    """
    if not current or (not through_compat and any(wrong_version(config, each) for each in (*current, target))):
        return  # then `migrate` compares
    for destination in enabled_destinations(config):
        kind, table = destination.kind, destination.table
        limit = written_for(destination, Options(written_for=line and line.version)) if through_compat else target
        is_new = all(gained(kind, old, target) and gained(kind, old, limit) for old in current)
        if is_new and not (asks_for_all(table) or declines_all(table)):
            old = current[-1]
            message = f"on Relay {target}, {kind} spans carry {gained(kind, old, target)}, which they lack on {old}"
            hint = f"accept that with --ignore new-content, or hold them back with `run --written-for {old.line.name}`"
            yield error("new-content", message, field=table.origin.key("type"), path=config.origin.path, hint=hint)


def wrong_version(config: Config, release: Release) -> Finding | None:
    if not envelope.component(config._document) or _native_version(config, release):
        return None
    reads = " or ".join(map(str, release.line.reads))
    message = f"is in config version {config.origin.version}, and Relay {release} by itself takes version {reads}"
    hint = f"load it with relay_compat.activate, or run `relay-compat migrate FILE --to {release.line.name} --write`"
    return error("wrong-config-version", message, field="version", path=config.origin.path, hint=hint)


def _native_version(config: Config, release: Release) -> int | None:
    return max(set(versions.fitting(envelope.settings(config._document))) & set(release.line.reads), default=None)
