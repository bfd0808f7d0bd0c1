"""One of Relay's own manual subscribers, posting a route's spans, logs or metrics to the sender.

Unlike an endpoint of Relay's plugin, such a subscriber can be flushed, on every release.
"""

from typing import Any
from uuid import uuid4

from relay_compat._convert.narrowing import BATCH_VARIABLES
from relay_compat._document.hub import Resource, Spans
from relay_compat._prepare.environment import LOOPBACK
from relay_compat._prepare.otel_variables import SAMPLER
from relay_compat._prepare.routing import Route
from relay_compat._runtime import variables
from relay_compat._runtime.manual_exporters import Settings, diagnostics_of, manual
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
        self.name = f"relay_compat.feed.{uuid4().hex}"
        self._pipeline, self._is_diagnosed = pipeline, "otlp" in manual().diagnoses
        self._is_closed = False
        self._receiver = Receiver(self._take)
        try:
            self.subscriber = _subscriber(relay, pipeline.route, self._receiver.url)
        except BaseException:
            self._receiver.close(1)
            raise

    def flush(self) -> None:
        """Returns once all that Relay has made so far is in the outbox."""
        try:
            self.subscriber.force_flush()
        except RuntimeError:
            self._pipeline.ledger.drop("or more: Relay could not hand over what it had queued")

    def close(self, timeout: float) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        try:
            self.subscriber.shutdown()
        except RuntimeError:
            self._pipeline.ledger.drop("or more: Relay could not hand over what it had queued")
        finally:
            self._receiver.close(timeout)

    def diagnostics(self) -> list[dict[str, Any]]:
        """With the destination in place of our receiver."""
        said = diagnostics_of(self.subscriber) if self._is_diagnosed else []
        target = self._pipeline.route.destination.target
        for each in said:
            each["message"] = each["message"].replace(self._receiver.url, target).replace(self._receiver.origin, target)
        return said

    def _take(self, body: bytes) -> None:
        if self._pipeline.take_request(body) >= _QUEUE_SIZE and not self._is_diagnosed:
            self._pipeline.ledger.drop("and more, which Relay doesn't count: its own queue was full")


def _subscriber(relay: Any, route: Route, url: str) -> Any:
    environment = {variable: str(_BATCHING[name]) for name, variable in BATCH_VARIABLES.items()}
    environment |= dict.fromkeys(_TIMEOUT_VARIABLES, str(_TIMEOUT_MILLIS))
    environment[SAMPLER] = route.sampling.for_relay(is_left_to_us=True)
    environment["NO_PROXY"] = LOOPBACK  # Relay would send even this request to HTTP_PROXY
    settings = _settings(route) | {"endpoint": url, "timeout_millis": _TIMEOUT_MILLIS}
    variables.apply(environment)
    try:
        return manual().subscribers[route.signal](relay, settings)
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
