"""Some releases refuse a `..` anywhere in an output's path, and an absolute `filename`; for ATIF, only on writing."""

import os
from collections.abc import Iterator
from pathlib import PurePath

from relay_compat._convert.dialect import dialect_of
from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._document.hub import AtofFile

CODE = "unconfined-path"


def confine(draft: Draft) -> None:
    """In a file, whose working directory is unknown, a path that climbs out of it can't be said."""
    for destination, key, folder in _unconfined(draft):
        cause = f"Relay {draft.release} takes no '..' in an output's path, and no absolute filename"
        if ".." in PurePath(plain := os.path.normpath(folder)).parts:
            draft.drop_destination(
                CODE, destination, key, cause, "use an absolute output_directory, as relay_compat.activate does"
            )
        else:
            _move(destination, plain)
            draft.note("warning", CODE, destination.table, key, f"{cause}; output_directory becomes {plain}")


def anchor(draft: Draft) -> None:
    """At activation it can."""
    for destination, _, folder in _unconfined(draft):
        _move(destination, os.path.realpath(folder))


def _unconfined(draft: Draft) -> Iterator[tuple[Destination, str, PurePath]]:
    first = dialect_of(draft.release).confines_files_from
    for destination in enabled_destinations(draft.config) if first and draft.release.since(first) else ():
        if destination.file is not None:
            name = PurePath(destination.table.filename or "") if isinstance(destination.table, AtofFile) else PurePath()
            folder = PurePath(destination.table.output_directory or "", name.parent)
            if name.root or ".." in folder.parts:
                yield destination, "filename" if name.root or ".." in name.parts else "output_directory", folder


def _move(destination: Destination, folder: str) -> None:
    table = destination.table
    table.output_directory = folder
    if isinstance(table, AtofFile) and table.filename:
        table.filename = PurePath(table.filename).name
