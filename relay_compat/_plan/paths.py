"""Settles where a config's files are, in a spelling that the release accepts.

Some releases refuse a `..` anywhere in an output's path, and an absolute `filename`; for ATIF, only on writing.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath

from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._document.models import Atif, AtofFile, Config, Remote, SpanFile, Table, Tls
from relay_compat._plan import components
from relay_compat._plan.conversion import PID
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.draft import Draft

CONFINEMENT_CODE = "unconfined-path"
_WITHOUT_FALLBACK = re.compile(r"(\{metadata(?:\.[\w-]+)+)\}", re.A)


def confine(draft: Draft) -> None:
    """Respells a file's paths without `..`. One that climbs out of the working directory is a loss."""
    for destination, key, folder in _unconfined(draft):
        cause = f"Relay {draft.release} takes no '..' in an output's path, and no absolute filename"
        if ".." in PurePath(plain := os.path.normpath(folder)).parts:
            draft.drop_destination(
                CONFINEMENT_CODE,
                destination,
                key,
                cause,
                "use an absolute output_directory, as relay_compat.activate does",
            )
        else:
            _move(destination, plain)
            draft.note(
                "warning", CONFINEMENT_CODE, destination.table, key, f"{cause}; output_directory becomes {plain}"
            )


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


def settle_paths(draft: Draft) -> None:
    """Resolves each `..` that the release would refuse, and fills in `{pid}`."""
    for destination, _, folder in _unconfined(draft):
        _move(destination, os.path.realpath(folder))
    for each in enabled_destinations(draft.config):
        if isinstance(each.table, AtofFile | SpanFile) and PID in (name := each.table.filename or ""):
            each.table.filename = name.replace(PID, str(os.getpid()))


def add_fallbacks(config: Config) -> None:
    """Relay drops each trajectory whose scope lacks metadata that its file's name needs."""
    atif = config.atif
    if atif and atif.origin.meaning.has_typed_endpoints and _WITHOUT_FALLBACK.search(atif.filename_template):
        atif.filename_template = _WITHOUT_FALLBACK.sub(r"\1:-unknown}", atif.filename_template)


def as_meant_in(folder: Path, config: Config) -> Config:
    """For a start elsewhere: a copy whose relative paths lead where they did from `folder`."""
    copy = config.model_copy(deep=True)
    make_absolute(copy.tables(), folder=folder)
    for table in copy.tables():
        if isinstance(table, AtofFile):
            table.output_directory = _absolute(folder, table.output_directory or ".")
    for part in copy._document.get("components", ()):
        for _, source in components.catalog_files(part):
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


def append_only(tables: Iterable[Table], untouchable: Collection[str]) -> None:
    """Keeps Relay from emptying a file. The session does that, unless another process is writing it."""
    for table in tables:
        if isinstance(table, AtofFile | SpanFile) and table.mode != "append" and table.origin.path not in untouchable:
            table.mode = "append"


def _absolute(folder: Path, path: str) -> str:
    """A link stays a link: mounted secrets are rotated by repointing one."""
    return str((folder / path).absolute())
