"""The steps between 0.6 and 0.7: the classes that write OTLP settings, ending a call, and flushing."""

import threading
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Literal

from adapters_v07 import middleware, plain_callbacks
from adapters_v07.loops import without_loop
from relay_compat._runtime import draining
from relay_compat._runtime.calls import Callback, SanitizerContext, calls
from relay_compat._runtime.threads import is_on_a_loop
from relay_compat._written_for import refusals
from relay_compat._written_for.api import Api, Step
from relay_compat._written_for.steps import Steps, to_settings, with_defaults, with_fields, without_fields
from relay_compat._written_for.wrapping import around, by_name, each_callback, fitting

MarkProjection = Literal["inherit", "event", "tool"]


class _Written:
    def to_dict(self: Any) -> dict[str, Any]:
        return dict(to_settings({each.name: getattr(self, each.name) for each in fields(self)}))


# Programs may pass these by position, so the order is Relay's.
@dataclass
class OtlpConfig(_Written):
    enabled: bool = False
    mark_projection: MarkProjection = "inherit"
    mark_exclude_names: list[str] = field(default_factory=["llm.chunk"].copy)
    transport: str = "http_binary"
    endpoint: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    resource_attributes: dict[str, str] = field(default_factory=dict)
    service_name: str = "nemo-relay"
    service_namespace: str | None = None
    service_version: str | None = None
    instrumentation_scope: str | None = None
    timeout_millis: int = 3000
    attribute_mappings: list[dict[str, str]] = field(default_factory=list)


@dataclass
class OpenTelemetryEndpointConfig(_Written):
    type: str
    endpoint: str
    mark_projection: MarkProjection = "inherit"
    mark_exclude_names: list[str] = field(default_factory=["llm.chunk"].copy)
    attribute_mappings: list[dict[str, str]] = field(default_factory=list)
    transport: str = "http_binary"
    service_name: str = "unknown_service"
    service_namespace: str | None = None
    service_version: str | None = None
    instrumentation_scope: str = "opentelemetry"
    timeout_millis: int = 3000
    headers: dict[str, str] = field(default_factory=dict)
    header_env: dict[str, str] = field(default_factory=dict)
    resource_attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class OpenTelemetrySectionConfig(_Written):
    enabled: bool = False
    endpoints: list[OpenTelemetryEndpointConfig] = field(default_factory=list)


def _otlp_section(_below: Api, name: str) -> Any:
    return OtlpConfig if name.endswith("OtlpConfig") else MarkProjection


def _typed_endpoints(_below: Api, name: str) -> Any:
    return OpenTelemetrySectionConfig if name.endswith("SectionConfig") else OpenTelemetryEndpointConfig


def _version_2(below: Api, name: str) -> Any:
    return with_fields(with_defaults(below[name], version=2), {"openinference": None}, position=4)


def _version_3(below: Api, name: str) -> Any:
    return without_fields(with_defaults(below[name], version=3), "openinference")


def _ending_loudly(call_end: Callback, handle: Any, response: Any, **options: Any) -> None:
    """Ends an LLM call, and raises if its response codec fails, as 0.6 does.

    Later lines decode afterwards, and only log. So the response is tried now, and one that fails is waited for.
    """
    codec = options.get("response_codec")
    if codec is None or options.get("annotated_response") is not None or not (failure := _failure(codec, response)):
        call_end(handle, response, **options)
        return
    decoded = []  # a sanitizer comes first, and may make it decodable

    def decode_response(sanitized: Any) -> Any:
        decoded.append(codec.decode_response(sanitized))
        return decoded[0]

    call_end(handle, response, **options | {"response_codec": SimpleNamespace(decode_response=decode_response)})
    draining.wait(1)
    if not decoded:
        raise RuntimeError(
            f"internal error: decode_response() failed: {type(failure).__name__}: {failure}"
        ) from failure


def _failure(codec: Any, response: Any) -> Exception | None:
    try:
        codec.decode_response(response)
    except Exception as error:
        return error
    return None


def _ending_quietly(call_end: Callback, handle: Any, response: Any, **options: Any) -> None:
    """Ends an LLM call, and only logs a failure of its response codec, as lines from 0.7 do."""
    try:
        call_end(handle, response, **options)
    except RuntimeError as error:
        if options.get("response_codec") is None or not str(error).startswith("internal error"):
            raise
        refusals.warn_once("a response codec failed in llm.call_end; the span ended with no annotation")


def _registering_without_loop(below: Api, name: str) -> Callback:
    """Wraps a registration function. A 0.6 program's sanitizers are plain, and it may block its loop in a flush."""
    register = around(middleware.call_without_loop)(below, name)
    return fitting(register, without_loop) if "sanitize" in name else register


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
    """Strips credentials from now on, since these names give events with no activation to do that."""
    _strip_for_good()
    return below[name]


_strip_for_good = cache(lambda: calls().strip_credentials())


def _late(module: str, step: str) -> Step:
    """Names a step in a module that is imported on first use, since most programs never need it."""
    return lambda below, name: getattr(import_module(f"{__package__}.{module}"), step)(below, name)


STEPS = Steps(
    up={
        "llm_sanitizer": each_callback(lambda sanitizer: without_loop(lambda payload, _context: sanitizer(payload))),
        "async_middleware": _registering_without_loop,
        "plain_callbacks": plain_callbacks.on_threads,
        "awaitable_middleware": around(middleware.call_without_loop),
        "queued_sanitizers": by_name(
            {"scope.scope": around(middleware.BlockWithoutLoop)}, around(middleware.call_without_loop)
        ),
        "blocking_flush": around(_flush_anywhere),
        "codec_error": around(_ending_loudly),
        "typed_exporter": _late("exporters", "untyped"),
        "openinference": _late("exporters", "untyped"),
        "otlp_section": _otlp_section,
        "config_version_3": _version_2,
    },
    down={
        "llm_sanitizer": each_callback(middleware.taking_context),
        "failing_sanitizer": middleware.failing_closed,
        "async_middleware": middleware.refusing_async,
        "plain_callbacks": plain_callbacks.on_the_loop,
        "awaitable_middleware": around(middleware.awaitable_in_a_loop),
        "blocking_flush": around(_flush_outside_loops),
        "credential_headers": _without_credentials,
        "codec_error": around(_ending_quietly),
        "typed_exporter": _late("exporters", "typed"),
        "typed_endpoints": _typed_endpoints,
        "config_version_3": _version_3,
        "dynamic_specs": _late("dynamic_plugins", "supply"),
        "flush_async": lambda _below, _name: flush_async,
        "sanitizer_context": lambda _below, _name: SanitizerContext,
    },
)
