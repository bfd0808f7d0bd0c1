"""Reads Relay's events: a scope's start or end, and an LLM call in Relay's neutral form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar

from relay_compat import _registry
from relay_compat._spans.edits import Edit
from relay_compat._spans.values import Json, table

# What a codec, or a reader of ours, raises for a payload that only looks like its shape.
UNDECODABLE = (RuntimeError, TypeError, ValueError, LookupError, AttributeError)
_Decoded = TypeVar("_Decoded")
_CHAT, _RESPONSES, _ANTHROPIC = "OpenAIChatCodec", "OpenAIResponsesCodec", "AnthropicMessagesCodec"
# The names that Relay knows a count by, in a reply of no known shape.
_COUNT_NAMES = {
    "prompt_tokens": "prompt_tokens input_tokens inputTokens input",
    "completion_tokens": "completion_tokens output_tokens completionTokens outputTokens output",
    "cache_read_tokens": "cached_tokens cachedTokens cache_read_tokens cache_read_input_tokens cacheReadTokens "
    "cacheReadInputTokens cacheRead",
    "cache_write_tokens": "cache_write_tokens cache_creation_input_tokens cacheWriteTokens cacheCreationInputTokens "
    "cacheWrite",
}
ANTHROPIC_NAMES = ("anthropic", "claude")
_UNREAD = object()


@dataclass(slots=True, eq=False, repr=False)
class Request:
    """An LLM request in Relay's neutral form."""

    model: str | None
    messages: list[Json]
    params: Json
    tools: list[Json]
    instructions: str | list[Json] | None = None
    api_specific: Json = field(default_factory=dict)
    max_output_tokens: int | None = None
    stream: bool | None = None
    previous_response_id: str | None = None
    reasoning: Any = None

    @classmethod
    def of(cls, annotation: Any) -> Self:
        return cls(
            annotation.model,
            annotation.messages,
            annotation.params or {},
            annotation.tools or [],
            annotation.instructions,
            annotation.api_specific or {},
            annotation.max_output_tokens,
            annotation.stream,
            annotation.previous_response_id,
            annotation.reasoning,
        )


@dataclass(slots=True, eq=False, repr=False)
class Reply:
    """An LLM reply in Relay's neutral form."""

    id: str | None
    model: str | None
    message: str | list[Json] | None
    tool_calls: list[Json]
    finish_reason: str | None
    usage: Json
    api_specific: Json

    @classmethod
    def of(cls, annotation: Any) -> Self:
        return cls(
            annotation.id,
            annotation.model,
            annotation.message,
            annotation.tool_calls or [],
            annotation.finish_reason,
            annotation.usage or {},
            annotation.api_specific or {},
        )

    @classmethod
    def of_json(cls, annotation: Json) -> Self:
        """Reads an annotation as a recorded event has it. Its usage is copied, since readers amend that."""
        return cls(
            annotation.get("id"),
            annotation.get("model"),
            annotation.get("message"),
            annotation.get("tool_calls", []),
            annotation.get("finish_reason"),
            dict(annotation.get("usage", {})),
            annotation.get("api_specific", {}),
        )

    @property
    def api(self) -> str | None:
        return self.api_specific.get("api")


class Decoder:
    """Decodes as 0.7.3 does, and then as each of the edits adds. None is for a payload of no known shape."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._request_readers = [edit.read_request for edit in edits if edit.read_request]
        self._reply_readers = [edit.read_reply for edit in edits if edit.read_reply]

    def request(self, name: str, annotation: Any, content: Json) -> Request | None:
        """Decodes a request. `content` may be left empty where there is an annotation."""
        request = Request.of(annotation) if annotation else decode_request(_request_codec(name, content), content)
        return _reread(self._request_readers, request, content)

    def reply(self, annotated: Reply | None, body: Json) -> Reply | None:
        """Decodes a reply, or amends what its annotation says."""
        return _reread(self._reply_readers, annotated or detect_reply(body), body)


def detect_reply(body: Json) -> Reply | None:
    """Decodes a reply that has exactly one known shape."""
    shapes = _reply_shapes(body)
    return decode_reply(shapes[0], body) if len(shapes) == 1 else None


def _reply_shapes(body: Json) -> list[str]:
    fits = {
        _CHAT: type(body.get("choices")) is list,
        _RESPONSES: type(body.get("output")) is list or type(body.get("output_text")) is str,
        _ANTHROPIC: body.get("type") == "message" and type(body.get("content")) is list,
    }
    return [codec for codec, fitting in fits.items() if fitting]


def counts_cache_apart(provider: str, reply: Reply | None) -> bool:
    """Tells whether input tokens leave out cached ones: by the reply's API, or else by the provider's name."""
    if reply is None or reply.api in (None, "custom"):
        return provider.lower().startswith(ANTHROPIC_NAMES)
    return reply.api == "anthropic_messages"


def loose_usage(body: Json) -> Json:
    """Finds the token counts in a reply of any shape."""
    usage = table(body.get("token_usage")) | table(body.get("usage"))
    usage = table(usage.get("input_tokens_details")) | table(usage.get("prompt_tokens_details")) | usage
    counts: Json = {}
    for count, names in _COUNT_NAMES.items():
        for name in names.split():
            if type(usage.get(name)) is int and usage[name] >= 0:
                counts.setdefault(count, usage[name])
    return counts


def decode_request(codec: str | None, content: Json) -> Request | None:
    try:
        return Request.of(_codec(codec).decode(_registry.installed_relay().LLMRequest({}, content))) if codec else None
    except UNDECODABLE:
        return None


def decode_reply(codec: str, body: Json) -> Reply | None:
    try:
        return Reply.of(_codec(codec).decode_response(body))
    except UNDECODABLE:
        return None


@cache
def _codec(name: str) -> Any:
    return getattr(_registry.installed_relay().codecs, name)()


def _reread(readers: list[Callable[[Any, Json], Any]], decoded: _Decoded | None, body: Json) -> _Decoded | None:
    for read in readers:
        try:
            decoded = read(decoded, body) or decoded
        except UNDECODABLE:
            continue
    return decoded


def _request_codec(name: str, content: Json) -> str | None:
    if "input" in content or "instructions" in content:
        return _RESPONSES
    if "system" in content or ("messages" in content and name in ("anthropic", "anthropic.messages")):
        return _ANTHROPIC
    return _CHAT if "messages" in content else None


class EventView:
    """A view of a scope's start or end. Relay converts a part of an event at each access, so each is kept here."""

    __slots__ = ("_data", "category", "event", "metadata", "name", "reply", "request")

    def __init__(self, event: Any) -> None:
        self.event = event
        self.name: str = event.name
        self.category: str = event.category
        self.metadata = table(event.metadata)
        self.request: Request | None = None
        self.reply: Reply | None = None
        self._data: Any = _UNREAD

    @property
    def data(self) -> Any:
        if self._data is _UNREAD:
            self._data = self.event.data
        return self._data

    @property
    def sources(self) -> tuple[Any, ...]:
        """Lists where stated attributes are looked for. A request's payload has none, and is costly to fetch."""
        return (self.metadata,) if self.request else (self.metadata, self.data)

    @property
    def profile(self) -> Json:
        return table(self.event.category_profile)

    @property
    def annotated_reply(self) -> Reply | None:
        """Gives what the call's own response codec made of the reply, if it had one."""
        annotation = self.event.annotated_response
        return Reply.of(annotation) if annotation else None

    def decode_request(self, decoder: Decoder) -> None:
        annotation = self.event.annotated_request
        match None if annotation else self.data:
            case {"headers": dict(), "content": dict(content)}:
                self.request = decoder.request(self.name, None, content)
            case _:
                self.request = decoder.request(self.name, annotation, {})

    def decode_reply(self, decoder: Decoder) -> None:
        self.reply = decoder.reply(self.annotated_reply, table(self.data))
