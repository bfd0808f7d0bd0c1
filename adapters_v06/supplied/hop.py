"""Takes the spans of one of Relay's own manual subscribers, so that they are exactly the native ones.

Such a subscriber posts each span as it ends, and holds up every other output until it has an answer. So it posts to a
loopback server in this process, which answers at once.
"""

import asyncio
import os
import re
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._config.hub import Endpoint
from relay_compat._registry import bind

relay = bind("adapters_v06")

_LOOPBACK = "127.0.0.1"
_NATIVE = {
    "full": (relay.OpenTelemetryConfig, relay.OpenTelemetrySubscriber),
    "openinference": (relay.OpenInferenceConfig, relay.OpenInferenceSubscriber),
}
_PATIENCE_MILLIS = 600_000  # the answer needs the GIL, and a span that Relay gave up on would be lost uncounted
_ACCEPTED = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"


class Hop:
    def __init__(self, endpoint: Endpoint, take: Callable[[Span], None]) -> None:
        self._take = take
        path = f"/{secrets.token_hex()}"  # other local users can reach the port
        self._head = re.compile(rb"POST %s .*\ncontent-length: (\d+)" % path.encode(), re.DOTALL)
        with socket.create_server((_LOOPBACK, 0)) as listener:
            self.subscriber = _native_subscriber(endpoint, f"http://{_LOOPBACK}:{listener.getsockname()[1]}{path}")
            self._listener = listener.dup()
        self._loop = asyncio.SelectorEventLoop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="relay-compat-hop", daemon=True)
        self._thread.start()

    def close(self, timeout: float) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(timeout)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())
        with suppress(RuntimeError):
            self.subscriber.shutdown()  # here, because it waits for every other subscriber

    async def _serve(self) -> None:
        with closing(await asyncio.start_server(self._converse, sock=self._listener)):
            await self._stopping.wait()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(EOFError, OSError, asyncio.LimitOverrunError, asyncio.CancelledError):
            while head := self._head.match(await reader.readuntil(b"\r\n\r\n")):
                for sender in ExportTraceServiceRequest.FromString(
                    await reader.readexactly(int(head[1]))
                ).resource_spans:
                    for span in sender.scope_spans[0].spans:
                        self._take(span)
                writer.write(_ACCEPTED)


def _native_subscriber(endpoint: Endpoint, url: str) -> Any:
    new_config, new_subscriber = _NATIVE[endpoint.type]
    config = new_config()
    config.endpoint, config.timeout_millis = url, _PATIENCE_MILLIS
    config.attribute_mappings = [{"key": each.key, "alias": each.alias} for each in endpoint.attribute_mappings]
    with _past_any_proxy():
        return new_subscriber(config)


@contextmanager
def _past_any_proxy() -> Iterator[None]:
    """Relay would send even a loopback request to `HTTP_PROXY`. It reads these variables as it builds a client."""
    written = os.environ.get("NO_PROXY")
    os.putenv("NO_PROXY", f"{_LOOPBACK},{written or os.environ.get('no_proxy', '')}")
    try:
        yield
    finally:
        os.unsetenv("NO_PROXY") if written is None else os.putenv("NO_PROXY", written)
