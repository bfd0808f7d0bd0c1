"""The step between 0.6 and 0.7."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

from adapters_v07.api import call_ends, config_classes, middleware
from relay_compat._runtime import draining
from relay_compat._runtime.calls import Callback, SanitizerContext, calls
from relay_compat._runtime.worker import is_on_a_loop
from relay_compat._surface import refusals
from relay_compat._surface.api import Api, Step
from relay_compat._surface.steps import Steps
from relay_compat._surface.wrapping import around, by_name, each_callback


def _flush_anywhere(flush: Callback) -> None:
    if not is_on_a_loop():
        flush()
    elif obstacle := draining.wait(draining.DEFAULT_TIMEOUT):
        refusals.warn_once(f"flush gave up, as {obstacle}")


def _flush_outside_loops(flush: Callback) -> None:
    if is_on_a_loop():
        raise RuntimeError("subscribers.flush() would block the running event loop; await subscribers.flush_async()")
    flush()


async def flush_async() -> None:
    """Waits until subscribers have had every event so far, while the loop goes on."""
    await draining.wait_async(threading.TIMEOUT_MAX / 2)


def _without_credentials(below: Api, name: str) -> Any:
    """These names are the ways to events that don't strip credentials themselves, as an activation does."""
    _strip_for_good()
    return below[name]


_strip_for_good = cache(lambda: calls().strip_credentials())


def _late(module: str, step: str) -> Step:
    """A program that never touches these names shouldn't wait for their imports."""
    return lambda below, name: getattr(import_module(f"{__package__}.{module}"), step)(below, name)


STEPS = Steps(
    up={
        "llm_sanitizer": each_callback(lambda sanitizer: lambda payload, _context: sanitizer(payload)),
        "async_middleware": around(middleware.call_without_loop),
        "awaitable_middleware": around(middleware.call_without_loop),
        "queued_sanitizers": by_name(
            {"scope.scope": around(middleware.BlockWithoutLoop)}, around(middleware.call_without_loop)
        ),
        "blocking_flush": around(_flush_anywhere),
        "codec_error": around(call_ends.raising),
        "typed_exporter": _late("exporters", "untyped"),
        "openinference": _late("exporters", "untyped"),
        "otlp_section": config_classes.otlp_section,
        "config_version_3": config_classes.version_2,
    },
    down={
        "llm_sanitizer": each_callback(middleware.taking_context),
        "failing_sanitizer": middleware.failing_closed,
        "async_middleware": middleware.refusing_async,
        "awaitable_middleware": around(middleware.awaitable_in_a_loop),
        "blocking_flush": around(_flush_outside_loops),
        "credential_headers": _without_credentials,
        "codec_error": around(call_ends.quiet),
        "typed_exporter": _late("exporters", "typed"),
        "typed_endpoints": config_classes.typed_endpoints,
        "config_version_3": config_classes.version_3,
        "dynamic_specs": _late("dynamic_plugins", "supply"),
        "flush_async": lambda _below, _name: flush_async,
        "sanitizer_context": lambda _below, _name: SanitizerContext,
    },
)
