"""What 0.8 changed from 0.7."""

from relay_compat._changes import CONTEXT, added, changed, gained, intercept_registrations

_ENDPOINT = "observability.OpenTelemetryEndpointConfig"

CHANGES = (
    added("ToolExecutionResult", "the wrapper of a tool's result", "result_class"),
    changed(
        "tool_result",
        f"tools.execute tools.call_end typed.tool_execute {intercept_registrations('tool_execution')}",
        "Tools, their callers and an intercept's `next` exchange a `ToolExecutionResult`.",
    ),
    gained("ToolExecutionInterceptOutcome", "a tool result's annotation", {"annotation": None}, "dropped"),
    added("ToolExecutionInterceptOutcome.annotation", "reading an outcome's annotation", "never_set"),
    gained(
        "tools.execute typed.tool_execute", "a managed call's id", {"tool_call_id": None}, "dropped", key="tool_call_id"
    ),
    added("LogSeverity", "the names of severities", "severities"),
    added("DataSchema", "the type of a mark's schema", "typed_dict"),
    gained(
        "scope.event PendingMarkSpec",
        "a mark's schema and severity",
        {"data_schema": None, "severity": None},
        "dropped",
    ),
    added(
        "MarkEvent.severity PendingMarkSpec.severity PendingMarkSpec.data_schema",
        "reading a mark's schema and severity",
        "never_set",
    ),
    changed("config_version_4", "observability.ObservabilityConfig", "`ObservabilityConfig` writes version 4."),
    changed(
        "project_file",
        "plugin.initialize plugin.plugin",
        "`.nemo-relay/plugins.toml` is no longer read.",
        down="left",
    ),
    gained(
        _ENDPOINT,
        "an endpoint's batching and promoted metadata",
        {
            "max_queue_size": None,
            "max_export_batch_size": None,
            "scheduled_delay_millis": None,
            "completed_span_context_ttl_millis": None,
            "promote_metadata_prefixes": [],
        },
        "adapted",
    ),
    gained(_ENDPOINT, "metadata as a resource", {"promote_resource_metadata_prefixes": []}, "adapted", since="0.8.1"),
    added(
        "OpenTelemetryConfig.completed_span_context_ttl_millis OpenTelemetryConfig.promote_metadata_prefixes",
        "a manual exporter's promoted metadata and span memory",
    ),
    added("OpenTelemetryConfig.promote_resource_metadata_prefixes", "a manual exporter's resource", since="0.8.1"),
    added(
        "OpenTelemetryRuntimeDiagnostic OpenTelemetryRuntimeDiagnostics OpenTelemetrySubscriber.runtime_diagnostics",
        "a span exporter's diagnostics",
    ),
    added("scope.metric MetricKind MetricMeasurement MetricTemporality MetricValueType", "metrics"),
    added(
        "OpenTelemetryLogConfig OpenTelemetryLogSubscriber OpenTelemetryMetricConfig OpenTelemetryMetricSubscriber "
        "observability.OpenTelemetryLogSectionConfig observability.OpenTelemetryMetricSectionConfig "
        "observability.OpenTelemetrySignalEndpointConfig",
        "log and metric export",
    ),
    gained(
        "observability.OpenTelemetrySectionConfig", "log and metric export", {"logs": None, "metrics": None}, "adapted"
    ),
    added("event_metadata", "event metadata injectors", are_modules=True),
    added(
        "EventMetadata EventMetadataInjectorCallback EventMetadataScalar EventMetadataValue "
        "scope_local.register_event_metadata_injector scope_local.deregister_event_metadata_injector "
        f"{CONTEXT}.register_event_metadata_injector",
        "event metadata injectors",
    ),
    added("runtime_registrations", "control of runtime registrations", are_modules=True),
    added(f"{CONTEXT}.register_conditional_middleware_guardrail", "control of runtime registrations"),
    added("capture_traceparent PropagationContext.to_traceparent", "W3C trace context", "propagation"),
    added("codecs.GeminiGenerateContentCodec codecs.OCIGenAIChatCodec", "the Gemini and OCI codecs"),
    added("adaptive.ToolCacheConfig adaptive.ToolClass adaptive.ToolOverride", "the tool cache"),
    gained("adaptive.ResponseCacheConfig", "the tool cache", {"tools": None}),
    gained("pii_redaction.BuiltinConfig", "redaction by glob", {"target_path_globs": []}, position=2, since="0.8.1"),
)
