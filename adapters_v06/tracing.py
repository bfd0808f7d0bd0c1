"""A private tracer provider whose spans take the ids that they are given, and go to a sink as OTLP."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, TraceIdRatioBased

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_SAMPLED_WITH_LOCAL_PARENT = 0x101
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
# The application's OTEL_*_LIMIT variables are meant for its own provider.
_LIMITS = ("max_attributes", "max_event_attributes", "max_attribute_length", "max_events")


class PrivateTracer(IdGenerator, SpanProcessor):
    """For one thread at a time. It is never the global provider, and ignores the caller's current span."""

    def __init__(self, put: Callable[[trace_pb2.Span], None]) -> None:
        self._put = put
        self._trace_id = self._span_id = 0
        self._attributes: Mapping[str, Any] = {}
        ratio = _sampling_ratio()
        provider = TracerProvider(
            ALWAYS_ON if ratio == 1 else TraceIdRatioBased(ratio),
            Resource.get_empty(),  # the outbox names the sender
            shutdown_on_exit=False,
            active_span_processor=self,  # type: ignore[arg-type]  # any processor will do
            id_generator=self,
            span_limits=SpanLimits(**dict.fromkeys(_LIMITS, SpanLimits.UNSET)),
        )
        provider._disabled = False  # 0.6's own exporters ignore OTEL_SDK_DISABLED
        self._tracer = provider.get_tracer(__name__)

    def start(self, name: str, kind: trace.SpanKind, ids: tuple[int, int, int | None], time: int) -> trace.Span:
        """`ids` are those of the trace, the span and its parent."""
        self._trace_id, self._span_id, parent_id = ids
        context = Context()
        if parent_id is not None:
            parent = trace.NonRecordingSpan(trace.SpanContext(self._trace_id, parent_id, False, _SAMPLED))
            context = trace.set_span_in_context(parent, context)
        return self._tracer.start_span(name, context, kind, start_time=time)

    def end(self, span: trace.Span, attributes: Mapping[str, Any], time: int) -> None:
        """The attributes go round the SDK, whose checking and copying would be a seventh of the whole cost."""
        self._attributes = attributes
        span.end(time)

    def generate_trace_id(self) -> int:
        return self._trace_id

    def generate_span_id(self) -> int:
        return self._span_id

    def on_end(self, span: Any) -> None:
        """Encodes it here, since a further endpoint's native spans join the same queue already encoded."""
        own = span.context
        encoded = trace_pb2.Span(
            trace_id=own.trace_id.to_bytes(16),
            span_id=own.span_id.to_bytes(8),
            parent_span_id=span.parent.span_id.to_bytes(8) if span.parent else b"",
            name=span.name,
            kind=span.kind.value + 1,  # OTLP's zero is "unspecified"
            start_time_unix_nano=span.start_time,
            end_time_unix_nano=span.end_time,
            flags=_SAMPLED_WITH_LOCAL_PARENT,
            status=trace_pb2.Status(code=span.status.status_code.value, message=span.status.description),
        )
        encode_attributes(encoded, self._attributes)
        for event in span.events:
            encode_attributes(encoded.events.add(name=event.name, time_unix_nano=event.timestamp), event.attributes)
        self._put(encoded)


def encode_attributes(holder: Any, attributes: Mapping[str, Any]) -> None:
    """Values are scalars or lists of text; None is left out."""
    add = holder.attributes.add
    for key, value in attributes.items():
        if type(value) is list:
            add(key=key, value={"array_value": {"values": [{"string_value": item} for item in value]}})
        elif value is not None:
            setattr(add(key=key).value, _VALUE_FIELDS[type(value)], value)


def _sampling_ratio() -> float:
    """Every parent is local and shares its trace id, so a parent-based sampler decides as its plain form does."""
    sampler = os.environ.get("OTEL_TRACES_SAMPLER", "").removeprefix("parentbased_")
    try:
        ratio = float(os.environ["OTEL_TRACES_SAMPLER_ARG"] if sampler == "traceidratio" else sampler != "always_off")
    except (KeyError, ValueError):
        return 1.0
    return min(1.0, max(0.0, ratio))
