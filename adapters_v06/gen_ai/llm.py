"""The attributes of an LLM call."""

from typing import Any

from adapters_v06.gen_ai import decoding, hints, messages
from adapters_v06.gen_ai.hints import integer
from adapters_v06.spans import Attributes

_PROVIDER, _MODEL = "gen_ai.provider.name", "gen_ai.request.model"
_HINTED = (*hints.SERVER, "gen_ai.conversation.id", _MODEL)
_API_PROVIDERS = {"openai_chat": "openai", "openai_responses": "openai", "anthropic_messages": "anthropic"}
_FINISH_REASONS = {"complete": "stop", "tool_use": "tool_call"}


def start(event: Any) -> tuple[str, str | None, Attributes]:
    name, request = event.name, event.annotated_request
    data = None if request else event.data  # costly, and the annotation says it all
    request = request or decoding.request(name, data)
    attributes = {_PROVIDER: hints.provider_named(name)} | hints.find(_HINTED, event.metadata, data)
    model = request and request.model
    if model is None:
        model = (event.category_profile or {}).get("model_name")
    subject = attributes.get(_MODEL) if model is None else model
    attributes[_MODEL] = model if request else subject  # beside a decoded request, a hint only names the span
    if request:
        specific = request.api_specific or {}
        if attributes[_PROVIDER] is None:
            attributes[_PROVIDER] = _API_PROVIDERS.get(specific.get("api", ""))
        attributes |= _request(request, specific)
    return _operation(name.lower()), subject, attributes


def end(event: Any) -> Attributes:
    response = event.annotated_response or decoding.response(event.data)
    if response is None:
        return {}
    reason = response.finish_reason
    reason = _FINISH_REASONS.get(reason, reason)
    return {
        "gen_ai.response.id": response.id,
        "gen_ai.response.model": response.model,
        "gen_ai.response.finish_reasons": None if reason is None else [reason],
        "gen_ai.output.messages": messages.output(response, "unknown" if reason is None else reason),
        **_usage(event, response),
    }


def _operation(name: str) -> str:
    if "generate_content" in name or "generatecontent" in name:
        return "generate_content"
    return "text_completion" if "completion" in name and "chat" not in name else "chat"


def _request(request: Any, specific: dict[str, Any]) -> Attributes:
    params = request.params or {}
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


def _usage(event: Any, response: Any) -> Attributes:
    usage = response.usage or {}
    tokens, read, written = map(usage.get, ("prompt_tokens", "cache_read_tokens", "cache_write_tokens"))
    # The conventions count cached tokens as input, and Anthropic doesn't.
    if tokens is not None and (read or written) and _is_from_anthropic(event, response):
        tokens += (read or 0) + (written or 0)
    return {
        "gen_ai.usage.input_tokens": integer(tokens),
        "gen_ai.usage.output_tokens": integer(usage.get("completion_tokens")),
        "gen_ai.usage.cache_read.input_tokens": integer(read),
        "gen_ai.usage.cache_creation.input_tokens": integer(written),
    }


def _is_from_anthropic(event: Any, response: Any) -> bool:
    if (response.api_specific or {}).get("api") == "anthropic_messages":
        return True
    hinted = hints.find((_PROVIDER,), event.metadata, event.data)
    return str(hinted.get(_PROVIDER, hints.provider_named(event.name))).lower() == "anthropic"
