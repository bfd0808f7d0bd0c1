"""Whether the synthetic agent's spans are what their projection promises."""

from collections.abc import Iterator, Sequence

from openinference.semconv.trace import OpenInferenceSpanKindValues as Kind
from openinference.semconv.trace import SpanAttributes

from relay_compat._verify import workload
from relay_compat._verify.otlp import ERROR_STATUS, Span

_KIND = SpanAttributes.OPENINFERENCE_SPAN_KIND
_OPERATION = "gen_ai.operation.name"
_TOOLS = (workload.TOOL, workload.FAILING_TOOL)
# By projection and span: the attributes that it must have.
_EXPECTED: dict[str, dict[str, dict[str, object]]] = {
    "full": {
        workload.AGENT: {"nemo_relay.scope_type": "agent"},
        workload.MODEL: {"nemo_relay.scope_type": "llm", "nemo_relay.model_name": workload.MODEL},
        **{tool: {"nemo_relay.scope_type": "tool"} for tool in _TOOLS},
    },
    "gen_ai": {
        workload.AGENT: {_OPERATION: "invoke_agent"},
        workload.MODEL: {_OPERATION: "chat", "gen_ai.request.model": workload.MODEL, "gen_ai.usage.input_tokens": 6},
        **{tool: {_OPERATION: "execute_tool", "gen_ai.tool.name": tool} for tool in _TOOLS},
    },
    "openinference": {
        workload.AGENT: {_KIND: Kind.AGENT.value},
        workload.MODEL: {
            _KIND: Kind.LLM.value,
            SpanAttributes.LLM_MODEL_NAME: workload.MODEL,
            SpanAttributes.LLM_TOKEN_COUNT_PROMPT: 6,
        },
        **{tool: {_KIND: Kind.TOOL.value, SpanAttributes.TOOL_NAME: tool} for tool in _TOOLS},
    },
}
PROJECTIONS = tuple(_EXPECTED)
REQUIRED_SPANS = tuple(_EXPECTED["full"])


def subject(span: Span) -> str:
    """The scope that a span stands for; gen_ai puts the operation before its name."""
    return span.name.rpartition(" ")[2]


def faults(projection: str, spans: Sequence[Span]) -> Iterator[str]:
    ids = {span.proto.span_id for span in spans}
    for span in spans:
        name = subject(span)
        for key, value in _EXPECTED[projection].get(name, {}).items():
            if span.attributes.get(key) != value:
                yield f"{name} lacks {key} = {value}"
        if projection == "openinference" and span.attributes.get(_KIND) not in [kind.value for kind in Kind]:
            yield f"{name} has no valid {_KIND}"
        if name != workload.AGENT and span.proto.parent_span_id not in ids:
            yield f"{name} has lost its parent"
        if (span.proto.status.code == ERROR_STATUS) != (name == workload.FAILING_TOOL):
            yield f"{name} has the wrong status"
