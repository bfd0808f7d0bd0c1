"""Verifies a document: the synthetic agent runs as a program, under a copy of it that needs nothing of this machine.

The release's rules see the real document. The copy has capture targets for its destinations and stand-ins for its
credentials, and lacks the components that aren't safe to start.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay_compat import _installed, _registry, _release_cache
from relay_compat._document import envelope
from relay_compat._document.destinations import enabled_destinations, leave_out
from relay_compat._document.envelope import Document
from relay_compat._document.models import UNKNOWN_SERVICE, Atif, Config, Remote, Resource, S3Storage
from relay_compat._findings import Finding, error, has_errors, warning
from relay_compat._plan import content
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.environment import IDENTITY_VARIABLES, OTLP_PREFIX
from relay_compat._plan.layers import PROJECT_FILE, USER_VARIABLE, discover
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import Prepared, prepare
from relay_compat._redaction.policy import read_policy
from relay_compat._releases import DISTRIBUTION, LINES, Release
from relay_compat._text import listed
from relay_compat._verify import agent, canaries, comparing, conformance, live
from relay_compat._verify.canaries import Planted, Sightings
from relay_compat._verify.capture import DUMMY, DUMMY_VARIABLE, Asker, Capture
from relay_compat._verify.comparing import Verdict
from relay_compat._verify.deliveries import collect
from relay_compat._verify.running import Program, Progress, Run, execute
from relay_compat._written_for.launch import Launch

_AGENT_SECONDS = 120
_CLOSE_SECONDS = 60


def rehearse(
    config: Config, releases: Sequence[Release], keywords: dict[str, Any], progress: Progress, *, is_live: bool
) -> Verdict:
    """Tries a document on each release, with `activate`'s keywords."""
    tried = [_rehearse_on(release, config, keywords, progress, is_live) for release in releases]
    runs = [run for run, _ in tried]
    findings = [finding for run in runs for finding in run.findings]
    findings += comparing.judge(runs, comparing.document_rules(Options(**keywords).allow_loss))
    findings += canaries.judge([sightings for _, sightings in tried if sightings])
    not_started = list(dict.fromkeys(name for run in runs for name in run.not_started))
    return Verdict(runs, list(dict.fromkeys(findings)), f"without {listed(not_started)}" if not_started else "")


def _rehearse_on(
    release: Release, config: Config, keywords: dict[str, Any], progress: Progress, is_live: bool
) -> tuple[Run, Sightings | None]:
    release_folder = _folder_of(release, progress)  # first, since the release itself judges the other components
    surroundings = Surroundings(dict(os.environ), Path.cwd(), missing="error" if is_live else "warning")
    prepared = prepare([config], release, surroundings, Options(**keywords))
    findings = [*prepared.findings, *_beyond_reach(release)]
    if not (prepared.destinations or has_errors(findings)):
        findings.append(error("telemetry-missing", "there is nothing to verify", path=config.origin.path))
    if has_errors(findings):
        return Run(release, findings), None
    switched_on = [part for part in prepared.components if envelope.is_on(part)]
    started = [part for part in switched_on if _is_safe(part["kind"])]
    policies = (read_policy(part.get("config", {})) for part in started if part["kind"] == envelope.REDACTION)
    planted = canaries.plant(profile for policy in policies for profile in policy.profiles)
    run = Run(release, not_started=[part["kind"] for part in switched_on if not _is_safe(part["kind"])])
    if envelope.has_dynamic_plugins(config._document):
        run.not_started.append("plugins.dynamic")
    progress(f"running on Relay {release}")
    with Capture() as capture:
        document = _copy_for_capture(prepared, capture, is_live)
        document["components"] += started
        program = _agent(document, _keywords_for_copy(keywords, prepared), planted, capture, is_live)
        execute(program, run, release_folder, capture)
        errors = [each for each in run.findings if each.severity == "error"]  # its warnings are about the copy
        run.findings = [*findings, *_not_started(run.not_started, config.origin.path), *errors]
        for target in capture.targets if is_live else ():
            if target.destination.identity in capture.expected:
                run.findings += live.forward(target, release)
        run.events, run.deliveries = collect(capture, is_synthetic=True)
    sightings = Sightings(release, planted, canaries.found_in(planted.canaries, run.events.bodies), [])
    for delivery in run.deliveries:
        arrived = canaries.found_in(planted.canaries, delivery.bodies)
        sightings.at_destinations.append((delivery.destination, arrived))
        delivery.has_content = bool(arrived)
        if delivery.received:
            run.findings += conformance.judge(delivery, f"on Relay {release}")
    return run, sightings if run.events.received else None


def _folder_of(release: Release, progress: Progress) -> Path:
    package = _installed.package_folder(DISTRIBUTION)
    if package and _registry.is_installed(release):
        return package.parent
    return _release_cache.ensure(release.version, progress)


def _beyond_reach(release: Release) -> Iterator[Finding]:
    """The agent is kept from every discovered file but the system's."""
    for layer in discover(replace(dialect_of(release), scopes=("system",)), os.environ, Path.cwd()):
        parts = layer.document.get("components", ())
        if layer.document.get("plugins") or any(part.get("enabled", True) for part in parts):
            message = "Relay always reads this file, so what it starts can't be redirected"
            yield error("cannot-redirect", message, path=layer.path, hint="verify it as FILE, where it isn't installed")


def _is_safe(kind: str) -> bool:
    return kind in envelope.KINDS and envelope.KINDS[kind].is_safe_to_start


def _not_started(names: Sequence[str], path: str | None) -> Iterator[Finding]:
    for name in names:
        cause = f"it needs {envelope.KINDS[name].needs}" if name in envelope.KINDS else "it isn't one of Relay's own"
        hint = "verify your program under the document: verify FILE -- PROGRAM"
        yield warning("component-not-started", f"wasn't started, since {cause}", field=name, path=path, hint=hint)


def _copy_for_capture(prepared: Prepared, capture: Capture, is_live: bool) -> Document:
    """Copies the merged observability component, in the newest config version."""
    config, asker = prepared.config.model_copy(deep=True), Asker(os.getpid())
    served = {each.key for each in prepared.destinations}
    for real, copy in [*zip(enabled_destinations(prepared.config), enabled_destinations(config), strict=True)]:
        if real.key not in served:
            leave_out(config, copy)
            continue
        if is_live and isinstance(real.table, S3Storage):
            capture.leave_alone(real)
        capture.expect(real, asker)
        for key, value in ({} if real.follows_traces else capture.changes(real, asker)).items():
            if value is None:
                copy.table.unset(key)
            else:
                setattr(copy.table, key, value)
        if isinstance(copy.table, Remote):
            _stand_in_for_credentials(copy.table, capture.folder / "credential")
    if config.atif and not (is_live and config.atif.storage):
        config.atif.filename_template = Atif.default("filename_template")
    if config.atif and config.atif.storage:  # where some releases put a trajectory that the storage refused
        config.atif.output_directory = str(capture.new_folder())
    if config.opentelemetry and config.opentelemetry.logs:
        config.opentelemetry.logs.unset("minimum_severity")  # or the agent's one mark might not be a record
    for table in config.tables():
        table.unknown.clear()
        if isinstance(table, Resource) and table._is_unnamed:  # the agent would read this as version 4's default
            table.resource_attributes = table.resource_attributes | {"service.name": UNKNOWN_SERVICE}
    return envelope.around({"version": 4, **config.written()})


def _stand_in_for_credentials(table: Remote, file: Path) -> None:
    """Our receivers need no real secret, so a rehearsal works on a machine that has none."""
    table.headers = dict.fromkeys(table.headers, DUMMY)
    table.header_env = dict.fromkeys(table.header_env, DUMMY_VARIABLE)
    if table.header_file:
        file.write_text(DUMMY)
        table.header_file = dict.fromkeys(table.header_file, str(file))


def _keywords_for_copy(keywords: dict[str, Any], prepared: Prepared) -> dict[str, Any]:
    """The copy has its variables filled in and their exporters added, but its version would allow it more content."""
    spent = {"expand_variables": False, "env_exporters": False, "close_timeout": _CLOSE_SECONDS}
    lines = {
        content.written_for(each, prepared.options).line for each in prepared.destinations if each.kind == "gen_ai"
    }
    oldest = next((line.name for line in LINES.values() if line in lines), None)
    return keywords | spent | {"written_for": oldest}


def _agent(document: Document, keywords: dict[str, Any], planted: Planted, capture: Capture, is_live: bool) -> Program:
    folder = capture.new_folder()
    (folder / PROJECT_FILE).parent.mkdir()
    (folder / PROJECT_FILE).touch()  # only the nearest project file is read
    has_metric = any(each.kind == "metrics" for each in capture.expected.values())
    (folder / "input.json").write_text(json.dumps({"payloads": planted.payloads, "has_metric": has_metric}))
    (folder / "document.json").write_text(json.dumps(document, default=str))
    # What these mean is in the document by now. Without `--live`, nothing may lead away from this machine either.
    spent = (OTLP_PREFIX, *IDENTITY_VARIABLES, *(() if is_live else ("AWS_",)))
    environ = {name: value for name, value in os.environ.items() if not name.startswith(spent)}
    environ["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
    return Program(
        [sys.executable, "-P", "-m", agent.__name__, "input.json"],
        Launch(str(folder / "document.json"), None, {}, keywords, str(folder)),
        _AGENT_SECONDS,
        environ=environ | {USER_VARIABLE: str(folder)},
        folder=folder,
    )
