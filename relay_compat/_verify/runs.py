"""One document on one real release, in a child process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from relay_compat import _registry, _release_cache
from relay_compat._document.models import Config
from relay_compat._findings import Finding, error, has_errors
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.environment import IDENTITY_VARIABLES, OTLP_PREFIX
from relay_compat._plan.layers import PROJECT_FILE, discover
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import Release
from relay_compat._verify import components
from relay_compat._verify.arrivals import Arrival, read
from relay_compat._verify.canaries import Canary, Planted, found_in, plant
from relay_compat._verify.forwarding import forward
from relay_compat._verify.places import DUMMY, DUMMY_VARIABLE, without_proxy
from relay_compat._verify.records import requests_for
from relay_compat._verify.redirecting import redirect

_CHILD_SECONDS = 120


@dataclass
class Run:
    release: Release
    findings: list[Finding]
    arrivals: list[Arrival] = field(default_factory=list)
    not_started: list[str] = field(default_factory=list)
    planted: Planted = field(default_factory=Planted)
    in_events: set[Canary] | None = None  # None unless the agent ran

    @property
    def removed(self) -> set[Canary]:
        return set() if self.in_events is None else set(self.planted.canaries) - self.in_events

    def to_dict(self) -> dict[str, Any]:
        destinations = [arrival.to_dict() for arrival in self.arrivals]
        return {"release": self.release.version, "destinations": destinations, "not_started": self.not_started}


def run(config: Config, release: Release, options: Options, is_live: bool, progress: Callable[[str], object]) -> Run:
    # First, since the release itself judges the other components.
    folder = None if _registry.is_installed(release) else _release_cache.ensure(release.version, progress)
    surroundings = Surroundings(dict(os.environ), Path.cwd(), missing="error" if is_live else "warning")
    prepared = prepare([config], release, surroundings, options)
    result = Run(release, [*prepared.findings, *_beyond_reach(release)])
    if not (prepared.destinations or has_errors(result.findings)):
        result.findings.append(error("telemetry-missing", "there is nothing to verify", path=config.origin.path))
    if has_errors(result.findings):
        return result
    started = components.safe_to_start(prepared.components)
    result.not_started = components.not_started(prepared.components, config._document)
    result.findings += components.warnings_of(result.not_started, config.origin.path)
    result.planted = plant(components.redaction_profiles(started))
    progress(f"running on Relay {release}")
    with tempfile.TemporaryDirectory(prefix="relay-compat-") as scratch, ExitStack() as stack:
        document, places = redirect(prepared, Path(scratch), stack, is_live)
        document["components"] += started
        given = {"document": document, "has_metric": any(place.real.kind == "metrics" for place in places)}
        _perform(result, given, Path(scratch), _environment(folder, scratch, is_live))
        for place in places:
            requests = requests_for(place)
            if is_live:
                result.findings += forward(place, requests, release)
            result.arrivals.append(read(place, requests, result.planted.canaries))
    return result


def _beyond_reach(release: Release) -> Iterator[Finding]:
    """The child is kept from every discovered file but the system's."""
    for layer in discover(replace(dialect_of(release), scopes=("system",)), os.environ, Path.cwd()):
        parts = layer.document.get("components", ())
        if layer.document.get("plugins") or any(part.get("enabled", True) for part in parts):
            message = "Relay always reads this file, so what it starts can't be redirected"
            yield error("cannot-redirect", message, path=layer.path, hint="verify it as FILE, where it isn't installed")


def _environment(folder: Path | None, scratch: str, is_live: bool) -> dict[str, str]:
    # What these mean is in the document by now. Without `--live`, nothing may lead away from this machine either.
    spent = (OTLP_PREFIX, *IDENTITY_VARIABLES, *(() if is_live else ("AWS_",)))
    kept = {name: value for name, value in os.environ.items() if not name.startswith(spent)}
    path = [folder, *(Path(entry).absolute() for entry in sys.path if entry)]
    return kept | {
        "PYTHONPATH": os.pathsep.join(str(entry) for entry in path if entry),
        "XDG_CONFIG_HOME": scratch,
        DUMMY_VARIABLE: DUMMY,
        **without_proxy(kept),
    }


def _perform(result: Run, given: dict[str, Any], scratch: Path, environ: dict[str, str]) -> None:
    (scratch / PROJECT_FILE).parent.mkdir()
    (scratch / PROJECT_FILE).touch()  # only the nearest project file is read
    command, where = [sys.executable, "-P", "-m", "relay_compat._verify.agent"], f"on Relay {result.release}"
    text = json.dumps(given | {"payloads": result.planted.payloads}, default=str).encode()
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, cwd=scratch, env=environ, timeout=_CHILD_SECONDS
        )
    except subprocess.TimeoutExpired:
        result.findings.append(error("run-failed", f"the agent didn't finish {where} within {_CHILD_SECONDS} s"))
        return
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        result.findings.append(error("run-failed", f"the agent exited with {done.returncode} {where}: {cause}"))
        return
    report = json.loads(done.stdout.splitlines()[-1])
    said = (Finding(**finding) for finding in report["findings"])
    result.findings += [replace(each, message=f"{where}: {each.message}") for each in said if each.severity == "error"]
    if report["events"]:
        result.in_events = found_in(result.planted.canaries, [event.encode() for event in report["events"]])
