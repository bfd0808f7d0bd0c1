"""The attributes of an LLM call."""

from relay_compat._sender.projection.decoding import Reply, Request
from relay_compat._sender.projection.gen_ai import hints, messages
from relay_compat._sender.projection.gen_ai.hints import PROVIDER
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import Attributes, Json, integer

_MODEL = "gen_ai.request.model"
_HINTED = (*hints.SERVER, "gen_ai.conversation.id", _MODEL)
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
    attributes = {PROVIDER: hints.provider_named(seen.name)} | hints.find(_HINTED, seen.sources)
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
        "gen_ai.output.messages": messages.output(reply, "unknown" if reason is None else reason),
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
    return str(hints.find((PROVIDER,), seen.sources).get(PROVIDER, hints.provider_named(seen.name))).lower()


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
        "gen_ai.system_instructions": messages.instructions(request),
        "gen_ai.input.messages": messages.inputs(request),
    }
