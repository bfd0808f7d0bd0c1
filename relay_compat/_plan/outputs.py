"""Fits the observability settings to one release: what Relay runs, what we run, and in which environment."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from relay_compat._document import envelope
from relay_compat._document.destinations import SIGNALS, Destination, Key, enabled_destinations, leave_out_all
from relay_compat._document.models import AtofStream, Config, Endpoint, HttpStorage, Resource, SignalEndpoint
from relay_compat._findings import error
from relay_compat._plan import conversion, environment, paths, routing
from relay_compat._plan.credentials import carry_headers, resolve_credentials
from relay_compat._plan.dialect import BATCH_VARIABLES, CARRIED_BY_ACTIVATE, dialect_of, lacks, narrow
from relay_compat._plan.discovered import AmbientFiles
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.routing import Route
from relay_compat._plan.shaping import check_shaping, shape

_SECTIONS = ("atof", "atif", "opentelemetry")


@dataclass(eq=False, repr=False)
class Outputs:
    """The observability settings of one activation, shared out between Relay and the sender."""

    config: Config  # the effective settings
    destinations: list[Destination]
    document: envelope.Document  # what Relay is to end up with, once it has merged its own files in
    routes: list[Route]  # those of the destinations that the sender serves
    variables: environment.Variables  # while Relay starts
    lasting: environment.Variables  # until the close
    local_atif: Route | None  # the ATIF files that are mended on their way; Relay serves them all the same

    @property
    def natives(self) -> list[Destination]:
        """The destinations that Relay serves by itself."""
        routed = {route.destination.key for route in self.routes}
        return [each for each in self.destinations if each.key not in routed]


class _Share(NamedTuple):
    """What is left to Relay."""

    document: envelope.Document
    destinations: set[Key]
    variables: environment.Variables
    until_close: environment.Variables


def fit_outputs(merged: Draft, files: AmbientFiles, surroundings: Surroundings, options: Options) -> Outputs:
    """Each stage works on a copy of the config that it is given; all of them add to the findings."""
    completed, hidden = _completed(merged, surroundings, options)
    effective, possible = _with_routes(completed, files, surroundings, options)
    routes, lost = routing.choose(effective, possible, files, surroundings)
    routed = [route.destination for route in routes]
    if surroundings.missing == "error" and not options.is_stand_in:  # for a real start
        # Relay would run a changed entry of its own file twice.
        changeable = (each for each in effective.config.tables() if each.origin.path not in files.forced_paths)
        environment.name_releases([*changeable, *(each.table for each in routed)], effective.release)
    share = _relays_share(effective, routed, lost, files, surroundings)
    served = share.destinations | {each.key for each in routed}
    destinations = [each for each in enabled_destinations(effective.config) if each.key in served]
    variables, local_atif = hidden | share.variables, _local_atif(effective, destinations, options)
    return Outputs(effective.config, destinations, share.document, routes, variables, share.until_close, local_atif)


def _local_atif(draft: Draft, destinations: list[Destination], options: Options) -> Route | None:
    local = next((each for each in destinations if each.kind == "atif" and not each.has_entry), None)
    if local and (shaping := shape(draft, local, options, {})):
        return routing.route_to(local, {}, shaping)
    return None


def _completed(merged: Draft, surroundings: Surroundings, options: Options) -> tuple[Draft, environment.Variables]:
    """Checks the config, and writes out what it leaves to the machine. Also gives the variables to hide from Relay."""
    draft, environ = merged.copy(), surroundings.environ or {}
    # The environment completes old sections first, so that the rules see the URL that would be used.
    used = environment.apply_to_legacy_sections(draft, environ)
    conversion.check(draft)
    environment.obey_switches(draft, environ)
    _keep_only_what_runs(draft.config)
    paths.settle_paths(draft)
    paths.add_fallbacks(draft.config)
    resolve_credentials(draft, surroundings.environ, surroundings.missing)
    return draft, environment.hidden_variables(draft, environ, used, options)


def _with_routes(
    completed: Draft, files: AmbientFiles, surroundings: Surroundings, options: Options
) -> tuple[Draft, list[Route]]:
    """Applies the limits that hold whoever sends, and gives a route for each destination that could take one.

    Shaping comes first, since it may make up for a missing setting.
    """
    draft, environ = completed.copy(), surroundings.environ or {}
    if not isinstance(options.spool, bool | str | os.PathLike) or options.spool == "":
        draft.findings.append(error("invalid-value", "should be true, false or a folder's path", field="spool"))
    check_shaping(draft, environ, options)
    shapings = {each.key: shape(draft, each, options, environ) for each in _routable(draft)}
    narrow(draft, keep={*CARRIED_BY_ACTIVATE, "insecure_http_hosts"})
    environment.name_services(draft, environ, untouchable=files.forced_paths)
    for step in dialect_of(draft.release).routed_steps:
        step(draft)
    return draft, [
        routing.route_to(each, environ, shapings.get(each.key), options.reliable, options.join_traces)
        for each in _routable(draft)
    ]


def _routable(draft: Draft) -> list[Destination]:
    return [each for each in enabled_destinations(draft.config) if routing.can_route(each)]


def _relays_share(
    effective: Draft,
    routed: list[Destination],
    lost: list[Destination],
    files: AmbientFiles,
    surroundings: Surroundings,
) -> _Share:
    """Writes the destinations that are neither routed nor lost as the release takes them."""
    draft, environ = effective.copy(), surroundings.environ or {}
    storages = [each for each in routed if each.kind == "atif"]
    _take_out(draft.config, {each.key for each in (*routed, *lost)} - {each.key for each in storages})
    _stand_in_for(draft.config, storages)
    _drop_senders_settings(draft, files, surroundings)
    variables = environment.batch_variables(draft, environ) | environment.sampler_variables(environ)
    variables |= environment.loopback_without_proxy(environ) if storages else {}
    natives = enabled_destinations(draft.config)
    # Relay doesn't split a batch, so over gRPC's 4 MB larger spans would take others with them.
    if all(getattr(each.table, "transport", None) != "grpc" for each in natives):
        variables |= environment.span_event_variables(natives, environ)
    document = _passable(conversion.write(draft))
    until_close = environment.lasting_variables(draft, routed, environ)
    _mention_unbounded_streams(draft)
    keys = {each.key for each in enabled_destinations(draft.config)}
    return _Share(document, keys, variables | files.hiding_variables(), until_close)


def _stand_in_for(config: Config, storages: list[Destination]) -> None:
    """Has Relay post to the sender the trajectories that are meant for these storages."""
    urls = {each.key: routing.stand_in_url(each) for each in storages}
    for each in enabled_destinations(config):
        if each.holder and each.key in urls:
            stand_in = HttpStorage.model_construct(endpoint=urls[each.key], timeout_millis=routing.HAND_OVER_MILLIS)
            stand_in._origin = each.table.origin
            each.holder[:] = [stand_in if entry is each.table else entry for entry in each.holder]


def _mention_unbounded_streams(draft: Draft) -> None:
    atof = draft.config.atof
    if draft.is_document and atof and any(isinstance(sink, AtofStream) for sink in atof.sinks):
        message = "while a stream doesn't answer, Relay queues its events without limit"
        draft.note("info", "stream-unbounded", atof, "sinks", message, "the sender's queue is bounded")


def _take_out(config: Config, keys: set[Key]) -> None:
    """Logs and metrics that follow the traces get endpoints of their own first, so that each can go or stay alone."""
    gone = [each for each in enabled_destinations(config) if each.key in keys]
    for kind in SIGNALS:
        followers = [each for each in enabled_destinations(config) if each.kind == kind and each.follows_traces]
        if followers and any(isinstance(each.table, Resource) for each in gone):
            signal = followers[0].sections[-1]
            signal.endpoints = [own_endpoint(each) for each in followers if each.key not in keys]
            signal.enabled = bool(signal.endpoints)
    leave_out_all(config, [each for each in gone if each.has_entry])
    _keep_only_what_runs(config)


def own_endpoint(follower: Destination) -> SignalEndpoint:
    """Writes out the endpoint of logs or metrics that follow a trace endpoint."""
    trace = follower.table
    shared = {name: getattr(trace, name) for name in trace.model_fields_set & SignalEndpoint.model_fields.keys()}
    shared["endpoint"] = follower.url
    endpoint = SignalEndpoint.model_construct(**shared).model_copy(deep=True)
    endpoint._origin = trace.origin
    return endpoint


def _drop_senders_settings(draft: Draft, files: AmbientFiles, surroundings: Surroundings) -> None:
    """Takes out the settings that only the sender knew. Headers come first, since narrowing would drop them."""
    if surroundings.environ is not None:
        paths.make_absolute(draft.config.tables(), untouchable=files.forced_paths)
    if surroundings.is_host:
        paths.append_only(draft.config.tables(), untouchable=files.forced_paths)
    carry_headers(draft, surroundings.environ)
    for table in draft.config.tables():
        if isinstance(table, Endpoint):
            table.unset("capture_content")
    if lacks(draft, draft.config, "insecure_http_hosts"):
        draft.config.unset("insecure_http_hosts")
    if (otlp := draft.config.opentelemetry) and not otlp.file_sinks:
        otlp.unset("file_sinks")
    narrow(draft, keep=BATCH_VARIABLES)


def _keep_only_what_runs(config: Config) -> None:
    """Relay checks disabled sections too, and may stop over one."""
    running = enabled_destinations(config)
    for name in _SECTIONS:
        section = getattr(config, name)
        if section and not any(each.depends_on(section) for each in running):
            setattr(config, name, type(section).model_construct())
    if otlp := config.opentelemetry:
        otlp._dormant = ()


def _passable(document: envelope.Document) -> envelope.Document:
    """Without dynamic plugins, which Relay ignores in code, and without sections that are off."""
    sections = (*_SECTIONS, "openinference")
    settings = envelope.settings(document).items()
    kept = {key: value for key, value in settings if key not in sections or (value or {}).get("enabled")}
    return {key: value for key, value in envelope.with_component(document, config=kept).items() if key != "plugins"}
