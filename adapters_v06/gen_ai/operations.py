"""The scope categories that are GenAI operations, and what each says of itself. Any other scope is a bare span."""

from collections.abc import Callable
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from adapters_v06.gen_ai import hints, llm
from adapters_v06.spans import Attributes

Start = tuple[str, str | None, Attributes]  # the operation's name, its subject in the span's name, and attributes


class Operation(NamedTuple):
    kind: SpanKind
    start: Callable[[Any], Start]
    end: Callable[[Any], Attributes] | None = None


def _agent(event: Any) -> Start:
    wanted = ("gen_ai.agent.name", "gen_ai.agent.description", "gen_ai.conversation.id", "gen_ai.request.model")
    attributes = {"gen_ai.agent.name": event.name} | _given(event, wanted)
    return "invoke_agent", attributes["gen_ai.agent.name"], attributes


def _tool(event: Any) -> Start:
    wanted = ("gen_ai.tool.name", "gen_ai.tool.type", "gen_ai.tool.call.id", "gen_ai.tool.description")
    attributes = {"gen_ai.tool.name": event.name} | _given(event, wanted)
    if (call_id := (event.category_profile or {}).get("tool_call_id")) is not None:
        attributes["gen_ai.tool.call.id"] = call_id
    return "execute_tool", attributes["gen_ai.tool.name"], attributes


def _retriever(event: Any) -> Start:
    attributes = _client(event, "gen_ai.data_source.id", "gen_ai.retrieval.top_k")
    return "retrieval", attributes.get("gen_ai.data_source.id"), attributes


def _embedder(event: Any) -> Start:
    attributes = _client(event)
    return "embeddings", attributes.get("gen_ai.request.model"), attributes


def _embedder_end(event: Any) -> Attributes:
    return _given(event, ("gen_ai.response.model", "gen_ai.usage.input_tokens"))


def _client(event: Any, *more: str) -> Attributes:
    given = _given(event, (*hints.SERVER, "gen_ai.request.model", *more))
    return {"gen_ai.provider.name": hints.provider_named(event.name)} | given


def _given(event: Any, wanted: tuple[str, ...]) -> Attributes:
    return hints.find(wanted, event.metadata, event.data)


OPERATIONS = {
    "agent": Operation(SpanKind.INTERNAL, _agent),
    "tool": Operation(SpanKind.INTERNAL, _tool),
    "llm": Operation(SpanKind.CLIENT, llm.start, llm.end),
    "retriever": Operation(SpanKind.CLIENT, _retriever),
    "embedder": Operation(SpanKind.CLIENT, _embedder, _embedder_end),
}
