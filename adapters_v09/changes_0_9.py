"""What 0.9 changed from 0.8."""

from relay_compat._changes import added, changed, gained, intercept_registrations, removed

_SIGNAL_ENDPOINT = "observability.OpenTelemetrySignalEndpointConfig"

CHANGES = (
    added("ToolExecutionContext", "the type of a tool intercept's context", "tool_context"),
    changed(
        "tool_intercept",
        intercept_registrations("tool_execution"),
        "A tool execution intercept takes `(context, next)`, not `(name, args, next)`.",
        arguments=(3, 2),
    ),
    changed(
        "intercepted_call_id",
        "tools.execute typed.tool_execute",
        "A tool execution intercept is told the call's id.",
        up="left",
        keeps_form=True,
    ),
    changed(
        "plain_http",
        "OpenTelemetryConfig OpenTelemetryLogConfig OpenTelemetryMetricConfig AtofExporterConfig",
        "Plain HTTP to another host is refused; only 0.11 can be told to allow it.",
        down="left",
    ),
    changed(
        "owning_handle",
        "plugin.initialize",
        "`initialize` gives a handle that must be kept, and raises while another is active.",
    ),
    changed("validate_report", "plugin.validate", "`validate` nests its report under `config`."),
    removed("plugin.clear plugin.clear_async plugin.plugin plugin.report", "the one global configuration", "host"),
    added("plugin.activate plugin.validate_exact", "activation as a block, and validation without files", "host"),
    added(
        "plugin.PluginHostReport plugin.DynamicPluginCheckState plugin.DynamicPluginFailure "
        "plugin.DynamicPluginValidationReport plugin.DynamicPluginValidationStatus",
        "the types of the host's report",
        "typed_dict",
    ),
    removed("plugin.initialize_with_dynamic_plugins", "dynamic plugins given in code"),
    removed(
        "plugin.DynamicPluginActivationSpec plugin.load_dynamic_plugin_activation_specs",
        "reading dynamic plugins from a file",
        "dynamic_specs",
    ),
    added("capture_rootless_propagation_context", "propagation without the root", "propagation"),
    changed("rooted_propagation", "capture_propagation_context", "`capture_propagation_context` includes the root."),
    gained("pii_redaction.BuiltinConfig", "redaction presets", {"preset": None}, position=0),
    gained(
        "pii_redaction.BuiltinConfig",
        "redaction of marks and metrics",
        {"custom_mark_payload_policy": None, "metric_string_attribute_allowlist": None},
    ),
    gained(
        "observability.AtofStreamSinkConfig observability.AtofEndpointConfig observability.HttpStorageConfig "
        f"observability.OpenTelemetryEndpointConfig {_SIGNAL_ENDPOINT}",
        "headers from files",
        {"header_file": {}},
        "adapted",
    ),
    gained(
        _SIGNAL_ENDPOINT, "metadata as a resource", {"promote_resource_metadata_prefixes": []}, "adapted", since="0.9.1"
    ),
    added(
        "OpenTelemetryConfig.header_env OpenTelemetryConfig.set_header_from_env "
        "OpenTelemetryLogConfig.header_env OpenTelemetryLogConfig.set_header_from_env "
        "OpenTelemetryMetricConfig.header_env OpenTelemetryMetricConfig.set_header_from_env",
        "a manual exporter's headers from the environment",
    ),
    added("adaptive.ResponseCacheKeyStrategy", "the response cache's key strategies"),
    added(
        "integrations.langgraph.create_tool_node integrations.langgraph.wrap_tool_call "
        "integrations.langgraph.awrap_tool_call",
        "LangGraph's managed tool node",
    ),
)
