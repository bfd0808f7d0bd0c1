"""One endpoint's bounded queue of spans, the thread that sends them in batches, and the count of what was lost."""

import os
import threading
from collections import Counter, deque
from contextlib import suppress

from google.protobuf.message import DecodeError
from opentelemetry import context
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from adapters_v06.spans import set_attributes
from adapters_v06.supplied.transports import Transport, Undelivered
from relay_compat._config.hub import Endpoint
from relay_compat._findings import Finding, error
from relay_compat._text import counted

_FAILED, _DROPPED = "delivery-failed", "telemetry-dropped"
_VERBS = {_FAILED: "not delivered", _DROPPED: "dropped"}
_QUEUE_FULL = "the queue was full (see max_queue_size)"
_OUT_OF_TIME = "closing ran out of time"


class Outbox:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint, self._transport = endpoint, transport
        self._capacity = endpoint.max_queue_size or _setting("MAX_QUEUE_SIZE", 2048)
        self._batch_size = min(endpoint.max_export_batch_size or _setting("MAX_EXPORT_BATCH_SIZE", 512), self._capacity)
        self._delay = _seconds(endpoint.scheduled_delay_millis or _setting("SCHEDULE_DELAY", 5000))
        self._changed = threading.Condition()  # guards all below
        self._queue: deque[bytes] = deque()
        self._sending = 0  # spans in the request under way
        self._due = 0  # queued spans that won't wait for a full batch
        self._closed = False
        self._losses: Counter[tuple[str, str]] = Counter()
        self._thread = threading.Thread(target=self._serve, name="relay-compat-sender", daemon=True)
        self._thread.start()

    def put(self, span: Span, patience: float = 0) -> None:
        """Waits for room no longer than `patience`, in seconds."""
        with self._changed:
            if len(self._queue) >= self._capacity and patience > 0:
                self._changed.wait_for(lambda: len(self._queue) < self._capacity, patience)
            if self._closed:
                self._losses[_FAILED, _OUT_OF_TIME] += 1
            elif len(self._queue) >= self._capacity:
                self._losses[_DROPPED, _QUEUE_FULL] += 1
            else:
                self._queue.append(span.SerializeToString())
                if len(self._queue) == self._batch_size:
                    self._changed.notify_all()

    def drop(self, cause: str) -> None:
        with self._changed:
            self._losses[_DROPPED, cause] += 1

    def hurry(self) -> None:
        """Sends all that is queued, without waiting for it."""
        with self._changed:
            self._due = len(self._queue)
            self._changed.notify_all()

    def wait(self, timeout: float) -> bool:
        """Whether all that was hurried has been dealt with in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._due or self._sending), timeout)

    def close(self, timeout: float) -> None:
        """Gives up whatever is left, and waits for the thread."""
        with self._changed:
            self._losses[_FAILED, _OUT_OF_TIME] += len(self._queue) + self._sending
            self._queue.clear()
            self._closed, self._due, self._sending = True, 0, 0
            self._changed.notify_all()
        self._transport.close()
        self._thread.join(timeout)

    def findings(self) -> list[Finding]:
        with self._changed:
            losses = +self._losses
        origin, destination = self._endpoint.origin, f"{self._endpoint.type} endpoint {self._endpoint.endpoint}"
        return [
            error(
                code,
                f"{counted(number, 'span')} for the {destination} {'was' if number == 1 else 'were'} "
                f"{_VERBS[code]}: {cause}",
                field=origin.field or None,
                path=origin.path,
            )
            for (code, cause), number in losses.items()
        ]

    def _serve(self) -> None:
        # An application that instruments its HTTP or gRPC client shouldn't get spans of our requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while batch := self._next_batch():
            lost, cause = self._send(batch)
            with self._changed:
                self._losses[_FAILED, cause] += min(lost, self._sending)  # `close` may have counted them
                self._sending = 0
                self._changed.notify_all()

    def _next_batch(self) -> list[bytes]:
        """Empty once closed."""
        with self._changed:
            while not (self._closed or self._due or len(self._queue) >= self._batch_size):
                if not self._changed.wait(self._delay):
                    self._due = len(self._queue)
            self._sending = min(len(self._queue), self._batch_size)
            self._due = max(self._due - self._sending, 0)
            self._changed.notify_all()
            return [self._queue.popleft() for _ in range(self._sending)]

    def _send(self, batch: list[bytes]) -> tuple[int, str]:
        """How many spans were lost, and why."""
        try:
            answer = self._transport.send(self._request(batch), _seconds(self._endpoint.timeout_millis or 1))
        except Exception as problem:  # the text of any other may quote a header
            return len(batch), str(problem) if isinstance(problem, Undelivered) else type(problem).__name__
        rejected = 0
        with suppress(DecodeError):  # not every collector answers in protobuf
            rejected = service.ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans
        return max(rejected, 0), "the collector rejected them"

    def _request(self, batch: list[bytes]) -> bytes:
        endpoint, request = self._endpoint, service.ExportTraceServiceRequest()
        sender = request.resource_spans.add()
        identity = {
            "service.name": endpoint.service_name,
            "service.namespace": endpoint.service_namespace,
            "service.version": endpoint.service_version,
        }
        set_attributes(sender.resource, identity | endpoint.resource_attributes)
        spans = sender.scope_spans.add(scope={"name": endpoint.instrumentation_scope}).spans
        for span in batch:
            spans.add().MergeFromString(span)
        return request.SerializeToString()


def _setting(name: str, default: int) -> int:
    text = os.environ.get(f"OTEL_BSP_{name}", "")
    return (text.isdecimal() and int(text)) or default


def _seconds(millis: int) -> float:
    return min(millis / 1000, 86_400)  # locks and sockets refuse to wait for centuries
