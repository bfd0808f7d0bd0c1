"""The OTLP endpoints that Relay 0.6's plugin can't run: `gen_ai`, and further ones of a type that it has.

Each has its own subscriber, queue and thread, so that none can hold up another.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait

from adapters_v06.supplied.exporter import Exporter
from adapters_v06.supplied.transports import Grpc, Http, Transport
from relay_compat._document import urls
from relay_compat._document.hub import Endpoint
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error

_THREAD_EXIT_SECONDS = 0.2  # kept back from a close's time for delivering
_UNDO_SECONDS = 2


class Supplied:
    """Running endpoints. Flush Relay's subscribers before `flush` or `close`; neither starts a thread."""

    def __init__(self) -> None:
        self._exporters: list[Exporter] = []

    def findings(self) -> list[Finding]:
        """What has been lost so far."""
        return [finding for exporter in self._exporters for finding in exporter.outbox.losses.findings()]

    def flush(self, timeout: float) -> bool:
        """Sends what is queued, and tells whether that ended in time."""
        left = _countdown(timeout)
        # Half, so that a stuck subscriber of the application's leaves time to send what we have.
        _, stuck = wait([exporter.hop.flush() for exporter in self._exporters if exporter.hop], left() / 2)
        for exporter in self._exporters:
            exporter.catch_up()
            exporter.outbox.hurry()
        return all(exporter.outbox.wait(left()) for exporter in self._exporters) and not stuck

    def close(self, timeout: float) -> None:
        """Delivers what it can in the time, and counts the rest as lost."""
        left = _countdown(max(timeout, _THREAD_EXIT_SECONDS))
        for exporter in self._exporters:
            exporter.unsubscribe()
        self.flush(max(timeout - _THREAD_EXIT_SECONDS, timeout / 2))
        for exporter in self._exporters:
            exporter.close(left)

    def _add(self, endpoint: Endpoint) -> None:
        try:
            self._exporters.append(Exporter(endpoint, _transport(endpoint)))
            self._exporters[-1].subscribe()
        except (OSError, RuntimeError, ValueError) as problem:
            raise _refusal(endpoint, "start-failed", f"can't be started: {problem}") from None


def start(endpoints: Sequence[Endpoint]) -> Supplied:
    """Starts all of them, or raises ConfigError and leaves nothing running."""
    supplied = Supplied()
    try:
        for endpoint in endpoints:
            supplied._add(endpoint)
    except BaseException:
        supplied.close(_UNDO_SECONDS)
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
