"""`nemo_relay.subscribers`, the same on every release, with deadlines."""

import logging

from relay_compat._deadline import checked_timeout
from relay_compat._runtime import callbacks, draining
from relay_compat._runtime.calls import Callback, calls
from relay_compat._written_for.views import other_names

__getattr__, __dir__ = other_names(globals())


def register(name: str, callback: Callback) -> None:
    """Has `callback(event)` called for every later event, on a thread of Relay's."""
    calls().relay.subscribers.register(name, callbacks.subscriber(name, callback))


def deregister(name: str) -> bool:
    """Removes a subscriber, and tells whether there was one. It still gets the events that are already queued."""
    return bool(calls().relay.subscribers.deregister(name))


def flush(timeout: float = draining.DEFAULT_TIMEOUT) -> bool:
    """Waits until subscribers have had every event so far, and tells whether they have. It sends no OTLP batch."""
    return _succeeded(draining.wait(checked_timeout(timeout)))


async def flush_async(timeout: float = draining.DEFAULT_TIMEOUT) -> bool:
    """`flush`, without blocking the event loop."""
    return _succeeded(await draining.wait_async(checked_timeout(timeout)))


def _succeeded(obstacle: str | None) -> bool:
    if obstacle:
        logging.getLogger("relay_compat").warning("flush gave up, as %s", obstacle)
    return not obstacle
