"""For each change of behaviour in the adapters' tables, how code shows that it depends on one side of it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

from relay_compat._fleet.usage import arguments, callbacks, handles, loops, results
from relay_compat._fleet.usage.calls import Call, Sign

# "before" and "from": such code works only before the change, or only from it on. "same": it works on both sides, but
# differently, which only a run can judge.
Side = Literal["before", "from", "same"]


class Form(NamedTuple):
    side: Side
    signs: Callable[[Call], Iterable[Sign]] | None  # None: any use of the name
    code: str = ""
    problem: str = ""  # follows the name; {since} is the change's release
    hint: str | None = None
    raises: str | None = None  # what the call raises on the wrong side, by which code may tell the sides apart
    only: str = ""  # a part of the names that it is about, if not all of the change's


ACTIVATE = "use relay_compat.activate"
EXPORTER = "use relay_compat.open_exporter"
MODELS = "build the config with relay_compat.config"
_TOOLS = "use relay_compat.tools"
_WRAPPERS = "register it through relay_compat.guardrails or relay_compat.scope_local"
_FLAT_ATOF = ("output_directory", "filename", "mode", "endpoints")

# By the change's key. A change of a callback's arguments needs no entry; any other change without one makes each use
# of its names `unchecked` for a move across it.
# fmt: off
FORMS: dict[str, list[Form]] = {
    "atof_sinks": [
        Form("before", partial(arguments.has, 2, _FLAT_ATOF), "flat-atof-config",
             "takes no output_directory, filename, mode or endpoints from Relay {since} on", "list them under sinks=",
             "TypeError"),
    ],
    "llm_sanitizer": [
        Form("before", partial(callbacks.cannot_take, 2), "sanitizer-signature",
             "rejects a sanitizer of one argument from Relay {since} on", _WRAPPERS, "TypeError"),
        Form("from", partial(callbacks.cannot_take, 1), "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer needs a context", _WRAPPERS),
    ],
    "async_middleware": [
        Form("from", callbacks.is_async, "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer is async", "make it a plain function",
             only="sanitize"),
        Form("from", callbacks.is_async, "api-too-new",
             "takes no async callback before Relay {since}", "make it a plain function",
             only="conditional|register_(tool|llm)_request"),
    ],
    "awaitable_middleware": [
        Form("before", loops.is_not_awaited, "unawaited-guardrail",
             "does not stop a rejected call from Relay {since} on unless it is awaited", "await it",
             only="conditional"),
        Form("before", loops.is_not_awaited, "unawaited-guardrail",
             "gives an awaitable inside an event loop from Relay {since} on", "await it", only="intercepts"),
        Form("from", loops.is_awaited, "awaited-guardrail",
             "returns nothing to await before Relay {since}", "drop the await", "TypeError"),
    ],
    "blocking_flush": [
        Form("before", loops.blocks_a_loop, "blocking-in-async",
             "raises inside a running event loop from Relay {since} on", "call it through `await asyncio.to_thread`",
             "RuntimeError"),
    ],
    "typed_exporter": [
        Form("before", partial(arguments.lacks, 0, ["otel_type"]), "untyped-otel-config",
             "needs a type and an endpoint from Relay {since} on", EXPORTER, "TypeError", only="Config"),
        Form("from", partial(arguments.has, 0, ["otel_type"]), "typed-otel-config",
             "takes no arguments before Relay {since}", EXPORTER, "TypeError", only="Config"),
    ],
    "config_version_3": [
        Form("before", partial(arguments.has, None, ["openinference"]), "api-removed",
             "takes no openinference from Relay {since} on", MODELS, "TypeError"),
    ],
    "tool_result": [
        Form("before", callbacks.gives_a_plain_result, "plain-tool-result",
             "raises after the tool has run from Relay {since} on, unless its result is wrapped", _TOOLS,
             only="execut"),
        Form("before", callbacks.gives_a_plain_result, "plain-tool-result",
             "takes only a wrapped result from Relay {since} on", _TOOLS, "TypeError", only="call_end"),
        Form("before", results.is_read_as_a_dict, "plain-tool-result",
             "gives its caller a wrapper from Relay {since} on", f"read its .result, or {_TOOLS}", only="execute"),
    ],
    "owning_handle": [
        Form("before", handles.is_dropped, "discarded-activation",
             "exports nothing from Relay {since} on unless its result is kept", f"keep it and close it, or {ACTIVATE}",
             only="initialize"),
        Form("before", results.is_read_as_a_dict, "discarded-activation",
             "returns a handle to keep from Relay {since} on, not a dict",
             f"keep it and read its .report, or {ACTIVATE}", only="initialize"),
        Form("from", results.is_read_as_a_handle, "api-too-new",
             "returns a dict before Relay {since}, not a handle", ACTIVATE, only="initialize"),
    ],
    "validate_report": [
        Form("before", results.reads_the_flat_report, "report-shape",
             "nests its diagnostics under `config` from Relay {since} on", "use relay_compat.validate"),
        Form("from", results.reads_the_nested_report, "report-shape",
             "has its diagnostics at the top before Relay {since}, with no `config`", "use relay_compat.validate"),
    ],
    "plain_http": [
        Form("before", arguments.sends_plain_http, "plain-http-refused",
             "refuses plain HTTP to another host from Relay {since} on", f"use https, or {EXPORTER}"),
    ],
    "callback_errors": [Form("same", arguments.expects_wrapped_errors, only="^(tools|llm|typed)")],
    "cache_priority": [Form("same", partial(arguments.lacks, None, ["priority"]))],
    "allowed_types": [Form("same", partial(arguments.lacks, None, ["allowed_types"]))],
}
# fmt: on
_JUDGED_WITH_DOCUMENTS = ("project_file", "config_version_4")
_HARMLESS = (
    *("failing_sanitizer", "queued_sanitizers", "credential_headers", "codec_error", "finalizer_errors"),
    *("intercepted_call_id", "intercepted_name", "deprecated_diagnostics"),
)
FORMS |= {key: [] for key in (*_JUDGED_WITH_DOCUMENTS, *_HARMLESS)}
