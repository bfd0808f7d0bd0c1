"""The scope categories that are GenAI operations, and what each says of itself. Any other scope is a bare span."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._sender.projection.gen_ai import hints, llm
from relay_compat._sender.projection.scopes import Scope
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import Attributes

_AGENT = ("gen_ai.agent.name", "gen_ai.agent.description", "gen_ai.conversation.id", "gen_ai.request.model")
_TOOL = ("gen_ai.tool.name", "gen_ai.tool.type", "gen_ai.tool.call.id", "gen_ai.tool.description")


def name_operation(scope: Scope, operation: str, subject: str | None) -> None:
    scope.span.name = f"{operation} {subject}" if subject else operation
    scope.attributes["gen_ai.operation.name"] = operation


def _agent(seen: Seen, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.agent.name": seen.name} | hints.find(_AGENT, seen.sources)
    name_operation(scope, "invoke_agent", scope.attributes["gen_ai.agent.name"])


def _tool(seen: Seen, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.tool.name": seen.name} | hints.find(_TOOL, seen.sources)
    if (call_id := seen.profile.get("tool_call_id")) is not None:
        scope.attributes["gen_ai.tool.call.id"] = call_id
    name_operation(scope, "execute_tool", scope.attributes["gen_ai.tool.name"])


def _llm(seen: Seen, scope: Scope) -> None:
    scope.span.kind = Span.SPAN_KIND_CLIENT
    subject, attributes = llm.request_attributes(seen)
    name_operation(scope, llm.operation(seen.name), subject)
    scope.attributes |= attributes


def _llm_end(seen: Seen, scope: Scope) -> None:
    if seen.reply:
        scope.attributes |= llm.reply_attributes(seen, seen.reply)


def _retriever(seen: Seen, scope: Scope) -> None:
    given = _client(seen, scope, "gen_ai.data_source.id", "gen_ai.retrieval.top_k")
    name_operation(scope, "retrieval", given.get("gen_ai.data_source.id"))


def _embedder(seen: Seen, scope: Scope) -> None:
    name_operation(scope, "embeddings", _client(seen, scope).get("gen_ai.request.model"))


def _embedder_end(seen: Seen, scope: Scope) -> None:
    scope.attributes |= hints.find(("gen_ai.response.model", "gen_ai.usage.input_tokens"), seen.sources)


def _client(seen: Seen, scope: Scope, *more: str) -> Attributes:
    given = hints.find((*hints.SERVER, "gen_ai.request.model", *more), seen.sources)
    scope.span.kind = Span.SPAN_KIND_CLIENT
    scope.attributes |= {hints.PROVIDER: hints.provider_named(seen.name)} | given
    return given


RULES = {
    ("agent", "start"): _agent,
    ("tool", "start"): _tool,
    ("llm", "start"): _llm,
    ("llm", "end"): _llm_end,
    ("retriever", "start"): _retriever,
    ("embedder", "start"): _embedder,
    ("embedder", "end"): _embedder_end,
}
