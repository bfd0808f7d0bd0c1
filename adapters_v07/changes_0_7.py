"""What 0.7 changed from 0.6."""

from relay_compat._changes import added, changed, gained, guardrail_registrations, intercept_registrations, removed

_EVENT_SANITIZERS = guardrail_registrations("mark_sanitize", "scope_sanitize_start", "scope_sanitize_end")
_TOOL_SANITIZERS = guardrail_registrations("tool_sanitize_request", "tool_sanitize_response")
_LLM_SANITIZERS = guardrail_registrations("llm_sanitize_request", "llm_sanitize_response")
_CONDITIONS = guardrail_registrations("tool_conditional_execution", "llm_conditional_execution")

CHANGES = (
    changed(
        "failing_sanitizer",
        f"{_TOOL_SANITIZERS} {_LLM_SANITIZERS}",
        "A sanitizer that fails omits the payload; 0.6 exported it raw.",
        up="left",
    ),
    changed(
        "llm_sanitizer",
        _LLM_SANITIZERS,
        "An LLM sanitizer takes `(payload, context)`.",
        arguments=(1, 2),
    ),
    changed(
        "async_middleware",
        f"{_EVENT_SANITIZERS} {_TOOL_SANITIZERS} {_LLM_SANITIZERS} {_CONDITIONS} "
        + intercept_registrations("tool_request", "llm_request"),
        "Guardrails and request intercepts may be async, and run on the loop that registered them.",
        down="refused",
        keeps_form=True,
    ),
    changed(
        "plain_callbacks",
        f"tools.execute llm.execute llm.stream_execute {_CONDITIONS} "
        + intercept_registrations(
            "tool_request", "llm_request", "tool_execution", "llm_execution", "llm_stream_execution"
        ),
        "Plain functions run on the caller's loop, not on another thread, and `next` no longer hands on an intercept's "
        "context variables.",
        keeps_form=True,
    ),
    changed(
        "awaitable_middleware",
        "tools.request_intercepts tools.conditional_execution llm.request_intercepts llm.conditional_execution",
        "`request_intercepts` and `conditional_execution` give an awaitable inside a loop.",
    ),
    changed(
        "blocking_flush",
        "subscribers.flush plugin.clear",
        "`flush` and `clear` raise inside a loop.",
    ),
    changed(
        "queued_sanitizers",
        "scope.scope scope.push scope.pop scope.event tools.call tools.call_end llm.call llm.call_end",
        "Sanitizers run after the call that made the event, on that call's loop.",
        down="left",
        keeps_form=True,
    ),
    changed(
        "credential_headers",
        "subscribers.register scope_local.register_subscriber AtofExporter AtifExporter",
        "Credential headers are kept out of events.",
        up="left",
        keeps_form=True,
    ),
    changed(
        "codec_error",
        "llm.call_end",
        "`llm.call_end` no longer raises when its response codec fails.",
        keeps_form=True,
    ),
    changed(
        "typed_exporter",
        "OpenTelemetryConfig OpenTelemetrySubscriber",
        "A manual span exporter's config needs a type and an endpoint.",
    ),
    removed("OpenInferenceConfig OpenInferenceSubscriber", "the manual OpenInference exporter", "openinference"),
    removed("observability.OtlpConfig observability.MarkProjection", "version 2's OTLP sections", "otlp_section"),
    added(
        "observability.OpenTelemetrySectionConfig observability.OpenTelemetryEndpointConfig",
        "version 3's typed endpoints",
        "typed_endpoints",
    ),
    changed(
        "config_version_3",
        "observability.ObservabilityConfig",
        "`ObservabilityConfig` writes version 3, and has no `openinference`.",
    ),
    gained(
        "observability.ObservabilityConfig", "full payloads", {"enable_full_payloads": False}, "adapted", since="0.7.1"
    ),
    added("subscribers.flush_async", "flushing from a loop", "flush_async"),
    added("plugin.clear_async", "clearing from a loop", "host"),
    added("plugin.RuntimeDiagnostic", "the type of a runtime diagnostic", "typed_dict"),
    added(
        "LlmSanitizeRequestContext LlmSanitizeResponseContext",
        "the types of a sanitizer's context",
        "sanitizer_context",
    ),
    added("LlmCodecIdentity LlmSanitizeRequestCodec LlmSanitizeResponseCodec", "codecs in a sanitizer"),
    added(
        "PropagationContext capture_propagation_context capture_propagation_context_with_root "
        "create_scope_stack_from_propagation fork_asyncio_context use_scope_stack",
        "scope propagation",
        "propagation",
    ),
    added("adaptive.ResponseCacheConfig", "the response cache"),
    gained("adaptive.AdaptiveConfig", "the response cache", {"response_cache": None}),
    added("plugin.load_dynamic_plugin_activation_specs", "reading dynamic plugins from a file", "dynamic_specs"),
)
