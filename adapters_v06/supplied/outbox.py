"""One endpoint's bounded queue of spans, and the thread that sends them in batches."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from google.protobuf.message import DecodeError
from opentelemetry import context
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from adapters_v06.supplied.losses import Losses
from adapters_v06.supplied.transports import Transport, Undelivered
from adapters_v06.tracing import encode_attributes
from relay_compat._document.hub import Endpoint

_OUT_OF_TIME = "closing ran out of time"


class Outbox:
    def __init__(self, endpoint: Endpoint, transport: Transport, collect: Callable[[], None]) -> None:
        """`collect` puts in any spans that are yet to be made; it is called whenever the delay is up."""
        self.losses = Losses(endpoint)
        self.drop = self.losses.drop
        self._endpoint, self._transport, self._collect = endpoint, transport, collect
        self._capacity = endpoint.max_queue_size or _setting("MAX_QUEUE_SIZE", 2048)
        self.batch_size = min(endpoint.max_export_batch_size or _setting("MAX_EXPORT_BATCH_SIZE", 512), self._capacity)
        self._delay = _seconds(endpoint.scheduled_delay_millis or _setting("SCHEDULE_DELAY", 5000))
        self._changed = threading.Condition()  # guards all below
        self._queue: deque[bytes] = deque()
        # Running totals: spans that were queued, that won't wait for a full batch, and whose fate is known.
        self._queued = self._due = self._settled = 0
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="relay-compat-sender", daemon=True)
        self._thread.start()

    def put(self, span: Span, patience: float = 0) -> None:
        """Waits for room no longer than `patience`, in seconds."""
        with self._changed:
            if len(self._queue) >= self._capacity and patience > 0:
                self._changed.wait_for(lambda: len(self._queue) < self._capacity, patience)
            if self._closed:
                self.losses.fail(_OUT_OF_TIME)
            elif len(self._queue) >= self._capacity:
                self.drop(f"the queue was full at max_queue_size = {self._capacity}")
            else:
                self._queue.append(span.SerializeToString())
                self._queued += 1
                if len(self._queue) == self.batch_size:
                    self._changed.notify_all()

    def hurry(self) -> None:
        """Has all that is queued sent now."""
        with self._changed:
            self._due = self._queued
            self._changed.notify_all()

    def wait(self, timeout: float) -> bool:
        """Whether all that was hurried has been dealt with in time."""
        with self._changed:
            due = self._due
            return self._changed.wait_for(lambda: self._settled >= due, timeout)

    def close(self, timeout: float) -> None:
        """Gives up whatever is left, and waits for the thread."""
        with self._changed:
            self.losses.fail(_OUT_OF_TIME, self._queued - self._settled)
            self._queue.clear()
            self._closed, self._settled = True, self._queued
            self._changed.notify_all()
        self._transport.close()
        self._thread.join(timeout)

    def _serve(self) -> None:
        # An application that instruments its HTTP or gRPC client shouldn't get spans of our requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while batch := self._next_batch():
            cause, lost = self._send(batch)
            with self._changed:
                if self._closed:
                    return
                self.losses.fail(cause, lost)
                self._settled += len(batch)
                self._changed.notify_all()
            self.losses.log_new()

    def _next_batch(self) -> list[bytes]:
        """Empty once closed."""
        while True:
            with self._changed:
                if self._changed.wait_for(self._has_work, self._delay):
                    self._changed.notify_all()
                    return [self._queue.popleft() for _ in range(min(len(self._queue), self.batch_size))]
            self._collect()
            self.hurry()

    def _has_work(self) -> bool:
        return self._closed or self._settled < self._due or len(self._queue) >= self.batch_size

    def _send(self, batch: list[bytes]) -> tuple[str, int]:
        """Why spans were lost, and how many."""
        try:
            answer = self._transport.send(self._request(batch), _seconds(self._endpoint.timeout_millis or 1))
        except Exception as problem:  # the text of any other may quote a header
            return str(problem) if isinstance(problem, Undelivered) else type(problem).__name__, len(batch)
        rejected = 0
        with suppress(DecodeError):  # not every collector answers in protobuf
            rejected = service.ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans
        return "rejected by the collector", max(rejected, 0)

    def _request(self, batch: list[bytes]) -> bytes:
        endpoint, request = self._endpoint, service.ExportTraceServiceRequest()
        sender = request.resource_spans.add()
        identity = {
            "service.name": endpoint.service_name,
            "service.namespace": endpoint.service_namespace,
            "service.version": endpoint.service_version,
        }
        encode_attributes(sender.resource, identity | endpoint.resource_attributes)
        spans = sender.scope_spans.add(scope={"name": endpoint.instrumentation_scope}).spans
        for span in batch:
            spans.add().MergeFromString(span)
        return bytes(request.SerializeToString())


def _setting(name: str, default: int) -> int:
    text = os.environ.get(f"OTEL_BSP_{name}", "")
    return (text.isdecimal() and int(text)) or default


def _seconds(millis: int) -> float:
    return min(millis / 1000, 86_400)  # locks and sockets refuse to wait for centuries
