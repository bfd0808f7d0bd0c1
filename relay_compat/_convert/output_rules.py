"""Whether a whole config exports what it seems to. These don't apply to one layer of several."""

from relay_compat._convert.draft import Draft
from relay_compat._document import envelope, urls
from relay_compat._document.destinations import SIGNALS, Destination, destinations, enabled_destinations
from relay_compat._document.hub import SignalEndpoint, SpanFile
from relay_compat._text import nearest


def check_outputs(draft: Draft) -> None:
    _empty_sections(draft)
    _signals(draft)
    _repeated(draft)
    _silence(draft)


def _empty_sections(draft: Draft) -> None:
    atof, otlp = draft.config.atof, draft.config.opentelemetry
    if atof and atof.enabled and not atof.sinks:
        hint = 'add a sink such as {type = "file"}; the file is implied only by version = 1'
        draft.note("error", "section-without-destination", atof, "sinks", "ATOF is enabled, but has no sink", hint)
    if otlp and otlp.enabled:
        signals = (signal for signal in (otlp.logs, otlp.metrics) if signal and signal.enabled)
        if not (otlp.endpoints or otlp.file_sinks or any(signals)):
            hint = "add an endpoint; a default one is implied only by version = 2"
            draft.note("error", "section-without-destination", otlp, "endpoints", "is enabled, but empty", hint)


def _signals(draft: Draft) -> None:
    otlp, every = draft.config.opentelemetry, destinations(draft.config)
    for kind in SIGNALS:
        if not (otlp and (signal := getattr(otlp, kind)) and signal.enabled):
            continue
        own = [destination for destination in every if destination.kind == kind]
        hint = "list its endpoints, or send traces to a bare origin or a /v1/traces URL"
        if not own and (signal.endpoints is not None or not otlp.endpoints):
            draft.note("error", "section-without-destination", signal, "endpoints", "has nowhere to go", hint)
        elif signal.endpoints is None and len(own) < len(otlp.endpoints):
            message = f"trace endpoints with a custom path get no {kind}"
            draft.note("warning", "section-without-destination", signal, "endpoints", message, hint)
    for destination in every:
        parts = isinstance(destination.table, SignalEndpoint) and urls.split(destination.table.endpoint)
        others = tuple(f"/v1/{signal}" for signal in ("traces", *SIGNALS) if signal != destination.kind)
        if parts and destination.table.transport != "grpc" and parts.path.rstrip("/").endswith(others):
            message = f"has another signal's path; {destination.kind} go to /v1/{destination.kind}"
            draft.note("error", "invalid-url", destination.table, "endpoint", message)


def _repeated(draft: Draft) -> None:
    first: dict[tuple[str, ...], Destination] = {}
    for destination in destinations(draft.config):
        is_span_file = isinstance(destination.table, SpanFile)
        # Span files of two projections can't share a path either; a default name ends in the format's suffix.
        suffix = "" if not is_span_file or destination.table.filename else destination.table.format
        key = (*destination.identity[is_span_file:], suffix)
        if destination.kind in SIGNALS:
            key = (destination.kind, destination.table.transport, urls.collision_key(str(destination.url)))
        other = first.setdefault(key, destination)
        if other is destination or (destination.kind in SIGNALS and not destination.sections[-1].enabled):
            continue
        message = f"sends {destination.kind} to {destination.target}, as {other.table.origin.field} does"
        if is_span_file or destination.kind in SIGNALS:
            draft.note("error", "duplicate-destination", destination.table, "", message)
        elif destination.is_enabled:
            draft.note("warning", "duplicate-destination", destination.table, "", message)


def _silence(draft: Draft) -> None:
    config = draft.config
    forgotten = {id(part): part for each in destinations(config) for part in each.sections if not part.enabled}
    for section in forgotten.values():
        if "enabled" not in section.model_fields_set:
            message = "has settings but no `enabled = true`, so it is off"
            draft.note("warning", "section-not-enabled", section, "", message)
    if enabled_destinations(config) or any(finding.code == "section-without-destination" for finding in draft.findings):
        return
    kinds = [part["kind"] for part in config._document.get("components", ())]
    if envelope.KIND in kinds:
        cause = "no section is enabled" if envelope.is_enabled(config._document) else "the component is disabled"
    else:
        near = nearest(envelope.KIND, kinds)
        cause = f"there is no observability component{f'; is {near!r} a typo?' if near else ''}"
    draft.note("warning", "exports-nothing", config, "", f"is valid, but exports nothing: {cause}")
