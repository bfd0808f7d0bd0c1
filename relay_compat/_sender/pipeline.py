"""One destination's way through the sender. It takes Relay's requests, or Relay's events, or both."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from relay_compat import _diversion
from relay_compat._document.destinations import Destination
from relay_compat._plan.paths import make_absolute
from relay_compat._plan.routing import Route
from relay_compat._sender import wire
from relay_compat._sender.queue import limits_of
from relay_compat._sender.sampling import sampled
from relay_compat._sender.stats import Ledger
from relay_compat._sender.transports import open_transport
from relay_compat._sender.worker import Courier
from relay_compat._spans.processing import Processing, Processor, processing_for

# Notices scopes that never ended, in any thread or task, by the spans that name them as their parent.
#
# Following Relay's events would also show those without a finished child, but costs a tenth of an agent's turn.


_MOST_REMEMBERED = 16_384
_HAS_REMOTE_PARENT = 0x200  # among a span's flags


class Parents:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # Relay's spans and those made from events come on different threads
        self.awaited: set[bytes] = set()
        self._ended: OrderedDict[bytes, None] = OrderedDict()  # a child may outlive its parent

    def note(self, spans: list[wire.Item]) -> None:
        with self._lock:
            for span in map(wire.span_head, spans):
                self._note_end(span.span_id)
                if span.parent_span_id and not span.flags & _HAS_REMOTE_PARENT:
                    self._note_child(span.parent_span_id)

    def _note_end(self, span_id: bytes) -> None:
        self.awaited.discard(span_id)
        self._ended[span_id] = None
        if len(self._ended) > _MOST_REMEMBERED:
            self._ended.popitem(last=False)

    def _note_child(self, parent_id: bytes) -> None:
        if parent_id in self._ended:
            self._ended.move_to_end(parent_id)
        elif len(self.awaited) < _MOST_REMEMBERED:
            self.awaited.add(parent_id)


if TYPE_CHECKING:
    from relay_compat._sender.events import Backlog

_LUMP = 256
# An answer that comes after we gave up means a batch sent twice, so a reliable route waits as long as OTLP's default.
_RELIABLE_TIMEOUT_SECONDS = 10


class Pipeline:
    take_event: Callable[[Any], None] | None = None  # set if it wants Relay's events
    _backlog: "Backlog | None" = None

    def __init__(self, route: Route, is_cut_off: Callable[[], bool]) -> None:
        """`is_cut_off` says that the document's sanitizers are gone, so that nothing more may be taken."""
        self._is_cut_off = is_cut_off
        self.route, self.ledger, self.parents = route, Ledger(route), Parents()
        self._processing = Processing()
        table, limits = route.destination.table, limits_of(route)
        if route.signal == "events":
            self.take_event = lambda event: self._queue([wire.encode(event, table)], may_wait=False)
        elif route.signal == "traces" and (route.shaping or table.mark_projection == "tool"):
            self._load_processors(min(_LUMP, limits.batch_size))
        transport = open_transport(_as_opened(route.destination), compress=route.is_compressed)
        if route.is_reliable and "timeout_millis" not in table.model_fields_set:
            transport.timeout = _RELIABLE_TIMEOUT_SECONDS
        pack = wire.pack_events if route.signal == "events" else wire.pack
        self.courier = Courier(limits, self.ledger, transport, pack, self.catch_up)

    def take_request(self, body: bytes) -> int:
        """Gives the number of items that it held."""
        try:
            items = wire.unpack(body)
        except Exception as problem:
            self.ledger.drop(f"and more, in a batch of Relay's that could not be read: {type(problem).__name__}")
            return 0
        self.catch_up()  # a processor may need what the projection has noted
        self._pass_on(items, [*self._processing.for_native, *self._processing.for_all], may_wait=True)
        return len(items)

    def _load_processors(self, lump: int) -> None:
        from relay_compat._sender.events import Backlog, Sink

        sink = Sink(self.route.destination.table, self.ledger.drop)
        processing = self._processing = processing_for(self.route, sink)
        if processing.event_takers:
            self._backlog = Backlog(processing.take, sink, lambda made: self._pass_on(made, processing.for_all), lump)
            self.take_event = self._backlog.take

    def catch_up(self) -> None:
        if self._backlog:
            self._backlog.catch_up()

    def _pass_on(self, items: list[wire.Item], processors: Sequence[Processor], may_wait: bool = False) -> None:
        """Fails closed: what a processor can't handle is not sent."""
        try:
            if self.route.signal == "traces":
                items = sampled(items, self.route.sampling)
                self.parents.note(items)
            if processors and items:
                request = _parsed(wire.pack(items))
                for process in processors:
                    process(request)
                items = wire.unpack(request.SerializeToString())
        except Exception as problem:  # its text may quote a span
            self.ledger.drop(f"they could not be processed: {type(problem).__name__}", len(items))
        else:
            self._queue(items, may_wait)

    def _queue(self, items: list[wire.Item], may_wait: bool) -> None:
        if self._is_cut_off():
            return
        for cause, number in self.courier.outbox.put(items, may_wait=may_wait).items():
            self.ledger.drop(cause, number)


def _as_opened(destination: Destination) -> Destination:
    table = destination.table.model_copy(deep=True)
    make_absolute(table.tables())
    _diversion.divert(destination.kind, table)
    return destination._replace(table=table)


def _parsed(request: bytes) -> Any:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    return ExportTraceServiceRequest.FromString(request)
