"""What 0.10 changed from 0.9."""

from relay_compat._changes import added, changed, gained, guardrail_registrations, intercept_registrations

CHANGES = (
    added("LlmExecutionContext", "the type of an LLM intercept's context", "llm_context"),
    added("LlmRequestContext LlmResponseContext", "codecs in an LLM intercept"),
    changed(
        "llm_intercept",
        intercept_registrations("llm_execution"),
        "An LLM execution intercept takes `(name, request, context, next)`, not `(name, request, next)`.",
        arguments=(3, 4),
    ),
    changed(
        "stream_intercept",
        intercept_registrations("llm_stream_execution"),
        "A stream intercept takes `(name, request, context, next)`, not `(request, next)`.",
        arguments=(2, 4),
    ),
    changed(
        "intercepted_name",
        "llm.stream_execute typed.llm_stream_execute",
        "A stream intercept is told the call's name.",
        up="left",
        keeps_form=True,
    ),
    changed(
        "callback_errors",
        "tools.execute llm.execute llm.stream_execute typed.tool_execute typed.llm_execute typed.llm_stream_execute "
        "tools.request_intercepts tools.conditional_execution llm.request_intercepts llm.conditional_execution "
        + intercept_registrations(
            "tool_execution", "llm_execution", "llm_stream_execution", "tool_request", "llm_request"
        )
        + " "
        + guardrail_registrations("tool_conditional_execution", "llm_conditional_execution"),
        "A callback's exception arrives as itself, not as `RuntimeError('internal error: ...')`.",
        keeps_form=True,
    ),
    changed(
        "cache_priority",
        "adaptive.ResponseCacheConfig adaptive.ToolCacheConfig",
        "The response and tool caches default to priority 150, not 50 and 100.",
        since="0.10.3",
    ),
    added("log trace debug info warn error", "Relay's operational log", "python_logging"),
    gained("PropagationContext", "W3C trace state", {"traceparent": None, "tracestate": None}, "adapted"),
    added("PropagationContext.traceparent PropagationContext.tracestate", "reading W3C trace state", "never_set"),
    added("OpenTelemetryFileSinkConfig", "OTLP file sinks"),
    added("resource_metrics", "resource metrics", are_modules=True),
    added("integrations.langgraph.configure_graph", "LangGraph's `configure_graph`"),
)
