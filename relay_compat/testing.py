"""For a program's own tests: what its code told Relay, in one shape on every release."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args
from uuid import uuid4

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from relay_compat import _diversion, subscribers
from relay_compat._document.models import Projection, SpanFile
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Report
from relay_compat._plan.options import Options
from relay_compat._runtime.exporters import open_with
from relay_compat._sender.transports.file import frames
from relay_compat._spans.values import decode_attributes, spans_in

__all__ = ["Captured", "Event", "Span", "capture"]

_SPANS_AS = "0.11"  # never moved: users' assertions rest on it
# What Relay adds to an event on some releases only, by how the key begins.
_RELAYS_METADATA = ("otel.status_", "error.type", "exception.type")
_RELAYS_HEADERS = ("traceparent", "tracestate", "x-dynamo-")


@dataclass(frozen=True)
class Event:
    """A scope's start or end, or a mark, after any sanitizers."""

    name: str
    kind: str  # "scope" or "mark"
    scope_category: str | None  # "start" or "end"
    category: str | None  # such as "agent", "llm" or "tool"
    data: Any
    metadata: Any
    failed: bool
    uuid: str
    parent_uuid: str | None


@dataclass(frozen=True)
class Span:
    """A finished span. `parent` is the name of its parent, if that was captured too."""

    name: str
    parent: str | None
    attributes: dict[str, Any]
    marks: list[str]
    failed: bool


class Captured:
    """Read inside the block, each list has what has happened so far."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._events: list[dict[str, Any]] = []
        self._spans: list[Any] = []  # as protobuf
        self._flush: Callable[[], Report] | None = None

    @property
    def events(self) -> list[Event]:
        """In the order that they were emitted."""
        self._catch_up()
        return [_event(each) for each in self._events]

    @property
    def spans(self) -> list[Span]:
        """In the order that they started."""
        self._catch_up()
        names = {span.span_id: span.name for span in self._spans}
        return [_span(each, names) for each in sorted(self._spans, key=lambda span: span.start_time_unix_nano)]

    def _catch_up(self) -> None:
        if not self._flush:
            return
        if not subscribers.flush():
            raise RelayCompatError("events are still queued; in a coroutine, await subscribers.flush_async() first")
        self._flush()
        bodies = (body for path in self._folder.iterdir() for body in frames(path.read_bytes()))
        self._spans = [span for body in bodies for span in spans_in(ExportTraceServiceRequest.FromString(body))]


@contextmanager
def capture(projection: Projection = "full") -> Iterator[Captured]:
    """Gives the events and spans of the block, from every thread. It needs no activation, and disturbs none."""
    if projection not in get_args(Projection):
        raise RelayCompatError(f"a projection is one of {', '.join(get_args(Projection))}")
    with ExitStack() as stack:
        folder, name = stack.enter_context(TemporaryDirectory(prefix="relay-compat-")), f"capture.{uuid4().hex}"
        _diversion.exempt(folder)
        captured = Captured(Path(folder))
        file = SpanFile(type=projection, output_directory=folder, format="proto")
        captured._flush = stack.enter_context(open_with(file, Options(spans_as=_SPANS_AS, spool=False), {})).flush
        subscribers.register(name, lambda event: captured._events.append(event.to_dict()))
        stack.callback(subscribers.deregister, name)
        stack.callback(setattr, captured, "_flush", None)
        try:
            yield captured
        finally:
            captured._catch_up()


def _event(event: dict[str, Any]) -> Event:
    data, metadata = event.get("data"), event.get("metadata") or {}
    failed = isinstance(metadata, dict) and metadata.get("otel.status_code") == "ERROR"
    if event.get("category") == "llm" and isinstance(data, dict) and "headers" in data:
        data = data | {"headers": _without(data["headers"], _RELAYS_HEADERS)}
    return Event(
        name=event["name"],
        kind=event["kind"],
        scope_category=event.get("scope_category"),
        category=event.get("category"),
        data=data,
        metadata=_without(metadata, _RELAYS_METADATA),
        failed=failed,
        uuid=event["uuid"],
        parent_uuid=event.get("parent_uuid"),
    )


def _span(span: Any, names: dict[bytes, str]) -> Span:
    marks = [event.name for event in span.events if event.name != "exception"]
    failed = span.status.code == span.status.STATUS_CODE_ERROR
    return Span(span.name, names.get(span.parent_span_id), decode_attributes(span.attributes), marks, failed)


def _without(table: Any, prefixes: tuple[str, ...]) -> Any:
    if not isinstance(table, dict):
        return table
    return {key: value for key, value in table.items() if not key.startswith(prefixes)}
