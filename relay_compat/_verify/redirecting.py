"""Points each destination of a config at a place of our own."""

from contextlib import ExitStack
from pathlib import Path

from relay_compat._document import envelope
from relay_compat._document.destinations import Destination, enabled_destinations, leave_out
from relay_compat._document.models import UNKNOWN_SERVICE, Atif, Remote, Resource, S3Storage
from relay_compat._plan.preparing import Prepared
from relay_compat._verify.places import DUMMY, DUMMY_VARIABLE, Place, open_place, settings_for


def redirect(
    prepared: Prepared, scratch: Path, stack: ExitStack, is_live: bool
) -> tuple[envelope.Document, list[Place]]:
    """The document for the child, with only the observability component, and where each destination now is."""
    config = prepared.config.model_copy(deep=True)
    pairs = [*zip(enabled_destinations(prepared.config), enabled_destinations(config), strict=True)]
    places: dict[int, Place] = {}  # by table: logs and metrics may share a trace endpoint's
    redirected = []
    for index, (real, copy) in enumerate(pairs):
        if not any(real.table is served.table for served in prepared.destinations):
            leave_out(config, copy)
            continue
        if id(copy.table) not in places:
            places[id(copy.table)] = _move(real, copy, scratch / str(index), stack, is_live)
        redirected.append(places[id(copy.table)]._replace(real=real))
    if config.atif and not (is_live and config.atif.storage):
        config.atif.filename_template = Atif.default("filename_template")
    if config.atif and config.atif.storage:  # where some releases put a trajectory that the storage refused
        config.atif.output_directory = str(scratch / "undelivered")
    if config.opentelemetry and config.opentelemetry.logs:
        config.opentelemetry.logs.unset("minimum_severity")  # or the agent's one mark might not be a record
    for table in config.tables():
        table.unknown.clear()
        if isinstance(table, Resource) and table._is_unnamed:  # the child would read this as version 4's default
            table.resource_attributes = table.resource_attributes | {"service.name": UNKNOWN_SERVICE}
    return envelope.around({"version": 4, **config.written()}), redirected


def _move(real: Destination, copy: Destination, folder: Path, stack: ExitStack, is_live: bool) -> Place:
    if isinstance(copy.table, S3Storage) and is_live:
        return Place(real)
    place = open_place(real, folder, stack)
    for key, value in settings_for(place).items():
        if value is None:
            copy.table.unset(key)
        else:
            setattr(copy.table, key, value)
    if isinstance(copy.table, Remote):
        _stand_in_for_credentials(copy.table, folder)
    return place


def _stand_in_for_credentials(table: Remote, file: Path) -> None:
    """Our receivers need no real secret, so a rehearsal works on a machine that has none."""
    table.headers = dict.fromkeys(table.headers, DUMMY)
    table.header_env = dict.fromkeys(table.header_env, DUMMY_VARIABLE)
    if table.header_file:
        file.write_text(DUMMY)
        table.header_file = dict.fromkeys(table.header_file, str(file))
