"""Which destinations go through the sender: those for which Relay alone wouldn't do as asked, or all, if reliable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from relay_compat._document import envelope
from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import AtofStream, Remote, Resource, SignalEndpoint, SpanFile, Spans
from relay_compat._plan import environment
from relay_compat._plan.credentials import can_relay_read_header_files
from relay_compat._plan.dialect import dialect_of, lacks, lacks_grpc_tls
from relay_compat._plan.discovered import AmbientFiles
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Surroundings
from relay_compat._plan.shaping import Shaping

# By transport: the module that the sender needs for it, and what to install.
_EXTRAS = {"grpc": ("grpc", "relay-compat[grpc]"), "websocket": ("websockets", "websockets")}


@dataclass(eq=False, repr=False)
class Route:
    """A destination's way through the sender."""

    destination: Destination
    shaping: Shaping | None
    is_reliable: bool
    is_compressed: bool
    sampling: environment.Sampling

    @property
    def signal(self) -> str:
        """Traces, logs, metrics, or ATOF's events."""
        kind = self.destination.kind
        if kind == "atof":
            return "events"
        return kind if kind in SIGNALS else "traces"


class _Need(NamedTuple):
    what: str
    is_essential: bool = False  # without it, the destination is better left out


def can_route(destination: Destination) -> bool:
    return isinstance(destination.table, Resource | AtofStream)


def route_to(
    destination: Destination, environ: Mapping[str, str], shaping: Shaping | None = None, reliable: bool = False
) -> Route:
    is_compressed = environment.is_compressed(destination, environ)
    return Route(destination, shaping, reliable, is_compressed, environment.sampling_of(environ))


def missing_extra(destination: Destination) -> str | None:
    module, package = _EXTRAS.get(getattr(destination.table, "transport", ""), (None, None))
    return package if module and find_spec(module) is None else None


def choose(
    draft: Draft, possible: list[Route], files: AmbientFiles, surroundings: Surroundings
) -> tuple[list[Route], list[Destination]]:
    """The routes to take, and the destinations that neither Relay nor the sender can serve."""
    needs = {route: _first_need(draft, route, surroundings) for route in possible}
    left = {route.destination.key: route for route, need in needs.items() if need is None}
    forced, dialect = envelope.settings(files.forced_document), dialect_of(draft.release)
    for destination in dialect.beyond_plugin([route.destination for route in left.values()], forced):
        needs[left[destination.key]] = _Need(f"this endpoint on Relay {draft.release}", is_essential=True)
    if dialect.adds_to(envelope.KIND, "opentelemetry.endpoints"):
        _get_around_forced_files(needs, files.forced_paths)
    chosen, lost = [], []
    for route, need in needs.items():
        if need and _is_possible(draft, route, need, surroundings):
            chosen.append(route)
        elif need and need.is_essential:
            lost.append(route.destination)
    return chosen, lost


def _get_around_forced_files(needs: dict[Route, _Need | None], forced_paths: list[str]) -> None:
    """Code can hide a whole section of a file that Relay always merges, but can't take one entry out of its list."""
    forced = [route for route, need in needs.items() if need and route.destination.table.origin.path in forced_paths]
    if any(route.signal != "events" for route in forced):
        for route in needs:
            if route.signal != "events":
                needs[route] = needs[route] or _Need("overriding a discovered file")
    for route in forced:
        if route.signal == "events":  # its section may have files, which only Relay writes
            needs[route] = None


def _first_need(draft: Draft, route: Route, surroundings: Surroundings) -> _Need | None:
    return next(_needs(draft, route, surroundings.environ), None)


def _needs(draft: Draft, route: Route, environ: Mapping[str, str] | None) -> Iterator[_Need]:
    """The essential ones first."""
    destination, table = route.destination, route.destination.table
    if route.shaping:
        yield _Need("making or changing its spans", is_essential=True)
    if isinstance(table, SpanFile) and lacks(draft, destination.sections[0], "file_sinks"):
        yield _Need(f"a span file on Relay {draft.release}", is_essential=True)
    if lacks_grpc_tls(draft, table) or (lacks(draft, table, "tls") and table.tls and table.tls.written()):
        yield _Need(f"its TLS on Relay {draft.release}", is_essential=True)
    if lacks(draft, draft.config, "insecure_http_hosts") and dialect_of(draft.release).refused_host(destination):
        yield _Need(f"plain HTTP on Relay {draft.release}", is_essential=True)
    if route.is_reliable:
        yield _Need("reliable delivery", is_essential=not _promotes_signal(draft, destination))
    if isinstance(table, Remote) and not can_relay_read_header_files(draft, table, may_read=environ is not None):
        yield _Need("following its header_file")
    if isinstance(table, Spans) and route.signal == "traces" and route.sampling.is_partial:
        yield _Need("sampling by ratio")
    if route.is_compressed:
        yield _Need("compression")
    if getattr(table, "promote_resource_metadata_prefixes", None) and environment.header_variables(environ or {}):
        yield _Need("keeping the environment's headers from it")


def _is_possible(draft: Draft, route: Route, need: _Need, surroundings: Surroundings) -> bool:
    destination = route.destination
    if _promotes_signal(draft, destination):
        code, hint = "needs-relay-exporter", f"give {destination.kind} an endpoint without that setting"
        cause = f"can't promote metadata to the resource of {destination.kind}"
    elif surroundings.environ is not None and (package := missing_extra(destination)):
        code, cause, hint = "missing-extra", f"lacks a package for {destination.table.transport}", f"install {package}"
    else:
        return True
    message = f"{need.what} takes relay-compat's sender, which {cause}"
    if not need.is_essential:
        draft.note("warning", code, destination.table, "", f"{message}; Relay sends to it without that", hint)
    elif code == "missing-extra" and surroundings.missing != "error":  # it may well be there at run time
        draft.note(surroundings.missing, code, destination.table, "", message, hint)
        return True
    else:
        draft.report_loss(code, destination.table, "", message, hint)
    return False


def _promotes_signal(draft: Draft, destination: Destination) -> bool:
    """Only Relay's plugin does that; its manual subscribers for logs and metrics have no such setting."""
    name = "promote_resource_metadata_prefixes"
    is_known = draft.release.since(SignalEndpoint.introduced()[name].release)
    return destination.kind in SIGNALS and is_known and bool(getattr(destination.table, name))
