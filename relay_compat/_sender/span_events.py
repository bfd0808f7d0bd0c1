"""Deals with spans that have very many events: the marks of a long session, or the chunks of a long stream.

Relay keeps 128 unless it is told otherwise. We have it keep far more, so a span may grow too large for a collector.
"""

from collections.abc import Mapping
from typing import Any

from relay_compat._plan.environment import MOST_SPAN_EVENTS, limits_span_events
from relay_compat._sender.wire import Item
from relay_compat._threads import importing

_RELAYS_LIMIT = 128
_WORTH = {"llm.chunk": 0, "exception": 2}  # any other mark is between these


def limit_of(table: object, environ: Mapping[str, str]) -> int | None:
    """Gives the least number of events past which a destination may lose some. None if the user has set a limit.

    Relay makes the exporter for a promoted resource later on, when it sees the program's own environment again.
    """
    if limits_span_events(environ):
        return None
    return _RELAYS_LIMIT if getattr(table, "promote_resource_metadata_prefixes", None) else MOST_SPAN_EVENTS


def past_the_limit(spans: list[Item], limit: int) -> int:
    """Counts the events that Relay has left out. Only a span with more bytes than that can have as many events."""
    return sum(_parsed(span).dropped_events_count for span in spans if len(span.data) > limit)


def halved(item: Item) -> tuple[Item, int]:
    """Gives the span with half its events, but no fewer than Relay alone keeps, and the number that went."""
    span = _parsed(item)
    by_worth = sorted(range(len(span.events)), key=lambda index: -_WORTH.get(span.events[index].name, 1))
    kept = [span.events[index] for index in sorted(by_worth[: max(len(by_worth) // 2, _RELAYS_LIMIT)])]
    span.ClearField("events")
    span.events.extend(kept)
    span.dropped_events_count += (gone := len(by_worth) - len(kept))
    return item._replace(data=span.SerializeToString()), gone


def _parsed(span: Item) -> Any:
    with importing:
        from opentelemetry.proto.trace.v1.trace_pb2 import Span

    return Span.FromString(span.data)
