"""Feeds: Relay's own exporters, each posting one route's data to a receiver of the sender's.

They run on Relay's native threads, so they need no GIL and hold up no other output. Unlike an endpoint of Relay's
plugin, they can be flushed, on every release.
"""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from io import BufferedIOBase
from typing import Any
from uuid import uuid4

from relay_compat._document.models import Resource, Spans
from relay_compat._plan.dialect import BATCH_VARIABLES, LARGEST_QUEUE
from relay_compat._plan.environment import LOOPBACK, OTLP_PREFIX, SAMPLER, Variables, span_event_variables
from relay_compat._plan.routing import HAND_OVER_MILLIS, Route
from relay_compat._runtime import gil, variables
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings, configured, manual
from relay_compat._sender.delivery import batch_setting
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.receiver import Receiver
from relay_compat._threads import RLock, wait_until

HAND_OVER_SECONDS = 0.2
_LEAST_QUEUE = 32_768
# Relay bounds a batch only by number, and from 0.11 loses one that passes 64 MiB. Each batch costs us the GIL thrice.
_SMALLEST_BATCH, _LARGEST_BATCH = 16, 128
_TIMEOUT_VARIABLES = ("OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BLRP_EXPORT_TIMEOUT", "OTEL_METRIC_EXPORT_TIMEOUT")
_SECTION_SETTINGS = {
    "logs": ("minimum_severity", "completed_span_context_ttl_millis"),
    "metrics": ("export_interval_millis", "temporality", "max_instruments", "cardinality_limit"),
}
_NOT_HANDED_OVER = "or more: Relay could not hand over what it had queued"
_CONNECT_SECONDS = 20
_GIVES_UP_SECONDS = 4  # a flush of Relay's fails after five, though its exporter goes on
_MOST_IDLE_FLUSHES = 2


def is_relay_silent() -> bool:
    """Whether the installed release keeps quiet about the spans that it couldn't hand over."""
    return "otlp" not in manual().diagnoses


class Feed(ABC):
    """Starts the receiver and makes the exporter, or raises and leaves nothing running."""

    def __init__(self, relay: Any, pipeline: Pipeline) -> None:
        self.name, self.pipeline = f"relay_compat.feed.{uuid4().hex}", pipeline
        self._batching = _batching(pipeline.route)
        self._caught_up_at: float | None = None  # the last time, if it is behind now
        self._receiver = Receiver(self._take)
        self.own_address = re.compile(rf"{re.escape(self._receiver.url)}|{re.escape(self._receiver.origin)}\b")
        self._is_closed, self._lock = False, RLock()  # SIGTERM may bring a flush during the close
        self._missing = 0  # spans that have been counted as lost on the way from Relay
        environment = self._environment() | {"NO_PROXY": LOOPBACK}  # Relay would send even this to HTTP_PROXY
        variables.apply(environment)
        try:
            self.exporter = self._make_exporter(relay)
        except BaseException:
            self._receiver.close(1)
            raise
        finally:
            variables.restore(environment)

    def flush(self, spans_due: int) -> None:
        """Returns once all that Relay has made so far is in the queue, and counts what should have been and isn't."""
        with self._lock:
            if not self._is_closed:
                self._flush(spans_due)

    def _flush(self, spans_due: int) -> None:
        is_whole, missing = self._hand_over(), 0
        # A release that tells of its losses may also leave spans out on purpose, such as unsampled ones.
        if self._has_span_for_each_scope() and (is_relay_silent() or not is_whole or self._has_told_of_a_loss()):
            missing = max(spans_due - self.pipeline.taken - self._missing, 0)
        self._missing += missing
        self.pipeline.stats.drop("at least: they were lost between Relay and the sender", missing)
        if not (is_whole or missing):
            self.pipeline.stats.drop(_NOT_HANDED_OVER)

    def close(self, timeout: float) -> None:
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            try:
                self.exporter.shutdown()
            except RuntimeError:
                self.pipeline.stats.drop(_NOT_HANDED_OVER)
            self._receiver.close(timeout)

    def diagnostics(self) -> list[dict[str, Any]]:
        return []

    def _hand_over(self) -> bool:
        """Flushes Relay's exporter for as long as that brings data, and says whether it succeeded."""
        idle_flushes = 0
        while idle_flushes < _MOST_IDLE_FLUSHES:
            taken, started = self.pipeline.taken, time.monotonic()
            try:
                self.exporter.force_flush()
            except RuntimeError:
                if time.monotonic() - started < _GIVES_UP_SECONDS:
                    return False
                idle_flushes = idle_flushes + 1 if self.pipeline.taken == taken else 0
            else:
                return True
        return False

    def _has_span_for_each_scope(self) -> bool:
        route = self.pipeline.route
        return route.signal == "traces" and route.destination.kind not in manual().without_plain_scopes

    def _has_told_of_a_loss(self) -> bool:
        return any(each["code"].endswith(("_dropped", "_export_failed")) for each in self.diagnostics())

    def _take(self, headers: Mapping[str, str], body: BufferedIOBase) -> None:
        """Full batches in a row show that Relay's queue is growing."""
        taken = self.pipeline.taken
        self.pipeline.take_request(headers, body)
        if self.pipeline.taken - taken < self._batching["max_export_batch_size"]:
            self._caught_up_at = None
        else:
            self._caught_up_at = self._caught_up_at or time.time()
            gil.hurry_if_behind(self._caught_up_at)

    def _environment(self) -> Variables:
        """Returns what Relay is to see in place of the environment while the exporter is made."""
        return {}

    @abstractmethod
    def _make_exporter(self, relay: Any) -> Any: ...


class OtlpFeed(Feed):
    """Feeds spans, logs or metrics."""

    def diagnostics(self) -> list[dict[str, Any]]:
        """Returns Relay's, with the destination in place of our receiver."""
        target, said = self.pipeline.route.destination.target, self.exporter.diagnostics()
        return [each | {"message": self.own_address.sub(lambda _: target, each["message"])} for each in said]

    def _environment(self) -> Variables:
        environment: Variables = {name: None for name in os.environ if name.startswith(OTLP_PREFIX)}
        environment |= {variable: str(self._batching[name]) for name, variable in BATCH_VARIABLES.items()}
        environment |= dict.fromkeys(_TIMEOUT_VARIABLES, str(HAND_OVER_MILLIS))
        environment[SAMPLER] = self.pipeline.route.sampling.for_relay(is_left_to_us=True)
        return environment | span_event_variables([self.pipeline.route.destination], os.environ)

    def _make_exporter(self, relay: Any) -> OtlpSubscriber:
        route = self.pipeline.route
        settings = _otlp_settings(route) | {"endpoint": self._receiver.url, "timeout_millis": HAND_OVER_MILLIS}
        return OtlpSubscriber(relay, route.signal, settings)


class StreamFeed(Feed):
    """Feeds ATOF events, as one chunked request that lasts until the close."""

    def flush(self, spans_due: int) -> None:
        # Relay's flush ends when the events are in its HTTP client's buffer; the second one finds that written out.
        for _ in range(2):
            super().flush(spans_due)
            self._receiver.catch_up(HAND_OVER_MILLIS / 1000)

    def _make_exporter(self, relay: Any) -> Any:
        settings = {
            "sink_type": "stream",
            "transport": "ndjson",
            "url": self._receiver.url,
            "timeout_millis": HAND_OVER_MILLIS,
            "field_name_policy": self.pipeline.route.destination.table.field_name_policy,
        }
        exporter = relay.AtofExporter(configured(relay.AtofExporterConfig(), settings))
        # It connects once, on a thread of its own, which reads the environment.
        if not wait_until(self._receiver.has_stream, _CONNECT_SECONDS):
            raise OSError("Relay's exporter didn't connect to the sender")
        return exporter


def _batching(route: Route) -> dict[str, int]:
    """Returns how Relay is to hand over: soon, and with no less room than it would have had by itself.

    The export worker batches as the document says.
    """
    batch, queue = (batch_setting(route, name) for name in ("max_export_batch_size", "max_queue_size"))
    return {
        "max_queue_size": min(max(queue or 0, _LEAST_QUEUE), LARGEST_QUEUE),
        "max_export_batch_size": max(min(batch or _LARGEST_BATCH, _LARGEST_BATCH), _SMALLEST_BATCH),
        "scheduled_delay_millis": int(HAND_OVER_SECONDS * 1000),
    }


def _otlp_settings(route: Route) -> Settings:
    table, section = route.destination.table, route.destination.sections[-1]
    settings = {name: getattr(table, name) for name in Resource.model_fields}
    if route.signal == "traces":
        written = table.written().items()
        settings |= {
            name: value for name, value in written if name in Spans.model_fields and name not in BATCH_VARIABLES
        }
        settings["type"] = table.type
    else:
        settings |= {name: getattr(section, name) for name in _SECTION_SETTINGS[route.signal]}
    if route.signal == "logs":
        settings |= _batching(route)
    return {name: value for name, value in settings.items() if value is not None}
