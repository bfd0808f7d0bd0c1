"""Judges the synthetic agent's run: did all of it arrive, and are its spans what their projection promises?"""

from collections.abc import Iterator, Sequence

from openinference.semconv.trace import OpenInferenceSpanKindValues as Kind
from openinference.semconv.trace import SpanAttributes

from relay_compat._document.models import Remote
from relay_compat._findings import Finding
from relay_compat._text import listed
from relay_compat._verify import agent
from relay_compat._verify.deliveries import Delivery
from relay_compat._verify.otlp import ERROR_STATUS, Span

_KIND = SpanAttributes.OPENINFERENCE_SPAN_KIND
_OPERATION = "gen_ai.operation.name"
_TOOLS = (agent.TOOL, agent.FAILING_TOOL)
# By projection and span: the attributes that it must have.
_EXPECTED: dict[str, dict[str, dict[str, object]]] = {
    "full": {
        agent.AGENT: {"nemo_relay.scope_type": "agent"},
        agent.MODEL: {"nemo_relay.scope_type": "llm", "nemo_relay.model_name": agent.MODEL},
        **{tool: {"nemo_relay.scope_type": "tool"} for tool in _TOOLS},
    },
    "gen_ai": {
        agent.AGENT: {_OPERATION: "invoke_agent"},
        agent.MODEL: {_OPERATION: "chat", "gen_ai.request.model": agent.MODEL, "gen_ai.usage.input_tokens": 6},
        **{tool: {_OPERATION: "execute_tool", "gen_ai.tool.name": tool} for tool in _TOOLS},
    },
    "openinference": {
        agent.AGENT: {_KIND: Kind.AGENT.value},
        agent.MODEL: {
            _KIND: Kind.LLM.value,
            SpanAttributes.LLM_MODEL_NAME: agent.MODEL,
            SpanAttributes.LLM_TOKEN_COUNT_PROMPT: 6,
        },
        **{tool: {_KIND: Kind.TOOL.value, SpanAttributes.TOOL_NAME: tool} for tool in _TOOLS},
    },
}
_SPANS = tuple(_EXPECTED["full"])
# By kind of destination, if it isn't a projection: the names that must be in its tree.
_REQUIRED = {
    "atof": (*_SPANS, agent.STEP, agent.MARK),
    "atif": ("trajectory", "agent step"),
    "logs": ("record",),
    "metrics": (agent.METRIC,),
}


def judge(delivery: Delivery, where: str) -> Iterator[Finding]:
    """Judges a delivery that has got something, and notes on it whether it conforms."""
    names = {_subject(branch[-1]) if delivery.kind in _EXPECTED else branch[-1] for branch in delivery.tree.counts}
    lacking = [name for name in _REQUIRED.get(delivery.kind, _SPANS) if name not in names]
    if lacking := [*lacking, *(f"the {name} header" for name in _missing_headers(delivery))]:
        yield delivery.finding("error", "telemetry-missing", f"didn't get {listed(lacking)} {where}")
    if delivery.kind in _EXPECTED:
        faults = list(_faults(delivery.kind, delivery.records))
        delivery.conforms = not faults
        if faults:
            yield delivery.finding("error", "nonconforming-spans", f"{where}: {'; '.join(faults[:3])}")


def _missing_headers(delivery: Delivery) -> list[str]:
    table = delivery.destination.table
    names = (*table.headers, *table.header_env, *table.header_file) if isinstance(table, Remote) else ()
    return sorted({name.lower() for name in names for each in delivery.requests if name.lower() not in each.headers})


def _subject(span_name: str) -> str:
    """Names the scope that a span stands for; gen_ai puts the operation before it."""
    return span_name.rpartition(" ")[2]


def _faults(projection: str, spans: Sequence[Span]) -> Iterator[str]:
    ids = {span.proto.span_id for span in spans}
    for span in spans:
        name = _subject(span.name)
        for key, value in _EXPECTED[projection].get(name, {}).items():
            if span.attributes.get(key) != value:
                yield f"{name} lacks {key} = {value}"
        if projection == "openinference" and span.attributes.get(_KIND) not in [kind.value for kind in Kind]:
            yield f"{name} has no valid {_KIND}"
        if name != agent.AGENT and span.proto.parent_span_id not in ids:
            yield f"{name} has lost its parent"
        if (span.proto.status.code == ERROR_STATUS) != (name == agent.FAILING_TOOL):
            yield f"{name} has the wrong status"
