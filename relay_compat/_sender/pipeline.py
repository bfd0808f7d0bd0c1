"""One destination's way through the sender. It takes Relay's requests, or Relay's events, or both."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from relay_compat import _diversion
from relay_compat._document.destinations import Destination
from relay_compat._prepare.paths import make_absolute
from relay_compat._prepare.routing import Route
from relay_compat._sender import atof, wire
from relay_compat._sender.courier import Courier
from relay_compat._sender.ledger import Ledger
from relay_compat._sender.limits import limits_of
from relay_compat._sender.sampling import sampled
from relay_compat._sender.transports import open_transport

if TYPE_CHECKING:
    from relay_compat._sender.events import Backlog

Processor = Callable[[Any], None]
_LUMP = 256
# An answer that comes after we gave up means a batch sent twice, so a reliable route waits as long as OTLP's default.
_RELIABLE_TIMEOUT_SECONDS = 10
_REQUESTS = {"traces": "Trace", "logs": "Logs", "metrics": "Metrics"}


class Pipeline:
    take_event: Callable[[Any], None] | None = None  # set if it wants Relay's events
    _backlog: "Backlog | None" = None
    _processors: Sequence[Processor] = ()
    _native_processors: Sequence[Processor] = ()  # first, and only for what Relay made

    def __init__(self, route: Route) -> None:
        self.route, self.ledger = route, Ledger(route)
        table, limits = route.destination.table, limits_of(route)
        if route.signal == "events":
            self.take_event = lambda event: self._queue([atof.encode(event, table)], may_wait=False)
        elif route.shaping or getattr(table, "mark_projection", None) == "tool":
            self._load_processors(min(_LUMP, limits.batch_size))
        transport = open_transport(_as_opened(route.destination), compress=route.is_compressed)
        if route.is_reliable and "timeout_millis" not in table.model_fields_set:
            transport.timeout = _RELIABLE_TIMEOUT_SECONDS
        pack = atof.pack if route.signal == "events" else wire.pack
        self.courier = Courier(limits, self.ledger, transport, pack, self.catch_up)

    def take_request(self, body: bytes) -> int:
        """Gives the number of items that it held."""
        try:
            items = wire.unpack(body)
        except Exception as problem:
            self.ledger.drop(f"and more, in a batch of Relay's that could not be read: {type(problem).__name__}")
            return 0
        self.catch_up()  # a processor may need what the projection has noted
        self._pass_on(items, [*self._native_processors, *self._processors], may_wait=True)
        return len(items)

    def _load_processors(self, lump: int) -> None:
        from relay_compat._sender import processors
        from relay_compat._sender.events import Backlog, Sink

        self._processors = processors.processors_for(self.route)
        sink = Sink(self.route.destination.table, self.ledger.drop)
        if projection := processors.projection_for(self.route, sink):
            self._native_processors = projection.processors
            self._backlog = Backlog(projection.take, sink, lambda spans: self._pass_on(spans, self._processors), lump)
            self.take_event = self._backlog.take

    def catch_up(self) -> None:
        if self._backlog:
            self._backlog.catch_up()

    def _pass_on(self, items: list[wire.Item], processors: Sequence[Processor], may_wait: bool = False) -> None:
        """Fails closed: what a processor can't handle is not sent."""
        try:
            if self.route.signal == "traces":
                items = sampled(items, self.route.sampling)
            if processors and items:
                request = _request_class(self.route.signal).FromString(wire.pack(items))
                for process in processors:
                    process(request)
                items = wire.unpack(request.SerializeToString())
        except Exception as problem:  # its text may quote a span
            self.ledger.drop(f"they could not be processed: {type(problem).__name__}", len(items))
        else:
            self._queue(items, may_wait)

    def _queue(self, items: list[wire.Item], may_wait: bool) -> None:
        for cause, number in self.courier.outbox.put(items, may_wait=may_wait).items():
            self.ledger.drop(cause, number)


def _as_opened(destination: Destination) -> Destination:
    table = destination.table.model_copy(deep=True)
    make_absolute(table.tables())
    _diversion.divert(destination.kind, table)
    return destination._replace(table=table)


def _request_class(signal: str) -> Any:
    name = _REQUESTS[signal]
    module = import_module(f"opentelemetry.proto.collector.{name.lower()}.v1.{name.lower()}_service_pb2")
    return getattr(module, f"Export{name}ServiceRequest")
