"""What 0.11 changed from 0.10."""

from relay_compat._changes import added, changed, gained

_OTLP_CONFIGS = ("OpenTelemetryConfig", "OpenTelemetryLogConfig", "OpenTelemetryMetricConfig")
_MANUAL_CONFIGS = (*_OTLP_CONFIGS, "AtofExporterConfig", "AtofStreamSinkConfig")

CHANGES = (
    changed(
        "allowed_types",
        "typed.BestEffortAnyCodec",
        "`BestEffortAnyCodec` rebuilds only the classes in `allowed_types`.",
    ),
    changed("null_fields", "typed.DataclassCodec", "`DataclassCodec` keeps fields that are `None`.", since="0.11.2"),
    changed(
        "finalizer_errors",
        "llm.stream_execute typed.llm_stream_execute",
        "A stream finalizer's error reaches the caller.",
        keeps_form=True,
        since="0.11.2",
    ),
    changed(
        "closed_source",
        "typed.llm_stream_execute",
        "A typed stream closes its source when it ends.",
        keeps_form=True,
        since="0.11.2",
    ),
    changed(
        "tool_envelope",
        "integrations.langchain integrations.langgraph integrations.deepagents",
        "The integrations wrap a tool's result in a new JSON envelope, which intercepts see.",
        up="left",
        down="left",
    ),
    gained(
        "integrations.deepagents.add_nemo_relay_integration",
        "the position of Relay's Deep Agents middleware",
        {"position": "inner"},
        "adapted",
        key="middleware_position",
    ),
    changed(
        "log_memory",
        "observability.OpenTelemetryLogSectionConfig",
        "The config class of logs writes its `completed_span_context_ttl_millis`.",
        up="left",
        since="0.11.2",
    ),
    gained("AtofStreamSinkConfig", "a manual ATOF sink's `allow_insecure`", {"allow_insecure": False}, "dropped"),
    added(" ".join(f"{name}.allow_insecure" for name in _MANUAL_CONFIGS), "`allow_insecure`", "always_allowed"),
    gained("observability.ObservabilityConfig", "hosts for plain HTTP", {"insecure_http_hosts": None}, "adapted"),
    gained(
        "observability.AtifConfig",
        "leaner trajectories",
        {"include_observed_events": True, "include_llm_requests": True},
        "adapted",
    ),
    added(
        "OpenTelemetryTlsConfig observability.OpenTelemetryTlsConfig "
        + " ".join(f"{name}.tls" for name in _OTLP_CONFIGS),
        "TLS settings",
    ),
    gained(
        "observability.OpenTelemetryEndpointConfig observability.OpenTelemetrySignalEndpointConfig",
        "TLS settings",
        {"tls": None},
        "adapted",
    ),
    added("observability.OpenTelemetryFileSinkConfig", "the config class of an OTLP file sink"),
    gained("observability.OpenTelemetrySectionConfig", "OTLP file sinks", {"file_sinks": []}, "adapted"),
    added(
        "ExporterRuntimeDiagnostic ExporterRuntimeDiagnostics",
        "the new names of an exporter's diagnostics",
        "renamed_diagnostics",
        since="0.11.2",
    ),
    changed(
        "deprecated_diagnostics",
        "OpenTelemetryRuntimeDiagnostic OpenTelemetryRuntimeDiagnostics",
        "The old names of an exporter's diagnostics give a `DeprecationWarning`.",
        down="left",
        since="0.11.2",
    ),
    added("AtofExporter.runtime_diagnostics", "an ATOF exporter's diagnostics", since="0.11.2"),
    added("diagnostics", "the diagnostics store", are_modules=True),
    gained("plugin.PluginConfig", "the diagnostics store", {"diagnostics": None}),
    added("ScopeStackEntry ScopeStackSnapshot current_scope_stack_snapshot", "scope stack snapshots"),
    gained("llm.call", "a manual LLM call's request codec", {"codec": None}),
    added("integrations.google_adk", "the Google ADK integration", are_modules=True),
)
