"""How a release spells, merges and restricts a document, and which of its fields the release lacks."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from relay_compat import _registry
from relay_compat._document.destinations import Destination, enabled_destinations, leave_out
from relay_compat._document.models import Otlp, Projection, Since, Table
from relay_compat._plan.draft import Draft
from relay_compat._releases import Release

Scope = Literal["system", "project", "user"]
Step = Callable[[Draft], None]


@dataclass(eq=False, repr=False)
class Dialect:
    # The files that it discovers, weakest first.
    scopes: tuple[Scope, ...]
    # The kinds of span that it makes.
    projections: tuple[Projection, ...]
    # Whether a stronger layer adds to this list, given a component's kind and the list's dotted name, or replaces it.
    adds_to: Callable[[str, str], bool]
    # Its own limits, which repair or leave out what they must.
    steps: tuple[Step, ...]
    # The observability settings, less their version number.
    write: Callable[[Draft], dict[str, Any]] = lambda draft: draft.config.written()
    # Whether a file's disabled component is passed over, rather than switching off the weaker layers.
    skips_disabled_files: bool = True
    loads_dynamic_plugins: bool = False
    # Whether it allocates a whole queue at the start, and aborts the process if it can't.
    preallocates_queues: bool = True
    # Its queue where none is asked for, if it would drop spans from its usual one without a word.
    safer_queue_size: int | None = None
    # What it asks of a destination that the sender serves, too.
    routed_steps: tuple[Step, ...] = ()
    # Those of the destinations that its plugin has no room for, given the settings that its own files force on it.
    beyond_plugin: Callable[[list[Destination], Mapping[str, Any]], Iterable[Destination]] = lambda *_: ()
    # The destination's host, if it sends nothing there over plain HTTP without leave.
    refused_host: Callable[[Destination], str | None] = lambda destination: None
    # The release from which it refuses an output path with "..".
    confines_files_from: str | None = None
    # The release from which it adds exporters, names the service and switches off by OTEL_* variables.
    follows_environment_from: str | None = None


def dialect_of(release: Release) -> Dialect:
    return _registry.adapter_of(release.line).dialect()


def follows_environment(release: Release) -> bool:
    first = dialect_of(release).follows_environment_from
    return first is not None and release.since(first)


BATCH_VARIABLES = {
    "max_queue_size": "OTEL_BSP_MAX_QUEUE_SIZE",
    "max_export_batch_size": "OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
    "scheduled_delay_millis": "OTEL_BSP_SCHEDULE_DELAY",
}
CARRIED_BY_ACTIVATE = frozenset({"header_env", "header_file", "tls", "file_sinks", *BATCH_VARIABLES})
ACTIVATE_HINT = "relay_compat.activate carries it on every release"
LARGEST_QUEUE = 2**19
_NEEDLESS = {"insecure_http_hosts"}  # a release without it either allows all plain HTTP, or has a step that refuses it


def narrow(draft: Draft, keep: Collection[str] = ()) -> None:
    _narrow(draft, draft.config, keep)
    if "tls" not in keep:
        _refuse_grpc_tls(draft)
    for table in draft.config.tables() if dialect_of(draft.release).preallocates_queues else ():
        for name in ("max_queue_size", "max_export_batch_size"):
            if name in type(table).model_fields and (getattr(table, name) or 0) > LARGEST_QUEUE:
                setattr(table, name, LARGEST_QUEUE)
                message = f"is lowered to {LARGEST_QUEUE}, since Relay {draft.release} allocates all of it at once"
                draft.note("warning", "setting-lowered", table, name, message)


def lacks(draft: Draft, table: Table, name: str) -> bool:
    since = table.introduced().get(name)
    return since is not None and not draft.release.since(since.release)


def lacks_grpc_tls(draft: Draft, table: Table) -> bool:
    """The release that brought `tls` is also the first to trust any authority over gRPC."""
    is_asked = isinstance(table, Otlp) and table.transport == "grpc" and table.endpoint.lower().startswith("https:")
    return is_asked and lacks(draft, table, "tls")


def _refuse_grpc_tls(draft: Draft) -> None:
    cause = f"is gRPC with TLS, for which Relay {draft.release} by itself sends clear text (0.6) or nothing (to 0.10)"
    for destination in enabled_destinations(draft.config):
        if destination.has_entry and lacks_grpc_tls(draft, destination.table):
            hint = f'use transport = "http_binary"; {ACTIVATE_HINT}'
            draft.drop_destination("unsupported-by-release", destination, "endpoint", cause, hint)


def _narrow(draft: Draft, table: Table, keep: Collection[str]) -> None:
    for name, since in table.introduced().items():
        if name in table.model_fields_set and name not in keep and not draft.release.since(since.release):
            _explain(draft, table, name, since)
            table.unset(name)
    for _, child in list(table.children()):
        _narrow(draft, child, keep)


def _explain(draft: Draft, table: Table, name: str, since: Since) -> None:
    value = getattr(table, name)
    cause = f"needs Relay {since.release} or later, and this is for {draft.release}"
    hint = ACTIVATE_HINT if name in CARRIED_BY_ACTIVATE else None
    if value == table.default(name) or name in _NEEDLESS or (isinstance(value, Table) and not value.written()):
        draft.note("info", "setting-dropped", table, name, f"{cause}, where it makes no difference")
        return
    # Either the field holds destinations, or it is a setting of this table's.
    inside = [child for key, child in table.children() if key.partition("[")[0] == name and name != "tls"]
    at_stake = enabled_destinations(draft.config) if since.essential else []
    if not (affected := [each for each in at_stake if any(map(each.depends_on, inside or [table]))]):
        draft.note("warning", "setting-dropped", table, name, f"{cause}; left out", hint)
        return
    draft.report_loss("unsupported-by-release", table, name, cause, hint)
    for destination in affected:
        if destination.has_entry or destination.table is not table or destination.kind == "atif":
            leave_out(draft.config, destination)
