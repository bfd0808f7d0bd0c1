"""Which destinations need their data made, mended or filtered, and what can't be done for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relay_compat._document import envelope
from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._document.models import AttributeMapping, Spans
from relay_compat._errors import DetectionError
from relay_compat._findings import error
from relay_compat._plan.content import (
    Content,
    declines_all,
    gets_spans,
    in_relays_own_spans,
    unclear_variables,
    withheld,
    written_for,
)
from relay_compat._plan.dialect import dialect_of, lacks
from relay_compat._plan.differences import Difference, differences
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import Options
from relay_compat._releases import Release, resolve

IMITATED = resolve("0.11.2")  # the one release whose spans and trajectories we can give
INSTALLED = "installed"  # the `spans_as` that asks for Relay's own
_PROMOTIONS = ("promote_metadata_prefixes", "promote_resource_metadata_prefixes")


class Promotions(NamedTuple):
    """The prefixes of the metadata that we promote, in the order of `_PROMOTIONS`."""

    to_span: tuple[str, ...] = ()
    to_resource: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class Shaping:
    """What is done to one destination's spans, trajectories or logs."""

    is_essential: bool  # Relay's own account won't do, even where the sender can't serve the destination
    followed: tuple[Difference, ...] = ()  # all that the data is to have
    lacked: tuple[Difference, ...] = ()  # those of them that the installed release doesn't give this output
    price_sources: Sequence[envelope.Document] = ()  # those of the `pricing` component
    from_events: bool = False  # gen_ai that Relay has no part in
    hidden: Content = Content.NONE
    mappings: tuple[AttributeMapping, ...] = ()  # taken from Relay, which would copy before we have edited
    old_names: tuple[AttributeMapping, ...] = ()  # for the dashboards of the line that the document is for
    promotions: Promotions = Promotions()  # noqa: RUF009 - it is a tuple


def check_shaping(draft: Draft, environ: Mapping[str, str], options: Options) -> None:
    """What concerns no single destination."""
    if options.spans_as not in (None, INSTALLED):
        _check_spans_as(draft, options)
    traces = [each for each in enabled_destinations(draft.config) if gets_spans(each)]
    hiding = [each for each in traces if declines_all(each.table)]
    others = [each for each in traces if not declines_all(each.table)]
    for destination in hiding:
        _check_other_ways_in(draft, destination, others)
    if others:
        draft.findings += unclear_variables(environ)


def shape(draft: Draft, destination: Destination, options: Options, environ: Mapping[str, str]) -> Shaping | None:
    """Says what to do to a destination's data, if anything. Takes from the table what Relay must not see."""
    kind, table = destination.kind, destination.table
    if destination.follows_traces and declines_all(table):
        message = f"would also send {kind} to {destination.target}, and they can't be kept free of content"
        draft.note("error", "content-not-filtered", table, "capture_content", message, f"list the {kind} endpoints")
    hidden = withheld(destination, draft.release, options, environ)
    if gets_spans(destination):
        return _shape_spans(draft, destination, options, hidden)
    if kind == "atif" and options.spans_as != INSTALLED and (lacked := _lacked(draft, "ATIF", differences())):
        return Shaping(False, differences(), lacked, _price_sources(draft))
    return Shaping(True, hidden=hidden) if hidden else None


def _shape_spans(draft: Draft, destination: Destination, options: Options, hidden: Content) -> Shaping | None:
    kind, table, is_asked_for = destination.kind, destination.table, _can_imitate(options.spans_as)
    followed = () if options.spans_as == INSTALLED else differences()
    old_names = _old_names(kind, followed, written_for(destination, options))
    hidden_from_relays = in_relays_own_spans(hidden, draft.release, kind)
    if declines_all(table):
        _drop_promotions(draft, table)
        followed = followed or tuple(row for row in differences() if row.gives_error_types)
    elif not followed:
        hidden = hidden_from_relays
    lacked, is_missing = _lacked(draft, kind, followed), kind not in dialect_of(draft.release).projections
    if is_asked_for and not declines_all(table):
        _warn_of_added_content(draft, destination, lacked)
    from_events = is_missing or (kind == "gen_ai" and any(row.needs_events for row in lacked))
    promotions = _take_promotions(draft, table, from_events)
    is_essential = bool(is_missing or hidden_from_relays or any(promotions) or (lacked and is_asked_for))
    if not (is_essential or lacked or old_names):
        return None
    mappings = () if kind == "gen_ai" else tuple(table.attribute_mappings)  # which ignores them
    table.unset("attribute_mappings")
    prices = _price_sources(draft)
    return Shaping(is_essential, followed, lacked, prices, from_events, hidden, mappings, old_names, promotions)


def _lacked(draft: Draft, output: str, followed: tuple[Difference, ...]) -> tuple[Difference, ...]:
    """Picks the changes that the installed release lacks in one output."""
    rows = [row for row in followed if output in row.outputs and not draft.release.since(row.since)]
    return tuple(row for row in rows if not row.needs_pricing or _price_sources(draft))


def _old_names(projection: str, followed: tuple[Difference, ...], own: Release) -> tuple[AttributeMapping, ...]:
    """Gives an alias for each attribute that was renamed after the release that a destination was set up for."""
    rows = [row for row in followed if projection in row.outputs and not own.since(row.since)]
    return tuple(AttributeMapping(key=new, alias=old) for row in rows for new, old in row.renames.items())


def _take_promotions(draft: Draft, table: Spans, from_events: bool) -> Promotions:
    """Takes over the promotions that Relay lacks, or can't apply to spans that it doesn't make."""
    taken: list[tuple[str, ...]] = []
    for name in _PROMOTIONS:
        if from_events or lacks(draft, table, name):
            taken.append(tuple(getattr(table, name)))
            table.unset(name)
        else:
            taken.append(())
    return Promotions(*taken)


def _price_sources(draft: Draft) -> list[envelope.Document]:
    pricing = envelope.find_component(draft.config._document, envelope.PRICING)
    if not (pricing and envelope.is_on(pricing)):
        return []
    from relay_compat._plan.components import with_absolute_catalogs

    sources: list[envelope.Document] = with_absolute_catalogs(pricing).get("config", {}).get("sources", [])
    return sources


def _check_other_ways_in(draft: Draft, hiding: Destination, others: list[Destination]) -> None:
    for other in others:
        if other.identity[1:] == hiding.identity[1:]:  # whatever their projections
            message = f"{other.table.origin.field} sends content to {hiding.target} all the same"
            draft.note("error", "content-not-filtered", hiding.table, "capture_content", message, "keep one of the two")


def _can_imitate(spans_as: str | None) -> bool:
    try:
        return spans_as is not None and resolve(spans_as).version == IMITATED.version
    except DetectionError:
        return False


def _check_spans_as(draft: Draft, options: Options) -> None:
    line = IMITATED.line.name
    if not _can_imitate(options.spans_as):
        message = f"spans can't be made as {options.spans_as!r:.40} makes them"
        hint = f'the line that can be imitated is "{line}", as its release {IMITATED}; "{INSTALLED}" is Relay\'s own'
        draft.findings.append(error("unsupported-spans-as", message, field="spans_as", hint=hint))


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
