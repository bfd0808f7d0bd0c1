"""Plans documents for this process, and starts their session or says why it can't be started."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from relay_compat import _registry
from relay_compat._document.models import AtofFile, Config
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import Finding, error, has_errors
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import Prepared, prepare
from relay_compat._runtime import status, variables
from relay_compat._runtime.session import Session
from relay_compat._runtime.threads import Worker, block_for

_START_SECONDS = 30


def prepare_here(layers: Sequence[Config], options: Options, *, with_files: bool = True) -> Prepared:
    """Plans the layers for the installed release, in this process's environment and working directory."""
    folder = working_directory() if with_files else None
    surroundings = Surroundings(dict(os.environ), folder, missing="error", is_host=True)
    return prepare(layers, _registry.installed(), surroundings, options)


def working_directory() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise RelayCompatError("the working directory is gone, and Relay's paths start from it") from None


def check(prepared: Prepared) -> None:
    """Raises `ConfigError` for what can be known to stop a start."""
    findings = [*prepared.findings, *_unwritable_folders(prepared)]
    if has_errors(findings):
        raise ConfigError(findings)


def start_session(session: Session, worker: Worker) -> None:
    """Starts a session on a worker's thread, or raises and leaves nothing running."""
    prepared = session.prepared
    check(prepared)
    session.claim_runtime()
    variables.apply(prepared.outputs.lasting)
    variables.apply(prepared.outputs.variables)
    starting = worker.submit(lambda: _start(session))
    try:
        block_for(starting, _START_SECONDS)  # another greenlet's event must not find Relay half started
        starting.result(0)
    except BaseException as problem:
        variables.restore(prepared.outputs.lasting)
        if starting.done() and starting.exception():
            raise
        worker.submit(lambda: None if starting.exception() else _undo(session))  # we were interrupted
        if isinstance(problem, TimeoutError):
            raise RelayCompatError(f"Relay didn't start within {_START_SECONDS} s") from None
        raise
    finally:
        variables.restore(prepared.outputs.variables)


def _start(session: Session) -> None:
    prepared = session.prepared
    try:
        _make_subfolders(prepared)
        session.begin()
    except RelayCompatError:
        raise
    except Exception as problem:
        raise ConfigError([*prepared.findings, _refusal(problem, prepared)]) from None
    # A release that leaves a destination out and carries on has broken the promise already.
    if skipped := [each for each in session.diagnostics() if "skipped" in each["code"]]:
        _undo(session)
        raise ConfigError([*prepared.findings, *(_refusal(each["message"], prepared) for each in skipped)])


def _undo(session: Session) -> None:
    with suppress(Exception):
        session.expect_end(0)
        session.end(_START_SECONDS)


def _make_subfolders(prepared: Prepared) -> None:
    """Only some releases make a folder that is part of `filename`."""
    for destination in prepared.destinations:
        if isinstance(destination.table, AtofFile) and "/" in (destination.table.filename or ""):
            Path(str(destination.file)).parent.mkdir(parents=True, exist_ok=True)


def _refusal(said: object, prepared: Prepared) -> Finding:
    hint = f"Relay also merges {' and '.join(prepared.forced_files)}" if prepared.forced_files else None
    return error("relay-refused", status.scrub(said, prepared), path=prepared.config.origin.path, hint=hint)


def _unwritable_folders(prepared: Prepared) -> Iterator[Finding]:
    """Some releases find this out only at the first write, and then say nothing."""
    for destination in prepared.destinations:
        if destination.file is None:
            continue
        folder = Path(destination.table.output_directory or ".").absolute()
        nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            origin, message = destination.table.origin, f"{nearest} is not a folder that this process can write to"
            yield error("unwritable-folder", message, field=origin.key("output_directory"), path=origin.path)
