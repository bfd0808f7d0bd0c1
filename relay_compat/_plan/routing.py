"""Which destinations go through the sender: all that can, or without `reliable` only those that need it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from relay_compat._document import envelope
from relay_compat._document.destinations import LISTS, SIGNALS, Destination, enabled_destinations
from relay_compat._document.models import (
    Atif,
    AtofStream,
    Remote,
    Resource,
    SignalEndpoint,
    SpanFile,
    Spans,
    Storage,
)
from relay_compat._plan import environment
from relay_compat._plan.credentials import can_relay_read_header_files
from relay_compat._plan.dialect import dialect_of, lacks, lacks_grpc_tls
from relay_compat._plan.discovered import AmbientFiles
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Surroundings
from relay_compat._plan.shaping import Shaping

# How long Relay waits for the sender. Another thread may keep the GIL for long, and what Relay gives up on is lost.
HAND_OVER_MILLIS = 600_000


@dataclass(eq=False, repr=False)
class Route:
    """A destination's way through the sender."""

    destination: Destination
    shaping: Shaping | None
    is_reliable: bool
    is_compressed: bool
    sampling: environment.Sampling
    is_joined: bool = False  # with the traces of the OpenTelemetry SDK

    @property
    def signal(self) -> str:
        """Traces, logs, metrics, ATOF's events or ATIF's trajectories."""
        kind = self.destination.kind
        if kind == "atof":
            return "events"
        if kind == "atif":
            return "trajectories"
        return kind if kind in SIGNALS else "traces"


class _Need(NamedTuple):
    what: str
    is_essential: bool = False  # without it, the destination is better left out


class _Obstacle(NamedTuple):
    code: str
    cause: str
    hint: str


_FORCED = _Obstacle(
    "discovered-file-conflict",
    "can't take an entry out of a file that Relay always merges",
    "move the file out of its folder, and pass it to activate",
)
_LOOPBACK_SECONDS = 2


def can_route(destination: Destination) -> bool:
    return isinstance(destination.table, Resource | AtofStream | Storage) or _is_listed_folder(destination)


def _is_listed_folder(destination: Destination) -> bool:
    """Whether it is an ATIF folder that stands among storages, where Relay can't write to one."""
    return isinstance(destination.table, Atif) and destination.has_entry


def stand_in_url(storage: Destination) -> str:
    """Marks where Relay's document is to name our receiver, which has no port yet. Nothing listens on port 0."""
    return f"http://{environment.LOOPBACK}:0/{storage.table.origin.serial}"


def route_to(
    destination: Destination,
    environ: Mapping[str, str],
    shaping: Shaping | None = None,
    reliable: bool = False,
    joined: bool = False,
) -> Route:
    is_compressed = environment.is_compressed(destination, environ)
    return Route(destination, shaping, reliable, is_compressed, environment.sampling_of(environ), joined)


def choose(
    draft: Draft, possible: list[Route], files: AmbientFiles, surroundings: Surroundings
) -> tuple[list[Route], list[Destination]]:
    """Returns the routes to take, and the destinations that neither Relay nor the sender can serve."""
    needs = {route: _first_need(draft, route, surroundings) for route in possible}
    obstacles = {route: obstacle for route in possible if (obstacle := _obstacle(draft, route, surroundings))}
    _get_around_forced_files(draft, needs, obstacles, files.forced_paths)
    relays = [route for route, need in needs.items() if not need or (route in obstacles and not need.is_essential)]
    left = {route.destination.key: route for route in relays}
    forced, dialect = envelope.settings(files.forced_document), dialect_of(draft.release)
    for destination in dialect.beyond_plugin([route.destination for route in relays], forced):
        needs[left[destination.key]] = _Need(f"this endpoint on Relay {draft.release}", is_essential=True)
    chosen, lost = [], []
    for route, need in needs.items():
        if need and route not in obstacles:
            chosen.append(route)
        elif need:
            _report(draft, route.destination, need, obstacles[route])
            if need.is_essential:
                lost.append(route.destination)
            elif route.shaping and route.shaping.mappings:  # they are Relay's again
                route.destination.table.attribute_mappings = [*route.shaping.mappings]
    return chosen, lost


def _get_around_forced_files(
    draft: Draft, needs: dict[Route, _Need | None], obstacles: dict[Route, _Obstacle], forced_paths: list[str]
) -> None:
    """Code can hide a whole section of a file that Relay always merges, but can't take one entry out of its list.

    So the sender gets all of such a section's destinations, or none of the file's.
    """
    for name in sorted(LISTS):
        if not dialect_of(draft.release).adds_to(envelope.KIND, name):
            continue
        section = getattr(draft.config, name.partition(".")[0])
        routes = [route for route in needs if route.destination.depends_on(section)]
        forced = [route for route in routes if needs[route] and route.destination.table.origin.path in forced_paths]
        if not forced:
            continue
        everything = [each for each in enabled_destinations(draft.config) if each.depends_on(section)]
        can_hide = section is not draft.config.atif and len(routes) == len(everything)  # Relay makes the trajectories
        if can_hide and not any(route in obstacles for route in routes):
            needs |= {route: needs[route] or _Need("overriding a discovered file") for route in routes}
        else:
            obstacles |= {route: obstacles.get(route, _FORCED) for route in forced}


def _first_need(draft: Draft, route: Route, surroundings: Surroundings) -> _Need | None:
    return next(_needs(draft, route, surroundings.environ), None)


def _needs(draft: Draft, route: Route, environ: Mapping[str, str] | None) -> Iterator[_Need]:
    """The essential ones first."""
    destination, table = route.destination, route.destination.table
    if route.shaping and route.shaping.is_essential:
        yield _Need("making or changing its spans", is_essential=True)
    if _is_listed_folder(destination) or getattr(table, "_section", None):
        yield _Need("ATIF beside another document's", is_essential=True)
    if isinstance(table, SpanFile) and lacks(draft, destination.sections[0], "file_sinks"):
        yield _Need(f"a span file on Relay {draft.release}", is_essential=True)
    if lacks_grpc_tls(draft, table) or (lacks(draft, table, "tls") and table.tls and table.tls.written()):
        yield _Need(f"its TLS on Relay {draft.release}", is_essential=True)
    if lacks(draft, draft.config, "insecure_http_hosts") and dialect_of(draft.release).refused_host(destination):
        yield _Need(f"plain HTTP on Relay {draft.release}", is_essential=True)
    if route.is_joined and route.signal in ("traces", "logs"):
        yield _Need("joining traces", is_essential=True)
    if route.shaping:
        yield _Need("giving its data the newest line's form")
    if route.is_reliable:
        yield _Need("reliable delivery")
    if isinstance(table, Remote) and not can_relay_read_header_files(draft, table, may_read=environ is not None):
        yield _Need("following its header_file")
    if isinstance(table, Spans) and route.signal == "traces" and route.sampling.is_partial:
        yield _Need("sampling by ratio")
    if route.is_compressed:
        yield _Need("compression")
    if getattr(table, "promote_resource_metadata_prefixes", None) and environment.header_variables(environ or {}):
        yield _Need("keeping the environment's headers from it")


def _obstacle(draft: Draft, route: Route, surroundings: Surroundings) -> _Obstacle | None:
    """Returns what keeps the sender from serving a destination, if anything does."""
    kind = route.destination.kind
    if _promotes_signal(draft, route.destination):
        cause = f"can't promote metadata to the resource of {kind}"
        return _Obstacle("needs-relay-exporter", cause, f"give {kind} an endpoint without that setting")
    is_starting = surroundings.missing == "error"
    if is_starting and not (route.shaping and route.shaping.from_events) and (fault := _loopback_fault()):
        return _Obstacle("needs-relay-exporter", f"can't reach {environment.LOOPBACK} ({fault})", "allow loopback")
    return None


def _loopback_fault() -> str | None:
    """Relay hands its data to the sender over loopback, which a sandbox may not have."""
    import socket

    try:
        with socket.create_server((environment.LOOPBACK, 0)) as server, socket.socket() as client:
            client.settimeout(_LOOPBACK_SECONDS)
            client.connect(server.getsockname())
    except Exception as problem:  # a test suite that blocks Python's sockets raises its own
        return getattr(problem, "strerror", None) or type(problem).__name__
    return None


def _report(draft: Draft, destination: Destination, need: _Need, obstacle: _Obstacle) -> None:
    message = f"{need.what} takes relay-compat's sender, which {obstacle.cause}"
    if need.is_essential:
        draft.report_loss(obstacle.code, destination.table, "", message, obstacle.hint)
    else:
        message += "; Relay serves it without that, and what it can't deliver is neither kept nor counted"
        draft.note("warning", obstacle.code, destination.table, "", message, obstacle.hint)


def _promotes_signal(draft: Draft, destination: Destination) -> bool:
    """Only Relay's plugin does that; its manual subscribers for logs and metrics have no such setting."""
    name = "promote_resource_metadata_prefixes"
    is_known = draft.release.since(SignalEndpoint.introduced()[name].release)
    return destination.kind in SIGNALS and is_known and bool(getattr(destination.table, name))
