"""Connects a session's routes to Relay, and flushes and closes them. Only the start makes threads."""

import ctypes
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import cache
from typing import Any
from uuid import uuid4

from relay_compat._deadline import Deadline
from relay_compat._document.models import Resource, Spans
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error
from relay_compat._plan.dialect import BATCH_VARIABLES
from relay_compat._plan.environment import LOOPBACK, OTLP_PREFIX, SAMPLER, Variables
from relay_compat._plan.routing import Route, missing_extra
from relay_compat._runtime import variables
from relay_compat._runtime.manual_exporters import OtlpSubscriber, Settings
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.receiver import Receiver

# One of Relay's own manual subscribers, posting a route's spans, logs or metrics to the sender.
#
# Unlike an endpoint of Relay's plugin, such a subscriber can be flushed, on every release.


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


_SLICE_SECONDS = 0.05  # of a wait whose end may be moved by another thread
_THREAD_EXIT_SECONDS = 0.1
_STALL_SECONDS = 0.5


class Sending:
    """Starts all the routes, or raises ConfigError and leaves nothing running."""

    def __init__(self, relay: Any, routes: Sequence[Route], is_replaced: Callable[[], bool]) -> None:
        self._relay, self._is_replaced = relay, is_replaced
        self.pipelines: list[Pipeline] = []
        self._feeds: list[Feed] = []
        self._takers: list[tuple[Pipeline, Callable[[Any], None]]] = []
        self._subscriptions = ExitStack()
        self._events_seen = 0
        self._closing_by = Deadline(0)
        self._is_closing = self._is_abandoned = self._is_closed = False
        try:
            for route in routes:
                self._add(route)
        except BaseException:
            self.close()
            raise

    def subscribe(self) -> None:
        subscribers = self._relay.subscribers
        if self._takers:
            name = f"relay_compat.events.{uuid4().hex}"
            subscribers.register(name, self._take)
            self._subscriptions.callback(subscribers.deregister, name)
        for feed in self._feeds:
            feed.subscriber.register(feed.name)
            self._subscriptions.callback(subscribers.deregister, feed.name)

    def unsubscribe(self) -> None:
        self._subscriptions.close()

    def flush(self, deadline: Deadline) -> bool:
        """Whether all that Relay's subscribers have been handed was dealt with in time. A close cuts the wait short."""
        for feed in self._feeds:
            feed.flush()
        return self._drain(deadline, lambda: deadline.has_passed() or self._is_closing)

    def begin_closing(self, deadline: Deadline) -> None:
        """From now on nothing waits for a full batch, even if Relay is slow to close. A later deadline counts."""
        self._is_closing, self._closing_by = True, max(self._closing_by, deadline, key=Deadline.left)
        for pipeline in self.pipelines:
            pipeline.ledger.is_quiet = True  # the final report follows
            pipeline.courier.hurry(self._closing_by, from_now_on=True)

    def stop_feeding(self) -> None:
        """Puts the last of Relay's data in the outboxes."""
        self.unsubscribe()
        if self._takers or self._feeds:
            self._relay.subscribers.flush()  # an event goes to those who had subscribed when it was emitted
        for feed in self._feeds:
            feed.close(_THREAD_EXIT_SECONDS)
        for pipeline in self.pipelines:
            pipeline.catch_up()

    def finish(self) -> None:
        """Delivers what it can by the deadline."""
        self._drain(self._closing_by, lambda: self._is_abandoned or self._closing_by.has_passed())

    def close(self) -> None:
        """Counts what is left as lost."""
        self.unsubscribe()
        for feed in self._feeds:
            feed.close(_THREAD_EXIT_SECONDS)
        threads_end = Deadline(_THREAD_EXIT_SECONDS)
        for pipeline in self.pipelines:
            pipeline.courier.close(threads_end.left())
        self._is_closed = True

    def abandon(self, stopping: Future[Any]) -> None:
        """At exit, past the deadline. The interpreter crashes if Relay is still calling us at its end, and events that
        are queued can't be called off, so they are passed over for as long as they keep coming."""
        self._is_abandoned, seen = True, None
        while seen != self._events_seen and not stopping.done():
            seen = self._events_seen
            wait([stopping], _STALL_SECONDS)

    def findings(self) -> list[Finding]:
        return [finding for pipeline in self.pipelines for finding in pipeline.ledger.findings()]

    def missing_parents(self) -> int:
        """The scopes that never ended though their children did. One that is missing for another cause is counted."""
        whole = [pipeline for pipeline in self.pipelines if self._is_closed and not pipeline.ledger.lost]
        return max((len(pipeline.parents.awaited) for pipeline in whole), default=0)

    def diagnostics(self) -> list[dict[str, Any]]:
        return [diagnostic for feed in self._feeds for diagnostic in feed.diagnostics()]

    def _add(self, route: Route) -> None:
        try:
            self.pipelines.append(pipeline := Pipeline(route, self._is_replaced))
            if pipeline.take_event:
                self._takers.append((pipeline, pipeline.take_event))
            if route.signal != "events" and not (route.shaping and route.shaping.from_events):
                self._feeds.append(Feed(self._relay, pipeline))
        except (ImportError, OSError, RuntimeError, ValueError) as problem:
            origin, package = route.destination.table.origin, missing_extra(route.destination)
            code, hint = ("missing-extra", f"install {package}") if package else ("start-failed", None)
            refusal = error(
                code, f"can't be started: {problem}", field=origin.field or None, path=origin.path, hint=hint
            )
            raise ConfigError([refusal]) from None

    def _take(self, event: Any) -> None:
        _keep_thread_state()
        self._events_seen += 1
        for pipeline, take in self._takers:
            if self._is_abandoned:
                pipeline.ledger.drop("at most: the process ended before their events were read")
            else:
                take(event)

    def _drain(self, deadline: Deadline, is_over: Callable[[], bool]) -> bool:
        for pipeline in self.pipelines:
            pipeline.catch_up()
        marks = [(pipeline.courier.outbox, pipeline.courier.hurry(deadline)) for pipeline in self.pipelines]
        for outbox, mark in marks:
            while not outbox.wait(mark, _SLICE_SECONDS):
                if is_over():
                    return False
        return True


@cache
def _keep_thread_state() -> None:
    """Relay's one dispatcher thread would make and free a Python thread state for each event, doubling our cost."""
    ctypes.pythonapi.PyGILState_Ensure()
