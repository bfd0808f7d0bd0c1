"""What is done to a destination's spans on their way: they may be made, rewritten, filtered and given aliases."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from relay_compat import _registry
from relay_compat._plan.content import ALL_CONTENT
from relay_compat._spans.edits import edits_of

if TYPE_CHECKING:  # a processor's own modules are imported by themselves too
    from relay_compat._plan.routing import Route
    from relay_compat._plan.shaping import Shaping
    from relay_compat._sender.events import Sink

Processor = Callable[[Any], None]  # edits a parsed OTLP request in place


class MarkProjection(Protocol):
    """Makes a span of each mark, on a release whose manual subscribers can't."""

    def take(self, event: Any) -> None: ...

    def remove_native(self, request: Any) -> None: ...


@dataclass(eq=False, repr=False)
class Processing:
    event_takers: list[Callable[[Any], None]] = field(default_factory=list)
    llm_event_takers: list[Callable[[Any], None]] = field(default_factory=list)  # these pass over any other event
    for_native: list[Processor] = field(default_factory=list)  # first, and only for the spans that Relay made
    for_all: list[Processor] = field(default_factory=list)

    def take(self, event: Any) -> None:
        for take in self.event_takers:
            take(event)
        for take in self.llm_event_takers:
            take(event)


def processing_for(route: "Route", sink: "Sink") -> Processing:
    """Puts a route's stages together, and imports only those that it needs."""
    processing, shaping = Processing(), route.shaping
    if route.signal == "logs" and shaping:
        from relay_compat._spans.hiding import hide_in_logs

        return Processing(for_all=[partial(hide_in_logs, shaping.hidden)])
    table, adapter = route.destination.table, _registry.installed_adapter()
    if shaping and shaping.from_events:
        from relay_compat._spans.gen_ai import GenAi

        processing.event_takers.append(GenAi(sink, edits_of(shaping.followed), adapter.remote_roots()).take)
    elif table.mark_projection == "tool" and (marks := adapter.mark_projection(table, sink)):
        processing.event_takers.append(marks.take)
        processing.for_native.append(marks.remove_native)
    if shaping is None:
        return processing
    if shaping.lacked:
        _add_rewriter(processing, route.destination.kind, shaping)
    if shaping.hidden == ALL_CONTENT:
        from relay_compat._spans.content import filter_request

        processing.for_all.append(filter_request)
    elif shaping.hidden:
        from relay_compat._spans.hiding import hide_in_spans

        processing.for_all.append(partial(hide_in_spans, shaping.hidden))
    if aliases := (*shaping.old_names, *shaping.mappings):
        from relay_compat._spans.rewriting import add_aliases

        processing.for_all.append(partial(add_aliases, aliases))
    if any(shaping.promotions):
        from relay_compat._spans.promotion import Promoter

        promoter = Promoter(shaping.promotions)
        processing.event_takers.append(promoter.take)
        processing.for_all.append(promoter)
    return processing


def _add_rewriter(processing: Processing, projection: str, shaping: "Shaping") -> None:
    from relay_compat._spans.decoding import Decoder
    from relay_compat._spans.pricing import Prices
    from relay_compat._spans.rewriting import Rewriter

    edits = [edit for edit in edits_of(shaping.lacked) if not (shaping.from_events and edit.works_on_events)]
    rewriter = Rewriter(projection, edits, Decoder(edits_of(shaping.followed)), Prices(shaping.price_sources))
    processing.for_all.append(rewriter)
    if any(row.needs_events for row in shaping.lacked) and not shaping.from_events:
        processing.llm_event_takers.append(rewriter.note_event)
