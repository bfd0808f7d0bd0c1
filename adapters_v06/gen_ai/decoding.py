"""An LLM call in Relay's neutral form: its annotation, or else what the codec for its shape makes of it."""

from contextlib import suppress
from typing import Any

from relay_compat._registry import bind

relay = bind("adapters_v06")

_CHAT = relay.codecs.OpenAIChatCodec()
_RESPONSES = relay.codecs.OpenAIResponsesCodec()
_ANTHROPIC = relay.codecs.AnthropicMessagesCodec()
_UNDECODABLE = (RuntimeError, TypeError, ValueError)


def request(name: str, data: Any) -> Any:
    """None if the data of the start event is no request of a known shape."""
    match data:
        case {"headers": dict(headers), "content": dict(content)} if codec := _request_codec(name, content):
            with suppress(*_UNDECODABLE):
                return codec.decode(relay.LLMRequest(headers, content))
    return None


def response(data: Any) -> Any:
    """None unless the data of the end event has exactly one known shape."""
    if type(data) is not dict:
        return None
    fits = {
        _CHAT: type(data.get("choices")) is list,
        _RESPONSES: type(data.get("output")) is list or type(data.get("output_text")) is str,
        _ANTHROPIC: data.get("type") == "message" and type(data.get("content")) is list,
    }
    with suppress(*_UNDECODABLE):
        [codec] = (codec for codec, fitting in fits.items() if fitting)
        return codec.decode_response(data)
    return None


def _request_codec(name: str, content: dict[str, Any]) -> Any:
    if "input" in content or "instructions" in content:
        return _RESPONSES
    if "system" in content or ("messages" in content and name in ("anthropic", "anthropic.messages")):
        return _ANTHROPIC
    return _CHAT if "messages" in content else None
