"""The scan's rules, made from the adapters' tables of what each line changed, and the uses that they apply to."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from relay_compat._changes import Change
from relay_compat._releases import Release
from relay_compat._scan.python.flow import Flow
from relay_compat._scan.usage import calls, loops, results
from relay_compat._scan.usage.calls import CodeEvidence, RelayCall
from relay_compat._scan.usage.loops import blocks_a_loop, is_run_off_the_loop
from relay_compat._scan.usage.references import CHANGES, References

# "before" and "from": such code works only before the change, or only from it on. "same": it works on both sides, but
# differently, which only a run can judge. "down": the same, but only a move to a release without the change does harm.
Side = Literal["before", "from", "same", "down"]


class Pattern(NamedTuple):
    """How code shows that it depends on one side of a change, and what to say of it."""

    side: Side
    find_evidence: Callable[[RelayCall], Iterable[CodeEvidence]] | None  # None: any use of the name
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
PATTERNS: dict[str, list[Pattern]] = {
    "atof_sinks": [
        Pattern("before", partial(calls.has, 2, _FLAT_ATOF), "flat-atof-config",
             "takes no output_directory, filename, mode or endpoints from Relay {since} on", "list them under sinks=",
             "TypeError"),
    ],
    "llm_sanitizer": [
        Pattern("before", partial(calls.cannot_take, 2), "sanitizer-signature",
             "rejects a sanitizer of one argument from Relay {since} on", _WRAPPERS, "TypeError"),
        Pattern("from", partial(calls.cannot_take, 1), "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer needs a context", _WRAPPERS),
    ],
    "async_middleware": [
        Pattern("from", calls.is_async, "sanitizer-signature",
             "exports the raw payload before Relay {since} if the sanitizer is async", "make it a plain function",
             only="sanitize"),
        Pattern("from", calls.is_async, "api-too-new",
             "takes no async callback before Relay {since}", "make it a plain function",
             only="conditional|register_(tool|llm)_request"),
    ],
    "awaitable_middleware": [
        Pattern("before", loops.is_not_awaited, "unawaited-guardrail",
             "does not stop a rejected call from Relay {since} on unless it is awaited", "await it",
             only="conditional"),
        Pattern("before", loops.is_not_awaited, "unawaited-guardrail",
             "gives an awaitable inside an event loop from Relay {since} on", "await it", only="intercepts"),
        Pattern("from", loops.is_awaited, "awaited-guardrail",
             "returns nothing to await before Relay {since}", "drop the await", "TypeError"),
    ],
    "blocking_flush": [
        Pattern("before", loops.blocks_a_loop, "blocking-in-async",
             "raises inside a running event loop from Relay {since} on", "call it through `await asyncio.to_thread`",
             "RuntimeError"),
    ],
    "typed_exporter": [
        Pattern("before", partial(calls.lacks, 0, ["otel_type"]), "untyped-otel-config",
             "needs a type and an endpoint from Relay {since} on", EXPORTER, "TypeError", only="Config"),
        Pattern("from", partial(calls.has, 0, ["otel_type"]), "typed-otel-config",
             "takes no arguments before Relay {since}", EXPORTER, "TypeError", only="Config"),
    ],
    "config_version_3": [
        Pattern("before", partial(calls.has, None, ["openinference"]), "api-removed",
             "takes no openinference from Relay {since} on", MODELS, "TypeError"),
    ],
    "tool_result": [
        Pattern("before", calls.gives_a_plain_result, "plain-tool-result",
             "raises after the tool has run from Relay {since} on, unless its result is wrapped", _TOOLS,
             only="execut"),
        Pattern("before", calls.gives_a_plain_result, "plain-tool-result",
             "takes only a wrapped result from Relay {since} on", _TOOLS, "TypeError", only="call_end"),
        Pattern("before", results.is_read_as_a_dict, "plain-tool-result",
             "gives its caller a wrapper from Relay {since} on", f"read its .result, or {_TOOLS}", only="execute"),
    ],
    "owning_handle": [
        Pattern("before", results.is_dropped, "discarded-activation",
             "exports nothing from Relay {since} on unless its result is kept", f"keep it and close it, or {ACTIVATE}",
             only="initialize"),
        Pattern("before", results.is_read_as_a_dict, "discarded-activation",
             "returns a handle to keep from Relay {since} on, not a dict",
             f"keep it and read its .report, or {ACTIVATE}", only="initialize"),
        Pattern("from", results.is_read_as_a_handle, "api-too-new",
             "returns a dict before Relay {since}, not a handle", ACTIVATE, only="initialize"),
        Pattern("same", results.may_start_again, only="initialize",
             problem="raises while an earlier start is active from Relay {since} on, and may be called twice"),
    ],
    "validate_report": [
        Pattern("before", results.reads_the_flat_report, "report-shape",
             "nests its diagnostics under `config` from Relay {since} on", "use relay_compat.validate"),
        Pattern("from", results.reads_the_nested_report, "report-shape",
             "has its diagnostics at the top before Relay {since}, with no `config`", "use relay_compat.validate"),
    ],
    "plain_http": [
        Pattern("before", calls.sends_plain_http, "plain-http-refused",
             "refuses plain HTTP to another host from Relay {since} on", f"use https, or {EXPORTER}"),
    ],
    "plain_callbacks": [
        Pattern("before", loops.starts_a_loop, "blocking-in-async",
             "calls a plain function inside the caller's event loop from Relay {since} on, where it can't run another",
             "make the function async, and await the work", only="execute"),
        Pattern("same", calls.may_depend_on_its_thread,
             problem="calls a plain function on the caller's event loop from Relay {since} on, and it may block"),
    ],
    "failing_sanitizer": [Pattern("down", None)],
    "credential_headers": [Pattern("down", None, only="Exporter")],
    "codec_error": [Pattern("down", partial(calls.has, None, ["response_codec"]))],
    "callback_errors": [
        Pattern("same", calls.expects_wrapped_errors, only="^(tools|llm|typed)",
             problem="raises a callback's own exception from Relay {since} on, and code may expect RuntimeError"),
        Pattern("down", calls.expects_own_errors, only="^(tools|llm|typed)",
             problem="raises only RuntimeError before Relay {since}, and code may expect a callback's exception"),
    ],
    "cache_priority": [Pattern("same", partial(calls.lacks, None, ["priority"]))],
    "allowed_types": [Pattern("same", partial(calls.lacks, None, ["allowed_types"]))],
}
# fmt: on
_JUDGED_WITH_DOCUMENTS = ("project_file", "config_version_4")
_HARMLESS = (
    *("queued_sanitizers", "finalizer_errors", "closed_source", "intercepted_call_id", "intercepted_name"),
    *("deprecated_diagnostics", "log_memory"),
)
PATTERNS |= {key: [] for key in (*_JUDGED_WITH_DOCUMENTS, *_HARMLESS)}


_HINTS = {
    "openinference": EXPORTER,
    "otlp_section": MODELS,
    "typed_endpoints": MODELS,
    "host": ACTIVATE,
    "flush_async": "use relay_compat.subscribers",
    "result_class": "use relay_compat.tools, which takes plain results",
}
# The stand-ins in relay_compat pass these calls on as they are.
_PASSED_ON = ("unawaited-guardrail", "awaited-guardrail", "intercept-signature")


class Rule(NamedTuple):
    """A change, with one of its patterns."""

    change: Change
    pattern: Pattern

    def breaks(self, release: Release) -> bool:
        return self.pattern.side == ("before" if release.since(self.change.since) else "from")

    @property
    def only_differs(self) -> bool:
        return self.pattern.side in ("same", "down")

    def is_crossed(self, old: Release, new: Release) -> bool:
        had, has = old.since(self.change.since), new.since(self.change.since)
        return had != has and (had or self.pattern.side == "same")

    def is_bridged(self, written_for: Release) -> bool:
        """Whether `written_for` carries code of that release across the change."""
        return (self.change.down if written_for.since(self.change.since) else self.change.up) in ("adapted", "dropped")


def _patterns(change: Change) -> Iterator[Pattern]:
    if change.sort == "added":
        hint = _HINTS.get(change.key, "upgrade nemo-relay")
        yield Pattern("from", None, "api-too-new", "does not exist before Relay {since}", hint)
    elif change.sort == "removed":
        hint = _HINTS.get(change.key, f"it served for {change.summary}")
        yield Pattern("before", None, "api-removed", "is gone from Relay {since} on", hint)
    elif change.sort == "parameters":
        for name in change.parameters:
            problem = f"takes no {name} before Relay {{since}}"
            yield Pattern("from", partial(calls.has, None, [name]), "api-too-new", problem, raises="TypeError")
        if change.position is not None:
            yield Pattern("same", partial(calls.has, change.position, []))
    elif change.key in PATTERNS:
        yield from PATTERNS[change.key]
    elif change.arguments:
        hint = "write the callback for the release; a wrong one fails on the first call"
        before, after = change.arguments
        problem = f"calls its callback with {after} arguments from Relay {{since}} on"
        yield Pattern("before", partial(calls.cannot_take, after), "intercept-signature", problem, hint)
        problem = f"calls its callback with {before} arguments before Relay {{since}}"
        yield Pattern("from", partial(calls.cannot_take, before), "intercept-signature", problem, hint)
    else:
        yield Pattern("same", None)


def _rules_by_name() -> dict[str, list[Rule]]:
    rules = defaultdict(list)
    for change in CHANGES:
        for pattern in _patterns(change):
            for name in filter(re.compile(pattern.only).search, change.names):
                rules[f"nemo_relay.{name}"].append(Rule(change, pattern))
                if pattern.code in _PASSED_ON:
                    rules[f"relay_compat.{name}"].append(Rule(change, pattern))
    return rules


RULES = _rules_by_name()


_SEES_TOOL_RESULTS = re.compile(r"\.register_tool_(execution|sanitize_response)")


class Use(NamedTuple):
    """A place in the code that a rule applies to."""

    name: str  # in full
    rule: Rule
    node: ast.AST
    evidence: CodeEvidence

    @property
    def raises(self) -> tuple[str, ...]:
        """The exceptions that catch its failure. A broad handler around a call hides a fault, and cures none."""
        if self.rule.pattern.find_evidence:
            return (self.rule.pattern.raises,) if self.rule.pattern.raises else ()
        if isinstance(self.node, ast.Attribute):
            return ("AttributeError",)
        if isinstance(self.node, ast.Call):  # of getattr or import_module
            return ("AttributeError", "ImportError", "ModuleNotFoundError")
        return ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")


def find_uses(references: References, flow: Flow) -> list[Use]:
    """Finds each use of Relay that some release treats differently."""
    return [*_of_names(references, flow), *_of_calls(references, flow), *_handed_on(references, flow)]


def _of_names(references: References, flow: Flow) -> Iterator[Use]:
    has_tool_middleware = any(_SEES_TOOL_RESULTS.search(name) for name, _ in references.lookups)
    for name, step in references.lookups:
        # `from a.b import c` needs `a.b` too, whereas `a.b.c` looks each part up.
        owners = [] if isinstance(step.node, ast.Attribute) else _owners(name)
        for each in (*owners, name):
            for rule in RULES.get(each, ()):
                if not rule.pattern.find_evidence and (has_tool_middleware or rule.change.key != "tool_envelope"):
                    yield Use(each, rule, step.node, CodeEvidence.at(step))
    defaulted = {step.node for _, step in references.optional}
    for name, step in references.calls:
        has_other = any(isinstance(node, ast.BoolOp | ast.IfExp) for node in step.previous)
        if not defaulted.isdisjoint(step.nodes) and not has_other:
            evidence = CodeEvidence.at(step, "getattr's default is called in its place")
            yield from (
                Use(name, rule, step.node, evidence) for rule in RULES.get(name, ()) if not rule.pattern.find_evidence
            )


def _owners(name: str) -> list[str]:
    return [name[: dot.start()] for dot in re.finditer(r"\.", name)]


def _of_calls(references: References, flow: Flow) -> Iterator[Use]:
    for reference in references.calls:
        call, reached = RelayCall.of(reference, flow, references), CodeEvidence.at(reference.step)
        for rule in RULES.get(reference.name, ()):
            for uncertainty, needs in rule.pattern.find_evidence(call) if rule.pattern.find_evidence else ():
                yield Use(
                    reference.name,
                    rule,
                    call.node,
                    CodeEvidence(uncertainty or reached.uncertainty, (*needs, *reached.needs)),
                )


def _handed_on(references: References, flow: Flow) -> Iterator[Use]:
    for name, step in references.handed_on:
        evidence = CodeEvidence.at(step, "it is handed on, so the scan can't see how it is called")
        for rule in RULES.get(name, ()):
            if rule.pattern.find_evidence and not (
                rule.pattern.find_evidence is blocks_a_loop and is_run_off_the_loop(step.node, flow)
            ):
                yield Use(name, rule, step.node, evidence)
