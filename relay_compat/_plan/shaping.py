"""Which destinations need their spans made, rewritten or filtered, and what can't be done for them."""

from collections.abc import Mapping
from dataclasses import dataclass

from relay_compat._document import envelope
from relay_compat._document.destinations import SIGNALS, Destination, enabled_destinations
from relay_compat._document.models import AttributeMapping, Endpoint, Spans
from relay_compat._errors import DetectionError
from relay_compat._findings import error, warning
from relay_compat._plan.content import warn_of_content_change
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.differences import Difference, differences
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Options
from relay_compat._releases import resolve

IMITATED = resolve("0.11.2")  # the one release whose spans `spans_as` can give
_MADE_AS = resolve("0.7.3")  # whose gen_ai is made from events, where no other is asked for
_PROMOTIONS = ("promote_metadata_prefixes", "promote_resource_metadata_prefixes")
_GEN_AI_VARIABLE, _HIDING_PREFIX = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OPENINFERENCE_HIDE_"


@dataclass(eq=False, repr=False)
class Shaping:
    from_events: bool  # gen_ai that Relay has no part in
    followed: tuple[Difference, ...]  # all that the spans are to have
    lacked: tuple[Difference, ...]  # those of them that the installed release doesn't give this projection
    hides_content: bool
    mappings: tuple[AttributeMapping, ...]  # taken from Relay, which would copy before we have edited
    price_sources: list[envelope.Document]  # those of the `pricing` component


def check_shaping(draft: Draft, environ: Mapping[str, str], options: Options) -> None:
    """What concerns no single destination."""
    if options.spans_as is not None:
        _check_spans_as(draft, options)
    traces = [each for each in enabled_destinations(draft.config) if _gets_spans(each)]
    hiding = [each for each in traces if hides_content(each.table)]
    others = [each for each in traces if not hides_content(each.table)]
    for destination in hiding:
        _check_other_ways_in(draft, destination, others, options)
    if others or options.env_exporters:
        for name in sorted(name for name, value in environ.items() if _asks_to_hide(name, value)):
            hint = "set `capture_content = false` on each endpoint that should get no prompts, replies or payloads"
            draft.findings.append(warning("content-variable-ignored", f"Relay ignores {name}", hint=hint))


def shape(draft: Draft, destination: Destination, options: Options) -> Shaping | None:
    """None where Relay's own spans will do. Takes from the table what Relay must not see."""
    kind, table = destination.kind, destination.table
    if destination.follows_traces and hides_content(table):
        message = f"would also send {kind} to {destination.target}, and they can't be kept free of content"
        draft.note("error", "content-not-filtered", table, "capture_content", message, f"list the {kind} endpoints")
    if not _gets_spans(destination):
        return None
    followed = differences() if _can_imitate(options.spans_as) else ()
    if hides_content(table):
        _drop_promotions(draft, table)
        followed = followed or tuple(row for row in differences() if row.gives_error_types)
    elif isinstance(table, Endpoint):
        table.unset("capture_content")
    price_sources = _price_sources(draft)
    lacked = tuple(row for row in followed if kind in row.outputs and not draft.release.since(row.since))
    lacked = tuple(row for row in lacked if price_sources or not row.needs_pricing)
    is_missing = kind not in dialect_of(draft.release).projections
    if lacked and not hides_content(table):
        _warn_of_added_content(draft, destination, lacked)
    elif not hides_content(table):
        warn_of_content_change(draft, destination, _MADE_AS if is_missing else draft.release)
    if not (lacked or is_missing or hides_content(table)):
        return None
    mappings = () if kind == "gen_ai" else tuple(table.attribute_mappings)  # which ignores them
    table.unset("attribute_mappings")
    from_events = is_missing or (kind == "gen_ai" and any(row.needs_events for row in lacked))
    return Shaping(from_events, followed, lacked, hides_content(table), mappings, price_sources)


def hides_content(table: object) -> bool:
    return isinstance(table, Endpoint) and not table.capture_content


def _price_sources(draft: Draft) -> list[envelope.Document]:
    pricing = envelope.find_component(draft.config._document, envelope.PRICING)
    if not (pricing and envelope.is_on(pricing)):
        return []
    from relay_compat._plan.components import with_absolute_catalogs

    sources: list[envelope.Document] = with_absolute_catalogs(pricing).get("config", {}).get("sources", [])
    return sources


def _gets_spans(destination: Destination) -> bool:
    return destination.kind not in SIGNALS and isinstance(destination.table, Spans)


def _check_other_ways_in(draft: Draft, hiding: Destination, others: list[Destination], options: Options) -> None:
    for other in others:
        if other.identity[1:] == hiding.identity[1:]:  # whatever their projections
            message = f"{other.table.origin.field} sends content to {hiding.target} all the same"
            draft.note("error", "content-not-filtered", hiding.table, "capture_content", message, "keep one of the two")
    if options.env_exporters:
        message = "doesn't hold for exporters from the environment, wherever they send"
        draft.note("warning", "content-not-filtered", hiding.table, "capture_content", message)


def _can_imitate(spans_as: str | None) -> bool:
    try:
        return spans_as is not None and resolve(spans_as).version == IMITATED.version
    except DetectionError:
        return False


def _check_spans_as(draft: Draft, options: Options) -> None:
    line = IMITATED.line.name
    if not _can_imitate(options.spans_as):
        message = f"spans can't be made as {options.spans_as!r:.40} makes them"
        hint = f'the line that can be imitated is "{line}", as its release {IMITATED}'
        draft.findings.append(error("unsupported-spans-as", message, field="spans_as", hint=hint))
    elif options.env_exporters and not draft.release.since(IMITATED.version):
        message = f"exporters from the environment send Relay {draft.release}'s own spans, not {line}'s"
        draft.findings.append(warning("unsupported-spans-as", message, field="spans_as"))


def _asks_to_hide(name: str, value: str) -> bool:
    said = value.strip().lower()
    if name == _GEN_AI_VARIABLE:
        return said in ("false", "0", "no", "off", "no_content")
    return name.startswith(_HIDING_PREFIX) and said in ("true", "1", "yes", "on")


def _drop_promotions(draft: Draft, table: Spans) -> None:
    for name in _PROMOTIONS:
        if getattr(table, name):
            draft.note("warning", "setting-dropped", table, name, "is left out: without content, no metadata is sent")
            table.unset(name)


def _warn_of_added_content(draft: Draft, destination: Destination, lacked: tuple[Difference, ...]) -> None:
    if added := [row.adds_content[destination.kind] for row in lacked if destination.kind in row.adds_content]:
        message = f"as Relay {IMITATED.line.name}'s, its spans carry what {draft.release}'s may not: {'; '.join(added)}"
        hint = "`capture_content = false` on an endpoint keeps all content from it"
        draft.note("warning", "content-added", destination.table, "type", message, hint)
