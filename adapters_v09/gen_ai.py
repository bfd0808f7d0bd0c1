"""What `gen_ai` says of agents, LLM calls and tools from 0.9 on."""

from collections.abc import Iterator
from typing import Any

from adapters_v08 import codecs
from relay_compat._spans import gen_ai_aliases as aliases
from relay_compat._spans import gen_ai_llm
from relay_compat._spans.decoding import EventView, Request, counts_cache_apart
from relay_compat._spans.gen_ai import name_operation
from relay_compat._spans.scopes import Scope
from relay_compat._spans.values import Attributes, Json, integer, json_text, nanoseconds, parsed, table, text

INPUT_TOKENS, OUTPUT_TOKENS = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
_LEVEL, _OUTPUT_TYPE = "gen_ai.request.reasoning.level", "gen_ai.output.type"
_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
_MODALITIES = {("audio",): "speech", ("text",): "text"}
_AGENT_NAME = "gen_ai.agent.name"
_DIMENSIONS, _FORMATS = "gen_ai.embeddings.dimension.count", "gen_ai.request.encoding_formats"
_CALL_ID = "gen_ai.tool.call.id"
_TOOL_ALIASES = {
    "gen_ai.tool.type": ("tool_type",),
    _CALL_ID: ("tool_call_id",),
    "gen_ai.tool.description": ("tool_description", "description"),
    "gen_ai.agent.name": ("agent_name",),
}
# A provider's own tools, which have no name but their type.
_BUILT_IN = {
    "openai_responses": {
        *("web_search", "web_search_preview", "file_search", "computer_use_preview", "code_interpreter"),
        *("image_generation", "local_shell", "shell", "apply_patch"),
    },
    "gemini": {
        *("googleSearch", "googleSearchRetrieval", "codeExecution", "urlContext", "retrieval", "googleMaps"),
        "enterpriseWebSearch",
    },
}


def stated(view: EventView, key: str) -> str | None:
    """Gives the text that the application states under the attribute's own name."""
    found: str | None = aliases.first((key,), view.sources, text)
    return found


def keep_only_stated_model(view: EventView, scope: Scope) -> None:
    if "gen_ai.request.model" in scope.attributes:
        scope.attributes["gen_ai.request.model"] = stated(view, "gen_ai.request.model")


def make_turn_an_agent(view: EventView, scope: Scope) -> None:
    if view.metadata.get("nemo_relay_scope_role") == "turn":
        scope.attributes |= {key: stated(view, key) for key in (_AGENT_NAME, "gen_ai.agent.description")}
        name_operation(scope, "invoke_agent", scope.attributes[_AGENT_NAME])
        add_conversation(view, scope)


def add_conversation(view: EventView, scope: Scope) -> None:
    scope.attributes |= aliases.find(("gen_ai.conversation.id",), view.sources)


def add_embedding_details(view: EventView, scope: Scope) -> None:
    dimensions = aliases.first((_DIMENSIONS, "dimensions"), view.sources, integer)
    scope.attributes[_DIMENSIONS] = dimensions if dimensions and dimensions > 0 else None
    scope.attributes[_FORMATS] = aliases.first((_FORMATS, "encoding_formats", "encoding_format"), view.sources, _texts)


def name_azure(view: EventView, scope: Scope) -> None:
    name = view.name.lower()
    if "azure" in name and not aliases.find((aliases.PROVIDER,), view.sources):
        is_inference = "azure_ai" in name or "azure ai inference" in name
        scope.attributes[aliases.PROVIDER] = "azure.ai.inference" if is_inference else "azure.ai.openai"


def _texts(value: Any) -> list[str] | None:
    values = value if type(value) is list else [value]
    if not all(type(each) is str for each in values):
        return None
    return [*filter(text, values)] or None


def rename_cache_writes(view: EventView, scope: Scope) -> None:
    written = scope.attributes.pop("gen_ai.usage.cache_creation.input_tokens", None)
    scope.attributes["gen_ai.usage.cache_write.input_tokens"] = written


def time_first_chunk(mark: Any, scope: Scope) -> None:
    if _FIRST_CHUNK not in scope.attributes:
        scope.attributes[_FIRST_CHUNK] = max(nanoseconds(mark.timestamp) - scope.span.start_time_unix_nano, 0) / 1e9


def add_request_details(view: EventView, scope: Scope) -> None:
    if not (request := view.request):
        return
    effort = request.api_specific.get("reasoning_effort") or table(request.reasoning).get("effort")
    scope.attributes[_LEVEL] = stated(view, _LEVEL) or text(effort)
    scope.attributes[_OUTPUT_TYPE] = stated(view, _OUTPUT_TYPE) or _output_type(request)
    scope.attributes["gen_ai.request.previous_response.id"] = text(request.previous_response_id)
    if request.api_specific.get("api") == "oci_genai" and scope.attributes[aliases.PROVIDER] is None:
        scope.attributes[aliases.PROVIDER] = "oci.genai"


def add_reasoning_tokens(view: EventView, scope: Scope) -> None:
    if not view.reply:
        return
    specific = view.reply.api_specific
    reported = table(specific.get("output_tokens_details")).get("reasoning_tokens", specific.get("thoughts_tokens"))
    given = aliases.first((REASONING_TOKENS,), view.sources, integer)
    scope.attributes[REASONING_TOKENS] = integer(reported) if given is None or given < 0 else given


def count_cache_by_shape(view: EventView, scope: Scope) -> None:
    if view.reply and gen_ai_llm.has_cache(view.reply.usage):
        is_apart = counts_cache_apart(gen_ai_llm.provider_of(view), view.reply)
        scope.attributes[INPUT_TOKENS] = gen_ai_llm.input_tokens(view.reply.usage, is_apart)


def count_thoughts(view: EventView, scope: Scope) -> None:
    attributes = scope.attributes
    if view.reply and view.reply.api == codecs.GEMINI_API and attributes[REASONING_TOKENS] is not None:
        attributes[OUTPUT_TOKENS] = (attributes[OUTPUT_TOKENS] or 0) + attributes[REASONING_TOKENS]


def _output_type(request: Request) -> str | None:
    specific = request.api_specific
    wanted = table(specific.get("response_format") or table(specific.get("text")).get("format"))
    if wanted.get("type") in ("json_object", "json_schema"):
        return "json"
    return _MODALITIES.get(tuple(specific.get("modalities") or ()))


def identify(view: EventView, scope: Scope) -> None:
    name = text(view.metadata.get("gen_ai.tool.name")) or view.name
    scope.attributes |= {"gen_ai.tool.name": name, **_identity(view)}
    name_operation(scope, "execute_tool", name)


def identify_further(view: EventView, scope: Scope) -> None:
    """Adds what the end says of a tool. What the start said stands."""
    for key, value in _identity(view).items():
        scope.attributes[key] = scope.attributes[key] or value


def add_arguments(view: EventView, scope: Scope) -> None:
    scope.attributes["gen_ai.tool.call.arguments"] = _as_json(view.data)


def add_result(view: EventView, scope: Scope) -> None:
    if "error.type" not in scope.attributes:
        scope.attributes["gen_ai.tool.call.result"] = _as_json(view.data)


def define(view: EventView, scope: Scope) -> None:
    tools = view.request.tools if view.request else ()
    if named := [{"name": name, "type": kind} for tool in tools for kind, name in _names(tool) if text(name)]:
        scope.attributes["gen_ai.tool.definitions"] = json_text(named)


def _identity(view: EventView) -> Attributes:
    identity: Attributes = dict.fromkeys(_TOOL_ALIASES)
    identity[_CALL_ID] = text(view.profile.get("tool_call_id"))
    for key, other_names in _TOOL_ALIASES.items():
        for name in (key, *other_names):
            if name in view.metadata:
                identity[key] = identity[key] or text(view.metadata[name])
    return identity


def _as_json(payload: Any) -> str | None:
    value = parsed(payload) if type(payload) is str else payload
    return None if value is None else json_text(value)


def _names(tool: Json) -> Iterator[tuple[Any, Any]]:
    """Gives the type and name of each tool in a definition."""
    if tool["type"] == "function":
        yield "function", tool["function"]["name"]
        return
    value = table(tool["value"])
    if "name" in value:
        yield value.get("type", tool["kind"]), value["name"]
        return
    kinds = value if tool["provider"] == "gemini" else [value.get("type")]
    yield from ((kind, kind) for kind in kinds if kind in _BUILT_IN.get(tool["provider"], ()))
