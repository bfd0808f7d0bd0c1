"""One destination's way through the sender: from Relay's requests or events, through the processors, to delivery."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any, NamedTuple

from relay_compat._plan.routing import Route
from relay_compat._sender import links, span_events, trajectories, wire
from relay_compat._sender.delivery import Delivery
from relay_compat._sender.queue import Rescue, Spool
from relay_compat._sender.receiver import PIECE_BYTES
from relay_compat._sender.sampling import sampled
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.wire import Item
from relay_compat._threads import RLock, importing

if TYPE_CHECKING:
    from relay_compat._sender.events import Sink
    from relay_compat._spans.processing import Processing, Processor


class _Stages(NamedTuple):
    processing: "Processing"
    sink: "Sink"


class Pipeline:
    """`is_cut_off` says that the document's sanitizers are gone, so that nothing more may be taken."""

    def __init__(
        self,
        route: Route,
        stats: DeliveryStats,
        spool: Spool | None,
        is_cut_off: Callable[[], bool],
        rescue: Rescue = lambda items: None,
    ) -> None:
        self.route, self.stats, self._is_cut_off = route, stats, is_cut_off
        self.taken = 0  # items that Relay has handed over
        self.events: deque[Any] = deque()  # Relay's, until `catch_up` reads them
        self.latest_event: Any = None
        self._events_read = 0
        self._projecting = RLock()
        self._event_limit = span_events.limit_of(route.destination.table, os.environ)
        self._loaded: _Stages | None = None
        self._mending = trajectories.Mending(route, stats.note_unprocessed)
        shaping = route.shaping if route.signal == "traces" else None
        # Other processors are imported for the first batch; these may have to see the program's calls from the start.
        is_eager = _has_marks_as_spans(route) or (shaping and (shaping.from_events or any(shaping.promotions)))
        self.wants_every_event = bool(is_eager and self._stages.processing.event_takers)
        self.wants_llm_events = bool(shaping and any(row.needs_events for row in shaping.lacked))
        self.delivery = Delivery(route, stats, spool, self.catch_up, rescue)

    def take_request(self, headers: Mapping[str, str], body: BufferedIOBase) -> None:
        """Takes what one of Relay's exporters has posted, a piece at a time."""
        try:
            for items in _in_pieces(self._read(headers, body)):
                self.taken += len(items)
                self.catch_up()  # a processor may need what the projection has noted
                self._pass_on(items, is_relays=True)
        except ValueError:
            self.stats.drop("and more, in a batch of Relay's that could not be read")

    @property
    def events_taken(self) -> int:
        return self._events_read + len(self.events)

    def catch_up(self) -> None:
        """Makes spans of the events that have been taken, or notes what mending Relay's spans will need."""
        with self._projecting:
            for _ in range(len(self.events)):
                self._events_read += 1
                event = self.latest_event = self.events.popleft()
                try:
                    self._stages.processing.take(event)
                except Exception as problem:  # its text may quote the event
                    count = self.stats.drop if self.wants_every_event else self.stats.note_unprocessed
                    count(f"an event could not be projected ({type(problem).__name__})", 1)
            if self.wants_every_event and (spans := self._stages.sink.take_all()):
                self._pass_on(spans, is_relays=False)

    def _read(self, headers: Mapping[str, str], body: BufferedIOBase) -> Iterable[Item]:
        if self.route.signal == "events":
            return (Item(line.rstrip(b"\n")) for line in body)
        if self.route.signal == "trajectories":
            return [trajectories.as_item(self._mending.mend(body.read()), headers, self.route.destination)]
        return wire.read_items(body)

    @property
    def _stages(self) -> _Stages:
        if not self._loaded:
            with importing:
                self._loaded = self._loaded or self._load()
        return self._loaded

    def _load(self) -> _Stages:
        from relay_compat._sender.events import Sink
        from relay_compat._spans.processing import processing_for

        sink = Sink(self.route.destination.table, self.stats.drop)
        return _Stages(processing_for(self.route, sink), sink)

    def _processors(self, is_relays: bool) -> list["Processor"]:
        if self.route.signal == "trajectories" or not (self.route.shaping or _has_marks_as_spans(self.route)):
            return []
        processing = self._stages.processing
        return [*(processing.for_native if is_relays else ()), *processing.for_all]

    def _count_lost_events(self, spans: list[Item]) -> None:
        if limit := self._event_limit:
            cause = f"a span keeps {limit:,}, unless OTEL_SPAN_EVENT_COUNT_LIMIT says otherwise"
            self.stats.drop_span_events(cause, span_events.past_the_limit(spans, limit))

    def _pass_on(self, items: list[Item], *, is_relays: bool) -> None:
        """Processes items and queues them. If that fails they aren't sent, unless they will do as Relay made them."""
        try:
            if self.route.signal == "traces":
                kept, undecided = links.move_spans(items)
                items = kept + sampled(undecided, self.route.sampling)
                self._count_lost_events(items)
            elif self.route.signal == "logs":
                items = links.move_logs(items)
            if items and (processors := self._processors(is_relays)):
                request = _parsed(self.route.signal, wire.pack(items))
                for process in processors:
                    process(request)
                is_traces = self.route.signal == "traces"
                items = [*_spans_of(request)] if is_traces else wire.unpack(request.SerializeToString())
        except Exception as problem:  # its text may quote a span
            cause = f"they could not be processed: {type(problem).__name__}"
            if not is_relays or (self.route.shaping and self.route.shaping.is_essential):
                self.stats.drop(cause, len(items))
                return
            self.stats.note_unprocessed(cause, len(items))
        if items and not self._is_cut_off():
            self.delivery.add(items, may_wait=is_relays)


def _has_marks_as_spans(route: Route) -> bool:
    return route.signal == "traces" and route.destination.table.mark_projection == "tool"


def _in_pieces(items: Iterable[Item]) -> Iterator[list[Item]]:
    piece, size = [], 0
    for item in items:
        piece.append(item)
        size += len(item.data)
        if size >= PIECE_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def _spans_of(request: Any) -> Iterator[Item]:
    for sender in request.resource_spans:
        resource = sender.resource.SerializeToString(), sender.schema_url.encode()
        for scope in sender.scope_spans:
            origin = wire.Origin(*resource, scope.scope.SerializeToString(), scope.schema_url.encode())
            yield from (Item(span.SerializeToString(), origin) for span in scope.spans)


def _parsed(signal: str, request: bytes) -> Any:
    with importing:
        from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    return (LogsData if signal == "logs" else TracesData).FromString(request)
