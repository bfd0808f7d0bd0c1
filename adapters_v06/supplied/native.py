"""Builds one of Relay's own manual subscribers so that it batches, as the plugin's do.

Built on a Python thread, it would post each span by itself and hold up every other output until it had an answer.
Relay gives it a queue and a thread only if it is built on a thread of Relay's async runtime.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from relay_compat._document.hub import Endpoint
from relay_compat._registry import bind
from relay_compat._runtime import exits, forks, variables

relay = bind("adapters_v06")

QUEUE_SIZE = 32_768
_CLASSES = {
    "full": (relay.OpenTelemetryConfig, relay.OpenTelemetrySubscriber),
    "openinference": (relay.OpenInferenceConfig, relay.OpenInferenceSubscriber),
}
_DELAY_MILLIS = 50
_TIMEOUT_MILLIS = 600_000  # a batch that Relay gave up on would be lost uncounted


def subscriber(endpoint: Endpoint, url: str) -> Any:
    """It posts the endpoint's spans to a loopback `url`: at short intervals, and all that it has queued each time."""
    new_config, new_subscriber = _CLASSES[endpoint.type]
    config = new_config()
    config.endpoint, config.timeout_millis = url, _TIMEOUT_MILLIS
    config.attribute_mappings = [{"key": each.key, "alias": each.alias} for each in endpoint.attribute_mappings]
    settings = {
        "OTEL_BSP_MAX_QUEUE_SIZE": str(QUEUE_SIZE),
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": str(QUEUE_SIZE),
        "OTEL_BSP_SCHEDULE_DELAY": str(_DELAY_MILLIS),
        "NO_PROXY": urlsplit(url).hostname,  # Relay would send even this request to HTTP_PROXY
    }
    variables.apply(settings)
    try:
        return _on_runtime_thread(lambda: new_subscriber(config))
    finally:
        variables.restore(settings)


def _on_runtime_thread(job: Callable[[], Any]) -> Any:
    """Any awaitable of Relay's wakes its loop from such a thread, and this one does nothing else."""
    outcome: Future[Any] = Future()

    class Loop(asyncio.SelectorEventLoop):
        def call_soon_threadsafe(self, *call: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
            try:
                outcome.set_result(job())
            except BaseException as problem:  # the loop must be woken all the same
                outcome.set_exception(problem)
            return super().call_soon_threadsafe(*call, **options)

    async def await_relay() -> None:
        await relay.adaptive.AdaptiveRuntime({}).shutdown()

    forks.note_started()
    exits.guard()
    with asyncio.Runner(loop_factory=Loop) as runner:
        runner.run(await_relay())
    return outcome.result()
