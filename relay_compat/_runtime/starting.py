"""Starts a session, or raises with nothing left behind."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relay_compat._document.hub import AtofFile
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import Finding, error, has_errors
from relay_compat._prepare.preparing import Prepared
from relay_compat._runtime import forks, reporting, variables
from relay_compat._runtime.session import Session
from relay_compat._runtime.worker import Worker

_START_SECONDS = 30


def start(session: Session, worker: Worker) -> None:
    prepared = session.prepared
    findings = [*prepared.findings, *_unwritable_folders(prepared)]
    if has_errors(findings):
        raise ConfigError(findings)
    forks.note_started()
    variables.apply(prepared.outputs.lasting)
    variables.apply(prepared.outputs.variables)
    starting = worker.submit(lambda: _start(session))
    try:
        starting.result(_START_SECONDS)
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
    return error("relay-refused", reporting.scrub(said, prepared), path=prepared.config.origin.path, hint=hint)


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
