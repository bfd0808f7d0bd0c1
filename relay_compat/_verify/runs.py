"""One document on one real release, in a child process."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from relay_compat import _registry, _release_cache
from relay_compat._convert.dialect import dialect_of
from relay_compat._document import envelope, urls
from relay_compat._document.hub import Config
from relay_compat._findings import Finding, error, has_errors
from relay_compat._prepare.discovery import PROJECT_FILE, discover
from relay_compat._prepare.environment import IDENTITY_VARIABLES, OTLP_PREFIX
from relay_compat._prepare.options import Options, Surroundings
from relay_compat._prepare.preparing import prepare
from relay_compat._releases import Release
from relay_compat._verify.arrivals import Arrival, read, requests_for
from relay_compat._verify.forwarding import forward
from relay_compat._verify.receivers import Request
from relay_compat._verify.redirecting import DUMMY, DUMMY_VARIABLE, Redirected, redirect

_CHILD_SECONDS = 120
_REACH_SECONDS = 3


@dataclass
class Run:
    release: Release
    findings: list[Finding]
    arrivals: list[Arrival] = field(default_factory=list)


def run(config: Config, release: Release, options: Options, is_live: bool, progress: Callable[[str], object]) -> Run:
    surroundings = Surroundings(dict(os.environ), Path.cwd(), missing="error" if is_live else "warning")
    prepared = prepare([config], release, surroundings, options)
    result = Run(release, [*prepared.findings, *_beyond_reach(release)])
    if not (prepared.destinations or has_errors(result.findings)):
        result.findings.append(error("telemetry-missing", "there is nothing to verify", path=config.origin.path))
    if has_errors(result.findings):
        return result
    folder = None if _registry.is_installed(release) else _release_cache.ensure(release.version, progress)
    progress(f"running on Relay {release}")
    with tempfile.TemporaryDirectory(prefix="relay-compat-") as scratch, ExitStack() as stack:
        document, places = redirect(prepared, Path(scratch), stack, is_live)
        result.findings += _perform(document, places, Path(scratch), _environment(folder, scratch, is_live), release)
        for place in places:
            requests = requests_for(place)
            if is_live and (cause := _pass_on(place, requests)):
                origin, message = place.real.table.origin, f"on Relay {release}, {place.real.target} {cause}"
                result.findings.append(error("delivery-failed", message, field=origin.field, path=origin.path))
            result.arrivals.append(read(place, requests))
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
        **dict.fromkeys(("NO_PROXY", "no_proxy"), f"127.0.0.1,{kept.get('NO_PROXY') or kept.get('no_proxy', '')}"),
    }


def _perform(
    document: envelope.Document, places: list[Redirected], scratch: Path, environ: dict[str, str], release: Release
) -> list[Finding]:
    (scratch / PROJECT_FILE).parent.mkdir()
    (scratch / PROJECT_FILE).touch()  # only the nearest project file is read
    command = [sys.executable, "-P", "-m", "relay_compat._verify.agent"]
    command += ["--metric"] * any(place.real.kind == "metrics" for place in places)
    given = json.dumps(document, default=str).encode()
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, cwd=scratch, env=environ, timeout=_CHILD_SECONDS
        )
    except subprocess.TimeoutExpired:
        return [error("run-failed", f"the agent didn't finish on Relay {release} within {_CHILD_SECONDS} s")]
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        return [error("run-failed", f"the agent exited with {done.returncode} on Relay {release}: {cause}")]
    said = (Finding(**finding) for finding in json.loads(done.stdout.splitlines()[-1])["findings"])
    return [replace(each, message=f"on Relay {release}: {each.message}") for each in said if each.severity == "error"]


def _pass_on(place: Redirected, requests: list[Request]) -> str | None:
    """Leaves in `requests` those that the real destination accepted, and gives the cause if one wasn't."""
    url = place.real.url
    if not (place.folder or place.receiver) and (parts := urls.split(url or "")):
        try:  # a signed S3 request can't be passed on, so Relay has sent it itself
            port = parts.port or (443 if parts.scheme == "https" else 80)
            socket.create_connection((str(parts.hostname), port), _REACH_SECONDS).close()
        except OSError as problem:
            return f"can't be reached: {problem.strerror or 'no answer'}"
    for index, request in enumerate(requests):
        if cause := forward(place.real.table, str(url), request):
            del requests[index:]
            return cause
    return None
