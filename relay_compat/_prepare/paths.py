"""Settles where an activation's files are, once, at its start."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from relay_compat._components import pricing
from relay_compat._convert import confinement
from relay_compat._convert.changes import PID
from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.hub import Atif, AtofFile, Config, Remote, SpanFile, Tls
from relay_compat._document.table import Table


def settle_paths(draft: Draft) -> None:
    confinement.anchor(draft)
    for each in enabled_destinations(draft.config):
        if isinstance(each.table, AtofFile | SpanFile) and PID in (name := each.table.filename or ""):
            each.table.filename = name.replace(PID, str(os.getpid()))


def as_meant_in(folder: Path, config: Config) -> Config:
    """For a start elsewhere: a copy whose relative paths lead where they did from `folder`."""
    copy = config.model_copy(deep=True)
    make_absolute(copy.tables(), folder=folder)
    for table in copy.tables():
        if isinstance(table, AtofFile):
            table.output_directory = _absolute(folder, table.output_directory or ".")
    for part in copy._document.get("components", ()):
        for _, source in pricing.catalog_files(part):
            source["path"] = _absolute(folder, source["path"])
    return copy


def make_absolute(tables: Iterable[Table], untouchable: Collection[str] = (), folder: Path = Path()) -> None:
    """For the paths that are opened after the start, when the program may have changed its working directory.

    An entry of a list in an `untouchable` file stays as it is, since Relay would run both spellings.
    """
    for table in tables:
        if isinstance(table, Atif) and table.enabled:
            table.output_directory = _absolute(folder, table.output_directory or ".")
        elif isinstance(table, SpanFile):
            table.output_directory = _absolute(folder, table.output_directory)
        elif table.origin.path in untouchable:
            continue
        elif isinstance(table, Remote) and table.header_file:
            table.header_file = {name: _absolute(folder, path) for name, path in table.header_file.items()}
        elif isinstance(table, Tls):
            for key, path in table.written().items():
                if key in Tls.model_fields and path:
                    setattr(table, key, _absolute(folder, path))


def _absolute(folder: Path, path: str) -> str:
    """A link stays a link: mounted secrets are rotated by repointing one."""
    return str((folder / path).absolute())
