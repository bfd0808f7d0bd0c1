"""One of Relay's own manual subscribers, posting a route's spans, logs or metrics to the sender.

Unlike an endpoint of Relay's plugin, such a subscriber can be flushed, on every release.
"""

import os
import re
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from relay_compat._convert.narrowing import BATCH_VARIABLES
from relay_compat._document.hub import Resource, Spans
from relay_compat._prepare.environment import LOOPBACK, Variables
from relay_compat._prepare.otel_variables import OTLP_PREFIX, SAMPLER
from relay_compat._prepare.routing import Route
from relay_compat._runtime import variables
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.receiver import Receiver

_QUEUE_SIZE = 32_768
_DELAY_MILLIS = 200
_TIMEOUT_MILLIS = 600_000  # another thread may keep the GIL for long, and a batch that Relay gave up on would be lost
# Relay hands over all that it has queued, at short intervals; the outbox batches as the document says.
_BATCHING = {
    "max_queue_size": _QUEUE_SIZE,
    "max_export_batch_size": _QUEUE_SIZE,
    "scheduled_delay_millis": _DELAY_MILLIS,
}
_TIMEOUT_VARIABLES = ("OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BLRP_EXPORT_TIMEOUT", "OTEL_METRIC_EXPORT_TIMEOUT")
_SECTION_SETTINGS = {
    "logs": ("minimum_severity", "completed_span_context_ttl_millis"),
    "metrics": ("export_interval_millis", "temporality", "max_instruments", "cardinality_limit"),
}


class Feed:
    def __init__(self, relay: Any, pipeline: Pipeline) -> None:
        self.name, self._pipeline = f"relay_compat.feed.{uuid4().hex}", pipeline
        self._receiver = Receiver(self._take)
        try:
            self.subscriber = _subscriber(relay, pipeline.route, self._receiver.url)
        except BaseException:
            self._receiver.close(1)
            raise

    def flush(self) -> None:
        """Returns once all that Relay has made so far is in the outbox."""
        self._hand_over(self.subscriber.force_flush)

    def close(self, timeout: float) -> None:
        self._hand_over(self.subscriber.shutdown)
        self._receiver.close(timeout)

    def diagnostics(self) -> list[dict[str, Any]]:
        """With the destination in place of our receiver."""
        target, said = self._pipeline.route.destination.target, self.subscriber.diagnostics()
        ours = re.compile(f"{re.escape(self._receiver.url)}|{re.escape(self._receiver.origin)}")
        return [each | {"message": ours.sub(lambda _: target, each["message"])} for each in said]

    def _hand_over(self, call: Callable[[], None]) -> None:
        try:
            call()
        except RuntimeError:
            self._pipeline.ledger.drop("or more: Relay could not hand over what it had queued")

    def _take(self, body: bytes) -> None:
        if self._pipeline.take_request(body) >= _QUEUE_SIZE and not self.subscriber.is_diagnosed:
            self._pipeline.ledger.drop("and more, which Relay doesn't count: its own queue was full")


def _subscriber(relay: Any, route: Route, url: str) -> OtlpSubscriber:
    environment: Variables = {name: None for name in os.environ if name.startswith(OTLP_PREFIX)}
    environment |= {variable: str(_BATCHING[name]) for name, variable in BATCH_VARIABLES.items()}
    environment |= dict.fromkeys(_TIMEOUT_VARIABLES, str(_TIMEOUT_MILLIS))
    environment[SAMPLER] = route.sampling.for_relay(is_left_to_us=True)
    environment["NO_PROXY"] = LOOPBACK  # Relay would send even this request to HTTP_PROXY
    settings = _settings(route) | {"endpoint": url, "timeout_millis": _TIMEOUT_MILLIS}
    variables.apply(environment)
    try:
        return OtlpSubscriber(relay, route.signal, settings)
    finally:
        variables.restore(environment)


def _settings(route: Route) -> Settings:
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
