"""Feeds: Relay's own exporters, each posting one route's data to a receiver of the sender's.

They run on Relay's native threads, so they need no GIL and hold up no other output. Unlike an endpoint of Relay's
plugin, they can be flushed, on every release.
"""

import os
import re
import time
from abc import ABC, abstractmethod
from typing import Any
from uuid import uuid4

from relay_compat._document.models import Resource, Spans
from relay_compat._plan.dialect import BATCH_VARIABLES
from relay_compat._plan.environment import LOOPBACK, OTLP_PREFIX, SAMPLER, Variables, span_event_variables
from relay_compat._plan.routing import HAND_OVER_MILLIS, Route
from relay_compat._runtime import variables
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings, configured
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.receiver import Receiver
from relay_compat._threads import wait_until

HAND_OVER_SECONDS = 0.2
# Relay hands over at short intervals, in batches of its usual size; the export worker batches as the document says.
_BATCHING = {
    "max_queue_size": 32_768,
    "max_export_batch_size": 512,
    "scheduled_delay_millis": int(HAND_OVER_SECONDS * 1000),
}
_TIMEOUT_VARIABLES = ("OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BLRP_EXPORT_TIMEOUT", "OTEL_METRIC_EXPORT_TIMEOUT")
_SECTION_SETTINGS = {
    "logs": ("minimum_severity", "completed_span_context_ttl_millis"),
    "metrics": ("export_interval_millis", "temporality", "max_instruments", "cardinality_limit"),
}
_NOT_HANDED_OVER = "or more: Relay could not hand over what it had queued"
_CONNECT_SECONDS = 20
_GIVES_UP_SECONDS = 4  # a flush of Relay's fails after five, though its exporter goes on
_MOST_IDLE_FLUSHES = 2


class Feed(ABC):
    """Starts the receiver and makes the exporter, or raises and leaves nothing running."""

    def __init__(self, relay: Any, pipeline: Pipeline) -> None:
        self.name, self.pipeline = f"relay_compat.feed.{uuid4().hex}", pipeline
        self._receiver = Receiver(pipeline.take_request)
        self._is_closed = False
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

    def flush(self) -> None:
        """Returns once all that Relay has made so far is in the queue."""
        if self._is_closed:
            return
        idle_flushes = 0
        while idle_flushes < _MOST_IDLE_FLUSHES:
            taken, started = self.pipeline.taken, time.monotonic()
            try:
                self.exporter.force_flush()
            except RuntimeError:
                if time.monotonic() - started < _GIVES_UP_SECONDS:
                    break
                idle_flushes = idle_flushes + 1 if self.pipeline.taken == taken else 0
            else:
                return
        self.pipeline.stats.drop(_NOT_HANDED_OVER)

    def close(self, timeout: float) -> None:
        if not self._is_closed:
            self._is_closed = True
            try:
                self.exporter.shutdown()
            except RuntimeError:
                self.pipeline.stats.drop(_NOT_HANDED_OVER)
            self._receiver.close(timeout)

    def expect(self, made: int) -> None:
        """Counts as lost the spans that a flush should have brought, out of so many since the start."""
        if (newly := made - self.pipeline.taken - self._missing) > 0:
            self._missing += newly
            self.pipeline.stats.drop("at least: they were lost between Relay and the sender", newly)

    def diagnostics(self) -> list[dict[str, Any]]:
        return []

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
        ours = re.compile(f"{re.escape(self._receiver.url)}|{re.escape(self._receiver.origin)}")
        return [each | {"message": ours.sub(lambda _: target, each["message"])} for each in said]

    def _environment(self) -> Variables:
        environment: Variables = {name: None for name in os.environ if name.startswith(OTLP_PREFIX)}
        environment |= {variable: str(_BATCHING[name]) for name, variable in BATCH_VARIABLES.items()}
        environment |= dict.fromkeys(_TIMEOUT_VARIABLES, str(HAND_OVER_MILLIS))
        environment[SAMPLER] = self.pipeline.route.sampling.for_relay(is_left_to_us=True)
        return environment | span_event_variables([self.pipeline.route.destination], os.environ)

    def _make_exporter(self, relay: Any) -> OtlpSubscriber:
        route = self.pipeline.route
        settings = _otlp_settings(route) | {"endpoint": self._receiver.url, "timeout_millis": HAND_OVER_MILLIS}
        return OtlpSubscriber(relay, route.signal, settings)


class StreamFeed(Feed):
    """Feeds ATOF events, as one chunked request that lasts until the close."""

    def flush(self) -> None:
        # Relay's flush ends when the events are in its HTTP client's buffer; the second one finds that written out.
        for _ in range(2):
            super().flush()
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


def _otlp_settings(route: Route) -> Settings:
    table, section = route.destination.table, route.destination.sections[-1]
    settings = {name: getattr(table, name) for name in Resource.model_fields}
    if route.signal == "traces":
        written = table.written().items()
        settings |= {name: value for name, value in written if name in Spans.model_fields and name not in _BATCHING}
        settings["type"] = table.type
    else:
        settings |= {name: getattr(section, name) for name in _SECTION_SETTINGS[route.signal]}
    if route.signal == "logs":
        settings |= _BATCHING
    return {name: value for name, value in settings.items() if value is not None}
