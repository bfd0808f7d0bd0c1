"""The `gen_ai` attributes of an LLM call: its settings, its messages, and those that the application gives itself."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from relay_compat._spans.decoding import Reply, Request, Seen
from relay_compat._spans.values import Attributes, Json, integer, json_text, parsed

_SHORT_NAMES = {
    "gen_ai.agent.description": ("agent_description",),
    "gen_ai.agent.name": (),
    "gen_ai.conversation.id": ("conversation_id", "session_id", "thread_id"),
    "gen_ai.data_source.id": ("data_source_id", "index_name", "collection_name"),
    "gen_ai.provider.name": ("provider_name", "provider"),
    "gen_ai.request.model": ("model", "model_name"),
    "gen_ai.response.model": ("response_model", "model"),
    "gen_ai.retrieval.top_k": ("top_k",),
    "gen_ai.tool.call.id": ("tool_call_id",),
    "gen_ai.tool.description": ("tool_description", "description"),
    "gen_ai.tool.name": (),
    "gen_ai.tool.type": ("tool_type",),
    "gen_ai.usage.input_tokens": ("input_tokens", "prompt_tokens"),
    "server.address": ("server_address",),
    "server.port": ("server_port",),
}
_INTEGERS = ("gen_ai.retrieval.top_k", "gen_ai.usage.input_tokens", "server.port")
_INNER_TABLES = ("usage", "request", "response")
# The first of these words that a scope's name holds tells its provider.
_PROVIDERS = {
    "azure_ai_inference": "azure.ai.inference",
    "azure ai inference": "azure.ai.inference",
    "azure_openai": "azure.ai.openai",
    "azure openai": "azure.ai.openai",
    "anthropic": "anthropic",
    "claude": "anthropic",
    "bedrock": "aws.bedrock",
    "cohere": "cohere",
    "deepseek": "deepseek",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "groq": "groq",
    "mistral": "mistral_ai",
    "openai": "openai",
    "gpt": "openai",
    "perplexity": "perplexity",
}
PROVIDER = "gen_ai.provider.name"
SERVER = (PROVIDER, "server.address", "server.port")


def find(wanted: tuple[str, ...], sources: tuple[Any, ...]) -> Attributes:
    """The attributes that the sources give. An earlier source wins, and within one an earlier name."""
    found: Attributes = {}
    for table in _tables(sources):
        for name, attribute in _names_of(wanted):
            if name in table and (value := _typed(attribute, table[name])) is not None:
                found.setdefault(attribute, value)
    return found


def first(names: tuple[str, ...], sources: tuple[Any, ...], convert: Callable[[Any], Any]) -> Any:
    """As `find`, for one attribute with names of its own. `convert` gives None for a value that won't do."""
    for table in _tables(sources):
        for name in names:
            if name in table and (value := convert(table[name])) is not None:
                return value
    return None


@lru_cache(maxsize=256)
def provider_named(scope_name: str) -> str | None:
    lowered = scope_name.lower()
    return next((provider for word, provider in _PROVIDERS.items() if word in lowered), None)


@lru_cache
def _names_of(wanted: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, attribute) for attribute in wanted for name in (attribute, *_SHORT_NAMES[attribute])]


def _tables(sources: tuple[Any, ...]) -> Iterator[Json]:
    for source in sources:
        if source and type(source) is dict:
            table = source
            for name in _INNER_TABLES:
                if type(source.get(name)) is dict:
                    table = source[name] | table
            yield table


def _typed(attribute: str, value: Any) -> int | str | None:
    if attribute in _INTEGERS:
        return integer(value)
    if isinstance(value, int | float):
        return json_text(value)
    return value if isinstance(value, str) else None


def instructions(request: Request) -> str | None:
    parts = _parts(request.instructions)
    return json_text(parts) if parts else None


def inputs(request: Request) -> str | None:
    listed = [*filter(None, map(converted, request.messages))]
    return json_text(listed) if listed else None


def output(reply: Reply, finish_reason: str) -> str | None:
    parts = _parts(reply.message)
    parts += (_call(call["id"], call["name"], call["arguments"]) for call in reply.tool_calls)
    return json_text([{"finish_reason": finish_reason, "parts": parts, "role": "assistant"}]) if parts else None


def converted(message: Json) -> Json | None:
    role, name, content = message["role"], message.get("name"), message.get("content")
    match role:
        case "tool":
            parts = [_result(message["tool_call_id"], content)]
        case "function":
            role, parts = "tool", [{"response": content, "type": "tool_call_response"}]
        case "tool_call":
            return {"parts": [_call(message["call_id"], message["name"], message["arguments"])], "role": "assistant"}
        case "tool_result":
            return {"parts": [_result(message["call_id"], message["output"])], "role": "tool"}
        case "provider_native":
            if type(message["value"]) is not dict:
                return None
            own_role = message["value"].get("role")
            role, parts = own_role if type(own_role) is str else role, [_native(message)]
        case _:
            parts = _parts(content)
            for call in message.get("tool_calls") or ():
                parts.append(_call(call["id"], call["function"]["name"], parsed(call["function"]["arguments"])))
            if role == "user" and type(content) is list and {part["type"] for part in content} == {"tool_result"}:
                role = "tool"  # Anthropic has the user hand in tool results
    return {"parts": parts, "role": role} if name is None else {"name": name, "parts": parts, "role": role}


def _parts(content: str | list[Json] | None) -> list[Json]:
    return [_text(content)] if isinstance(content, str) else [*map(_part, content or ())]


def _part(part: Json) -> Json:
    match kind := part["type"]:
        case "text" | "refusal":
            return _text(part[kind])
        case "tool_use":
            return _call(part["id"], part["name"], part["input"])
        case "tool_result":
            return _result(part["tool_use_id"], part["content"])
        case "provider_native":
            return _native(part)
    return part


def _text(text: str) -> Json:
    return {"content": text, "type": "text"}


def _call(call_id: str, name: str, arguments: Any) -> Json:
    return {"arguments": arguments, "id": call_id, "name": name, "type": "tool_call"}


def _result(call_id: str, response: Any) -> Json:
    return {"id": call_id, "response": response, "type": "tool_call_response"}


def _native(item: Json) -> Json:
    fields = item["value"] if type(item["value"]) is dict else {"content": item["value"]}
    return dict(sorted({**fields, "type": item["kind"]}.items()))


_MODEL = "gen_ai.request.model"
_HINTED = (*SERVER, "gen_ai.conversation.id", _MODEL)
_API_PROVIDERS = {"openai_chat": "openai", "openai_responses": "openai", "anthropic_messages": "anthropic"}
_FINISH_REASONS = {"complete": "stop", "tool_use": "tool_call"}


def operation(scope_name: str) -> str:
    name = scope_name.lower()
    if "generate_content" in name or "generatecontent" in name:
        return "generate_content"
    return "text_completion" if "completion" in name and "chat" not in name else "chat"


def request_attributes(seen: Seen) -> tuple[str | None, Attributes]:
    """With the model that the span is named for."""
    request = seen.request
    attributes = {PROVIDER: provider_named(seen.name)} | find(_HINTED, seen.sources)
    model = request.model if request else None
    if model is None:
        model = seen.profile.get("model_name")
    subject = attributes.get(_MODEL) if model is None else model
    attributes[_MODEL] = model if request else subject  # beside a decoded request, a hint only names the span
    if request:
        if attributes[PROVIDER] is None:
            attributes[PROVIDER] = _API_PROVIDERS.get(request.api_specific.get("api", ""))
        attributes |= _request(request)
    return subject, attributes


def reply_attributes(seen: Seen, reply: Reply) -> Attributes:
    reason = reply.finish_reason and _FINISH_REASONS.get(reply.finish_reason, reply.finish_reason)
    usage = reply.usage
    return {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": None if reason is None else [reason],
        "gen_ai.output.messages": output(reply, "unknown" if reason is None else reason),
        "gen_ai.usage.input_tokens": input_tokens(usage, has_cache(usage) and _is_from_anthropic(seen, reply)),
        "gen_ai.usage.output_tokens": integer(usage.get("completion_tokens")),
        "gen_ai.usage.cache_read.input_tokens": integer(usage.get("cache_read_tokens")),
        "gen_ai.usage.cache_creation.input_tokens": integer(usage.get("cache_write_tokens")),
    }


def has_cache(usage: Json) -> bool:
    return bool(usage.get("cache_read_tokens") or usage.get("cache_write_tokens"))


def input_tokens(usage: Json, cache_is_apart: bool) -> int | None:
    """The conventions count cached tokens as input, and Anthropic doesn't."""
    tokens = usage.get("prompt_tokens")
    if tokens is not None and cache_is_apart:
        tokens += (usage.get("cache_read_tokens") or 0) + (usage.get("cache_write_tokens") or 0)
    return integer(tokens)


def provider_of(seen: Seen) -> str:
    """In lower case, as far as the one event tells."""
    return str(find((PROVIDER,), seen.sources).get(PROVIDER, provider_named(seen.name))).lower()


def _is_from_anthropic(seen: Seen, reply: Reply) -> bool:
    return reply.api == "anthropic_messages" or provider_of(seen) == "anthropic"


def _request(request: Request) -> Attributes:
    params, specific = request.params, request.api_specific
    return {
        "gen_ai.request.temperature": params.get("temperature"),
        "gen_ai.request.max_tokens": integer(params.get("max_tokens", request.max_output_tokens)),
        "gen_ai.request.top_p": params.get("top_p"),
        "gen_ai.request.stop_sequences": params.get("stop"),
        "gen_ai.request.stream": request.stream or None,
        "gen_ai.request.frequency_penalty": specific.get("frequency_penalty"),
        "gen_ai.request.presence_penalty": specific.get("presence_penalty"),
        "gen_ai.request.choice.count": None if specific.get("n") == 1 else integer(specific.get("n")),
        "gen_ai.request.seed": specific.get("seed"),
        "gen_ai.request.top_k": integer(specific.get("top_k")),
        "gen_ai.system_instructions": instructions(request),
        "gen_ai.input.messages": inputs(request),
    }
