"""Hands spans to a `SpanExporter` of opentelemetry-sdk, as the `ReadableSpan`s that an OTLP request describes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from relay_compat._sender.transports.base import Transport, Undelivered
from relay_compat._threads import importing

_KINDS = {2: SpanKind.SERVER, 3: SpanKind.CLIENT, 4: SpanKind.PRODUCER, 5: SpanKind.CONSUMER}
_IS_REMOTE = 0x200  # among the flags of a span, for its parent, and of a link
_HINT = "it retries by itself, if at all, and its own log may name the cause"


class Sdk(Transport):
    """The exporter stays its owner's, who may share it with a provider, so it is flushed but never shut down."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        spans = [*_readable_spans(body)]
        try:
            result = self._exporter.export(spans)
        except BaseException as problem:  # even SystemExit mustn't end the worker; its text may quote a span
            raise Undelivered(f"the exporter raised {type(problem).__name__}") from None
        if result is SpanExportResult.FAILURE:
            raise Undelivered("the exporter reported a failure", _HINT)
        with suppress(Exception):  # it is optional
            self._exporter.force_flush()
        if result is not SpanExportResult.SUCCESS:
            raise Undelivered("the exporter returned no SpanExportResult", is_certain=False)
        return 0

    def close(self) -> None:
        pass


def _readable_spans(body: bytes) -> Iterator[ReadableSpan]:
    with importing:
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    for of_resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        resource = Resource(_plain(of_resource.resource.attributes), of_resource.schema_url)
        for of_scope in of_resource.scope_spans:
            scope = InstrumentationScope(of_scope.scope.name, of_scope.scope.version or None, of_scope.schema_url)
            yield from (_readable(span, resource, scope) for span in of_scope.spans)


def _readable(span: Any, resource: Resource, scope: InstrumentationScope) -> ReadableSpan:
    events = [Event(event.name, _attributes(event), event.time_unix_nano) for event in span.events]
    links = [Link(_context(link, link.span_id, link.flags), _attributes(link)) for link in span.links]
    code = StatusCode(span.status.code)
    return ReadableSpan(
        span.name,
        _context(span, span.span_id, TraceFlags.SAMPLED),
        _context(span, span.parent_span_id, span.flags | TraceFlags.SAMPLED) if span.parent_span_id else None,
        resource,
        _attributes(span),
        _with_dropped(events, span.dropped_events_count),
        _with_dropped(links, span.dropped_links_count),
        kind=_KINDS.get(span.kind, SpanKind.INTERNAL),
        status=Status(code, span.status.message or None) if code is StatusCode.ERROR else Status(code),
        start_time=span.start_time_unix_nano,
        end_time=span.end_time_unix_nano,
        instrumentation_scope=scope,
    )


def _context(holder: Any, span_id: bytes, flags: int) -> SpanContext:
    state = TraceState.from_header([holder.trace_state]) if holder.trace_state else None
    ids = int.from_bytes(holder.trace_id), int.from_bytes(span_id)
    return SpanContext(*ids, bool(flags & _IS_REMOTE), TraceFlags(flags & 0xFF), state)


def _attributes(holder: Any) -> Mapping[str, Any]:
    """Only the SDK's own containers can say how much was dropped, and filling them is slow."""
    plain = _plain(holder.attributes)
    if not holder.dropped_attributes_count:
        return plain
    bounded = BoundedAttributes(attributes=plain)
    bounded.dropped = holder.dropped_attributes_count
    return bounded


def _with_dropped(items: list[Any], dropped: int) -> Any:
    if not dropped:
        return items
    bounded = BoundedList.from_seq(None, items)
    bounded.dropped = dropped
    return bounded


def _plain(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return tuple(map(_value, value.array_value.values))
    return _plain(value.kvlist_value.values) if kind == "kvlist_value" else kind and getattr(value, kind)
