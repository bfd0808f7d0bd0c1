"""The `gen_ai` attributes of an LLM call. The keys of its messages are written in sorted order, as Relay sends them."""

from typing import Any

from relay_compat._spans import gen_ai_aliases as aliases
from relay_compat._spans.decoding import EventView, Reply, Request
from relay_compat._spans.gen_ai_aliases import PROVIDER
from relay_compat._spans.values import Attributes, Json, integer, json_text, parsed

_MODEL = "gen_ai.request.model"
_STATED = (*aliases.SERVER, "gen_ai.conversation.id", _MODEL)
_API_PROVIDERS = {"openai_chat": "openai", "openai_responses": "openai", "anthropic_messages": "anthropic"}
_FINISH_REASONS = {"complete": "stop", "tool_use": "tool_call"}


def operation(scope_name: str) -> str:
    """Guesses the GenAI operation from a call's name."""
    name = scope_name.lower()
    if "generate_content" in name or "generatecontent" in name:
        return "generate_content"
    return "text_completion" if "completion" in name and "chat" not in name else "chat"


def request_attributes(view: EventView) -> tuple[str | None, Attributes]:
    """Gives the model that the span is named for, and the attributes of the call's start."""
    request = view.request
    attributes = {PROVIDER: aliases.provider_named(view.name)} | aliases.find(_STATED, view.sources)
    model = request.model if request else None
    if model is None:
        model = view.profile.get("model_name")
    subject = attributes.get(_MODEL) if model is None else model
    attributes[_MODEL] = model if request else subject  # beside a decoded request, a stated model only names the span
    if request:
        if attributes[PROVIDER] is None:
            attributes[PROVIDER] = _API_PROVIDERS.get(request.api_specific.get("api", ""))
        attributes |= _request(request)
    return subject, attributes


def reply_attributes(view: EventView, reply: Reply) -> Attributes:
    """Gives the attributes of the call's end."""
    reason = reply.finish_reason and _FINISH_REASONS.get(reply.finish_reason, reply.finish_reason)
    usage = reply.usage
    return {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": None if reason is None else [reason],
        "gen_ai.output.messages": _output(reply, "unknown" if reason is None else reason),
        "gen_ai.usage.input_tokens": input_tokens(usage, has_cache(usage) and _is_from_anthropic(view, reply)),
        "gen_ai.usage.output_tokens": integer(usage.get("completion_tokens")),
        "gen_ai.usage.cache_read.input_tokens": integer(usage.get("cache_read_tokens")),
        "gen_ai.usage.cache_creation.input_tokens": integer(usage.get("cache_write_tokens")),
    }


def has_cache(usage: Json) -> bool:
    return bool(usage.get("cache_read_tokens") or usage.get("cache_write_tokens"))


def input_tokens(usage: Json, cache_is_apart: bool) -> int | None:
    """Counts input tokens as the conventions do: with the cached ones, which Anthropic reports apart."""
    tokens = usage.get("prompt_tokens")
    if tokens is not None and cache_is_apart:
        tokens += (usage.get("cache_read_tokens") or 0) + (usage.get("cache_write_tokens") or 0)
    return integer(tokens)


def provider_of(view: EventView) -> str:
    """Names the provider in lower case, as far as the one event tells."""
    return str(aliases.find((PROVIDER,), view.sources).get(PROVIDER, aliases.provider_named(view.name))).lower()


def _is_from_anthropic(view: EventView, reply: Reply) -> bool:
    return reply.api == "anthropic_messages" or provider_of(view) == "anthropic"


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
        "gen_ai.system_instructions": _instructions(request),
        "gen_ai.input.messages": _inputs(request),
    }


def _instructions(request: Request) -> str | None:
    parts = _parts(request.instructions)
    return json_text(parts) if parts else None


def _inputs(request: Request) -> str | None:
    listed = [*filter(None, map(convert_message, request.messages))]
    return json_text(listed) if listed else None


def _output(reply: Reply, finish_reason: str) -> str | None:
    parts = _parts(reply.message)
    parts += (_call(call["id"], call["name"], call["arguments"]) for call in reply.tool_calls)
    return json_text([{"finish_reason": finish_reason, "parts": parts, "role": "assistant"}]) if parts else None


def convert_message(message: Json) -> Json | None:
    """Converts a message from Relay's neutral form to the conventions'."""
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
