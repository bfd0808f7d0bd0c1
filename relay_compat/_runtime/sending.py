"""Connects a session's routes to Relay, and flushes and closes them."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any
from uuid import UUID

from relay_compat._deadline import Deadline
from relay_compat._document import envelope
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error
from relay_compat._plan.preparing import Prepared
from relay_compat._plan.routing import Route, stand_in_url
from relay_compat._runtime import forks, hooks, relay_threads
from relay_compat._runtime.counting import Tally
from relay_compat._runtime.feeds import HAND_OVER_SECONDS, Feed, OtlpFeed, StreamFeed, is_relay_silent
from relay_compat._sender import links, sampling
from relay_compat._sender.delivery import Delivery
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.receiver import Receiver
from relay_compat._sender.spool import Spool, open_spool
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.trajectories import LocalCopies
from relay_compat._threads import start_unlisted, wait_until

_THREAD_EXIT_SECONDS = 0.1
_STALL_SECONDS = 0.5
_HAND_OVER_PATIENCE = 2.5 * HAND_OVER_SECONDS  # from Relay 0.9, a timer first fires after twice its interval
_inherited: list["Sending"] = []  # freeing an exporter of the parent's would wait for threads that a child lacks


class Sending:
    """Starts all the routes, or raises ConfigError and leaves nothing running."""

    def __init__(self, relay: Any, prepared: Prepared, is_replaced: Callable[[], bool]) -> None:
        self._relay, self._prepared, self._is_replaced = relay, prepared, is_replaced
        self.pipelines: list[Pipeline] = []
        self._feeds: list[Feed] = []
        self._storage_receivers: list[Receiver] = []  # Relay's plugin posts to these, also while it closes
        self._subscriptions = ExitStack()
        self._tally = Tally()
        self._reading = ExitStack()  # of events
        self._closing_by = Deadline(0)
        self._is_closing = self._is_abandoned = self._is_closed = False
        try:
            for route in prepared.outputs.routes:
                self._add(route)
        except BaseException:
            self.close()
            raise

    @property
    def _deliveries(self) -> list[Delivery]:
        return [pipeline.delivery for pipeline in self.pipelines]

    @property
    def _events_seen(self) -> int:
        return sum(pipeline.events_taken for pipeline in self.pipelines)

    def subscribe(self) -> None:
        subscribers = self._relay.subscribers
        for pipeline in self.pipelines:
            if pipeline.wants_every_event or pipeline.wants_llm_events:
                from relay_compat._runtime.subscriber import Subscriber

                subscriber = Subscriber(self._relay, pipeline)
                self._subscriptions.callback(subscriber.unsubscribe)
                self._reading.callback(subscriber.close)
        for feed in self._feeds:
            feed.exporter.register(feed.name)
            self._subscriptions.callback(subscribers.deregister, feed.name)
        has_traces = any(pipeline.route.signal == "traces" for pipeline in self.pipelines)
        if has_traces:
            links.exporters.add(self)
            self._subscriptions.callback(links.exporters.discard, self)
            self._subscriptions.callback(self._tally.start(with_calls=is_relay_silent()))
        if any(pipeline.route.sampling.is_partial for pipeline in self.pipelines):
            wrappers = {"create_scope_stack_from_propagation": self._note_remote_parent}
            self._subscriptions.callback(hooks.wrap(hooks.Layer.COUNTING, wrappers))

    def unsubscribe(self) -> None:
        self._subscriptions.close()

    def disown(self) -> None:
        """Leaves the routes to the parent, in a forked child."""
        _inherited.append(self)
        self.unsubscribe()

    def flush(self, deadline: Deadline) -> bool:
        """Delivers all that Relay's subscribers have been handed, and says whether that was done in time.

        A close cuts the wait short. The spool's backlog is waited for too, but doesn't make a flush late. In an
        outage that has already outlasted the timeout, a flush waits for one attempt, or every one would cost that long.
        """
        timeout, began = deadline.left(), time.monotonic()
        self._flush_feeds(self._feeds)
        settled = self._hurry(deadline)

        def is_done() -> bool:
            pairs = zip(self._deliveries, settled, strict=True)
            return all((test() and not each.is_replaying()) or each.is_away(timeout, began) for each, test in pairs)

        wait_until(lambda: is_done() or self._is_closing, deadline.left())
        return all(test() for test in settled)

    def deliver_or_spool(self, deadline: Deadline) -> bool:
        """Saves every finished span by the deadline, for a process that may be about to end. Sending goes on.

        Any thread may call this at any time. It doesn't wait for managed calls in flight. It returns false if
        Relay was still handing over when the time for that ran out.
        """
        has_all = self.await_hand_over(deadline.share(0.75))
        sending = deadline.share(0.8)
        for delivery, is_settled in zip(self._deliveries, self._hurry(sending), strict=True):
            delivery.await_or_spool(is_settled, sending)
        return has_all

    def await_hand_over(self, deadline: Deadline) -> bool:
        """Flushes the feeds, and says whether all that has finished came in time.

        While a managed call holds up Relay's flush, the feeds' timers still hand over what has finished.
        """
        steps_done = 0

        def flush() -> None:
            nonlocal steps_done
            self._relay.subscribers.flush()
            steps_done = 1
            self._flush_feeds(self._feeds)
            steps_done = 2

        def progress() -> int:
            return self._events_seen + sum(pipeline.taken for pipeline in self.pipelines)

        with suppress(RuntimeError):  # early patches of Python 3.12 start no thread during exit
            start_unlisted(flush)
        while not deadline.has_passed():
            before = progress()
            if wait_until(lambda: steps_done == 2, min(_HAND_OVER_PATIENCE, deadline.left())):
                return True
            if not steps_done and progress() == before and not relay_threads.is_dispatching():
                return not forks.in_child()  # a forked child has no managed calls, so there Relay is stuck
        return False

    def begin_closing(self, deadline: Deadline) -> None:
        """From now on nothing waits for a full batch, even if Relay is slow to close. A later deadline counts."""
        self._is_closing, self._closing_by = True, max(self._closing_by, deadline, key=Deadline.left)
        for delivery in self._deliveries:
            delivery.begin_closing(self._closing_by)

    def stop_waiting(self) -> None:
        """Ends a close's wait for its destinations, and spools what they haven't taken."""
        self._closing_by = Deadline(0)
        for delivery in self._deliveries:
            delivery.begin_closing(self._closing_by)
            delivery.spill()

    def stop_feeding(self) -> None:
        """Puts the last of Relay's data in the queues."""
        self.unsubscribe()
        # An event goes to those who had subscribed when it was emitted. A flush of metrics would send them twice.
        self._flush_feeds([feed for feed in self._feeds if feed.pipeline.route.signal != "metrics"])
        for feed in self._feeds:
            feed.close(_THREAD_EXIT_SECONDS)
        for pipeline in self.pipelines:
            pipeline.catch_up()

    def finish(self) -> None:
        """Waits for the destinations, for as long as each deserves and the close's deadline allows."""

        def is_over() -> bool:
            waited_for = [delivery for delivery in self._deliveries if not delivery.may_close()]
            return not waited_for or self._is_abandoned or self._closing_by.has_passed()

        wait_until(is_over, math.inf)  # another thread may move the deadline

    def close(self) -> None:
        """Spools what is left, or else counts it as lost."""
        self.unsubscribe()
        self._reading.close()
        for feed in self._feeds:
            feed.close(_THREAD_EXIT_SECONDS)
        for receiver in self._storage_receivers:
            receiver.close(_THREAD_EXIT_SECONDS)
        for delivery in self._deliveries:
            delivery.close()
        threads_end = Deadline(_THREAD_EXIT_SECONDS)
        for delivery in self._deliveries:
            delivery.join(threads_end)
        self._is_closed = True

    def abandon(self, stopping: Future[Any]) -> None:
        """Gives up at exit, past the deadline.

        The interpreter crashes if Relay is still calling us at its end, and events that are queued can't be called off,
        so they are passed over for as long as they keep coming.
        """
        self.unsubscribe()  # or a daemon thread could keep them coming for ever
        self._is_abandoned, seen = True, None
        while seen != self._events_seen and not stopping.done():
            seen = self._events_seen
            wait([stopping], _STALL_SECONDS)
        for pipeline in self.pipelines:
            if pipeline.wants_every_event:
                pipeline.stats.drop("at most: the process ended before their events were read", len(pipeline.events))
        if not self._is_closed:
            self.stop_waiting()

    def findings(self) -> list[Finding]:
        return [finding for delivery in self._deliveries for finding in delivery.findings()]

    def open_scopes(self) -> int:
        """Returns how many of the scopes that began while it ran had not ended at the close."""
        return len(self._tally.open_scopes) if self._is_closed else 0

    def diagnostics(self) -> list[dict[str, Any]]:
        return [diagnostic for feed in self._feeds for diagnostic in feed.diagnostics()]

    def is_about_a_feed(self, message: str) -> bool:
        """Relay 0.8 repeats its manual exporters' diagnostics in its plugin's report."""
        return any(feed.own_address.search(message) for feed in self._feeds)

    def _add(self, route: Route) -> None:
        stats, options = DeliveryStats(route), self._prepared.options
        setting = route.is_reliable and options.spool
        spool = open_spool(
            setting, route, self._prepared, strips_credentials=options.strip_credentials, lose=stats.drop
        )
        try:
            if route.signal == "trajectories":
                self._add_storage(route, stats, spool)
                return
            self.pipelines.append(pipeline := Pipeline(route, stats, spool, self._is_replaced))
            if route.signal == "events":
                self._feeds.append(StreamFeed(self._relay, pipeline))
            elif not (route.shaping and route.shaping.from_events):
                self._feeds.append(OtlpFeed(self._relay, pipeline))
        except (ImportError, OSError, RuntimeError, ValueError) as problem:
            origin, message = route.destination.table.origin, f"can't be started: {problem}"
            raise ConfigError([error("start-failed", message, field=origin.field or None, path=origin.path)]) from None

    def _add_storage(self, route: Route, stats: DeliveryStats, spool: Spool | None) -> None:
        """Puts a receiver in place of the storage's stand-in. Trajectories end with the plugin that sanitizes them."""
        self.pipelines.append(pipeline := Pipeline(route, stats, spool, lambda: False, self._local_copies.note_lost))
        self._storage_receivers.append(receiver := Receiver(pipeline.take_request))
        for entry in envelope.settings(self._prepared.document)["atif"]["storage"]:
            if entry.get("endpoint") == stand_in_url(route.destination):
                entry["endpoint"] = receiver.url

    @cached_property
    def _local_copies(self) -> LocalCopies:
        return LocalCopies([route for route in self._prepared.outputs.routes if route.signal == "trajectories"])

    def _note_remote_parent(self, proceed: hooks.Function, context: Any) -> Any:
        """Tells the sampler of a trace that another process began."""
        if context.root_uuid and self._tally.open_scopes.isdisjoint([context.root_uuid, context.parent_uuid]):
            sampling.note_remote(UUID(context.root_uuid).bytes)
        return proceed(context)

    def _flush_feeds(self, feeds: list[Feed]) -> None:
        spans_due = self._tally.ended
        self._relay.subscribers.flush()
        for feed in feeds:
            feed.flush(spans_due)

    def _hurry(self, deadline: Deadline) -> list[Callable[[], bool]]:
        """Returns a test for each destination of whether all that is queued now has been dealt with."""
        for pipeline in self.pipelines:
            pipeline.catch_up()
        return [delivery.hurry(deadline) for delivery in self._deliveries]
