"""The table of Relay's Python API that some releases lack or treat differently."""

import ast
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from relay_compat._fleet.calls import Call
from relay_compat._releases import Release


class Rule(NamedTuple):
    """Such a use of `names` works from release `since` until just before `before`. With no `applies`, any use is."""

    code: str
    names: str  # below nemo_relay, separated by spaces
    problem: str  # follows the name
    hint: str
    applies: Callable[[Call], bool] | None = None
    since: str = "0.0"
    before: str | None = None
    raises: str | None = None  # an error by which code may tell the releases apart, besides those of any call

    def works_on(self, release: Release) -> bool:
        return release.since(self.since) and not (self.before and release.since(self.before))


def _removed(before: str, names: str, hint: str) -> Rule:
    return Rule("api-removed", names, f"is gone from Relay {before} on", hint, before=before)


def _added(since: str, names: str, hint: str = "upgrade nemo-relay") -> Rule:
    return Rule("api-too-new", names, f"does not exist before Relay {since}", hint, since=since)


def _intercept(name: str, count: int, since: str = "0.0", before: str | None = None) -> Rule:
    problem = f"takes a callback of {count} arguments only {f'before {before}' if before else f'from {since} on'}"
    names = f"intercepts.register_{name}_execution scope_local.register_{name}_execution"
    hint = "write the callback for the release; a wrong one fails on the first call"
    return Rule(
        "intercept-signature", names, problem, hint, lambda call: call.callback_takes_only(count), since, before
    )


_ACTIVATE = "use relay_compat.activate"
_EXPORTER = "use relay_compat.open_exporter"
_MODELS = "build the config with relay_compat.config"
_WRAPPERS = "register it through relay_compat.guardrails or relay_compat.scope_local"
_SANITIZERS = " ".join(
    f"{module}.register_llm_sanitize_{side}"
    for module in ("guardrails", "scope_local")
    for side in ("request", "response")
)
# The stand-ins in relay_compat pass these calls on as they are.
_PASSED_ON = ("unawaited-guardrail", "awaited-guardrail", "intercept-signature")
_CONDITIONS = "tools.conditional_execution llm.conditional_execution"

# fmt: off
RULES = (
    _removed("0.6", "AtofEndpointConfig", "use AtofStreamSinkConfig"),
    _removed("0.7", "OpenInferenceSubscriber OpenInferenceConfig", _EXPORTER),
    _removed("0.7", "observability.OtlpConfig", _MODELS),
    _removed("0.9", "plugin.clear plugin.clear_async plugin.plugin plugin.report", _ACTIVATE),
    _removed("0.9", "plugin.initialize_with_dynamic_plugins", "use plugin.initialize"),
    _added("0.7", "observability.OpenTelemetrySectionConfig observability.OpenTelemetryEndpointConfig", _MODELS),
    _added("0.7", "plugin.clear_async", _ACTIVATE),
    _added("0.7", "subscribers.flush_async", "use relay_compat.subscribers"),
    _added("0.8", "ToolExecutionResult", "use relay_compat.tools, which takes plain results"),
    _added("0.8", "OpenTelemetryLogSubscriber OpenTelemetryMetricSubscriber"),
    _added("0.9", "plugin.activate", _ACTIVATE),
    _added("0.9", "plugin.validate_exact", "use relay_compat.validate"),
    Rule("flat-atof-config", "observability.AtofConfig",
         "takes no output_directory, filename, mode or endpoints from Relay 0.6 on", "list them under sinks=",
         lambda call: call.argument(2, "output_directory", "filename", "mode", "endpoints") is not None, before="0.6"),
    Rule("untyped-otel-config", "OpenTelemetryConfig",
         "needs a type and an endpoint from Relay 0.7 on", _EXPORTER,
         lambda call: not call.has_arguments, before="0.7"),
    Rule("typed-otel-config", "OpenTelemetryConfig",
         "takes no arguments before Relay 0.7", _EXPORTER,
         lambda call: call.names_a_type, since="0.7"),
    Rule("sanitizer-signature", _SANITIZERS,
         "rejects a sanitizer of one argument from Relay 0.7 on", _WRAPPERS,
         lambda call: call.callback_takes_only(1), before="0.7"),
    Rule("sanitizer-signature", _SANITIZERS,
         "exports the raw payload before Relay 0.7 if the sanitizer is async or needs a context", _WRAPPERS,
         lambda call: call.callback_takes_only(2) or isinstance(call.callback, ast.AsyncFunctionDef), since="0.7"),
    Rule("sanitizer-signature", _SANITIZERS.replace("llm", "tool"),
         "exports the raw payload before Relay 0.7 if the sanitizer is async", "make it a plain function",
         lambda call: isinstance(call.callback, ast.AsyncFunctionDef), since="0.7"),
    Rule("blocking-in-async", "subscribers.flush plugin.clear",
         "raises inside a running event loop from Relay 0.7 on", "call it through `await asyncio.to_thread`",
         lambda call: call.is_in_async_code, before="0.7", raises="RuntimeError"),
    Rule("unawaited-guardrail", _CONDITIONS,
         "does not stop a rejected call from Relay 0.7 on unless it is awaited", "await it",
         lambda call: call.is_in_async_code and call.is_statement, before="0.7"),
    Rule("awaited-guardrail", _CONDITIONS,
         "returns nothing to await before Relay 0.7", "drop the await",
         lambda call: call.is_awaited, since="0.7"),
    Rule("plain-tool-result", "tools.execute",
         "raises after the tool has run from Relay 0.8 on, unless its result is wrapped", "use relay_compat.tools",
         Call.callback_returns_a_literal, before="0.8"),
    Rule("plain-tool-result", "tools.call_end",
         "takes only a wrapped result from Relay 0.8 on", "use relay_compat.tools",
         lambda call: call.is_literal(call.argument(1, "result")), before="0.8"),
    Rule("discarded-activation", "plugin.initialize",
         "exports nothing from Relay 0.9 on unless its result is kept", f"keep it and close it, or {_ACTIVATE}",
         lambda call: call.outcome_is_discarded, before="0.9"),
    Rule("discarded-activation", "plugin.initialize",
         "returns a handle to keep from Relay 0.9 on, not a dict", f"keep it and read its .report, or {_ACTIVATE}",
         lambda call: call.outcome_is_only_read_as_a_dict, before="0.9"),
    _intercept("tool", 3, before="0.9"),
    _intercept("tool", 2, since="0.9"),
    _intercept("llm", 3, before="0.10"),
    _intercept("llm", 4, since="0.10"),
    _intercept("llm_stream", 2, before="0.10"),
    _intercept("llm_stream", 4, since="0.10"),
)
# fmt: on

RULES_BY_NAME: dict[str, list[Rule]] = defaultdict(list)
for _rule in RULES:
    for _name in _rule.names.split():
        RULES_BY_NAME[f"nemo_relay.{_name}"].append(_rule)
        if _rule.code in _PASSED_ON:
            RULES_BY_NAME[f"relay_compat.{_name}"].append(_rule)
