"""The OTLP endpoints that Relay 0.6's plugin can't run: `gen_ai`, and further ones of a type that it has.

Events become spans in a `Feed`, and each endpoint has its own `Outbox`, so that none can hold up another.
"""

import time
from collections.abc import Callable, Hashable, Sequence

from adapters_v06.supplied.feed import Feed, shape
from adapters_v06.supplied.outbox import Outbox
from adapters_v06.supplied.transports import Grpc, Http, Transport
from relay_compat._config import urls
from relay_compat._config.hub import Endpoint
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error

_THREAD_EXIT_SECONDS = 0.2


class Supplied:
    """Running endpoints. Flush Relay's subscribers before `flush` or `close`; neither starts a thread."""

    def __init__(self) -> None:
        self._feeds: dict[Hashable, Feed] = {}
        self._outboxes: list[Outbox] = []

    def findings(self) -> list[Finding]:
        """What has been lost so far."""
        return [finding for outbox in self._outboxes for finding in outbox.findings()]

    def flush(self, timeout: float) -> bool:
        """Sends what is queued, and tells whether that ended in time."""
        left = _countdown(timeout)
        for outbox in self._outboxes:
            outbox.hurry()
        return all(outbox.wait(left()) for outbox in self._outboxes)

    def close(self, timeout: float) -> None:
        """Delivers what it can in the time, and counts the rest as lost."""
        feeds, self._feeds = self._feeds.values(), {}
        for feed in feeds:
            feed.unsubscribe()
        self.flush(max(timeout - _THREAD_EXIT_SECONDS, timeout / 2))
        left = _countdown(_THREAD_EXIT_SECONDS)
        for outbox in self._outboxes:
            outbox.close(left())
        for feed in feeds:
            feed.close(left())

    def _add(self, endpoint: Endpoint) -> None:
        outbox = Outbox(endpoint, _transport(endpoint))
        self._outboxes.append(outbox)
        if (key := shape(endpoint)) not in self._feeds:
            self._feeds[key] = Feed(endpoint)
            self._feeds[key].subscribe()
        self._feeds[key].outboxes.append(outbox)


def start(endpoints: Sequence[Endpoint]) -> Supplied:
    """Starts all of them, or raises ConfigError and leaves nothing running."""
    supplied = Supplied()
    try:
        for endpoint in endpoints:
            try:
                supplied._add(endpoint)
            except (OSError, RuntimeError, ValueError) as problem:
                raise _refusal(endpoint, "activation-failed", f"can't be started: {problem}") from None
    except BaseException:
        supplied.close(0)
        raise
    return supplied


def _transport(endpoint: Endpoint) -> Transport:
    url = urls.split(endpoint.endpoint)
    if url is None or url.scheme not in ("http", "https"):
        raise _refusal(endpoint, "invalid-url", "should have an http:// or https:// URL")
    if endpoint.transport != "grpc":
        return Http(endpoint)
    if endpoint.type != "gen_ai":
        cause = f"is a {endpoint.type} endpoint over gRPC, which only Relay 0.6's plugin can run"
        raise _refusal(endpoint, "unsupported-by-release", cause, 'use transport = "http_binary"')
    try:
        return Grpc(endpoint)
    except ImportError:
        cause = "is a gen_ai endpoint over gRPC, which on Relay 0.6 needs grpcio"
        raise _refusal(endpoint, "missing-extra", cause, "install relay-compat[grpc]") from None


def _refusal(endpoint: Endpoint, code: str, message: str, hint: str | None = None) -> ConfigError:
    origin = endpoint.origin
    return ConfigError([error(code, message, field=origin.field or None, path=origin.path, hint=hint)])


def _countdown(seconds: float) -> Callable[[], float]:
    deadline = time.monotonic() + seconds
    return lambda: max(deadline - time.monotonic(), 0)
