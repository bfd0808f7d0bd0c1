"""Takes named kinds of content out of spans and logs, and leaves the rest.

The conventions name their own attributes. Relay also copies each payload into `nemo_relay.*`, in the provider's own
shape, so those copies are taken apart too. A part that can't be told apart is hidden.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from openinference.semconv.trace import SpanAttributes

from relay_compat._plan.content import Content
from relay_compat._spans.content import USAGE_KEYS, counts_text
from relay_compat._spans.values import Editable, Json, json_text, parsed, spans_in, table

REDACTED = "__REDACTED__"

# Given what is hidden and an attribute's text, gives its new text, or None to remove the attribute.
Edit = Callable[[Content, str], str | None]

_START, _END = r"nemo_relay\.start\.(?:data|input)", r"nemo_relay\.end\.(?:data|output)"
_MESSAGE_TEXT = r"\.\d+\.message\.(?:content|contents\.\d+\.message_content\.text)"
_INPUT_WORDS = Content.INPUT_MESSAGES | Content.INPUT_TEXT
_OUTPUT_WORDS = Content.OUTPUT_MESSAGES | Content.OUTPUT_TEXT
_IN_REQUEST = _INPUT_WORDS | Content.INPUT_IMAGES | Content.PARAMETERS | Content.TOOL_DEFINITIONS

# The top-level keys of the providers' requests. Some replies repeat them.
_MESSAGE_KEYS = {"messages", "input", "instructions", "system", "prompt", "contents", "systemInstruction"}
_TOOL_KEYS = {"tools", "functions"}
_PARAMETER_KEYS = {
    *("stop", "stop_sequences", "user", "metadata", "response_format", "text", "reasoning", "reasoning_effort"),
    *("thinking", "tool_choice", "stream_options", "modalities", "truncation", "generationConfig", "safetySettings"),
    *("temperature", "top_p", "top_k", "max_tokens", "max_output_tokens", "max_completion_tokens", "seed", "n"),
    *("frequency_penalty", "presence_penalty", "parallel_tool_calls", "store", "stream"),
}
# What a reply says about itself.
_REPLY_FACTS = {
    *("id", "responseId", "model", "modelVersion", "object", "type", "role", "created", "created_at", "status"),
    *("stop_reason", "service_tier", "system_fingerprint"),
}
# Within messages: what is no text, and what is nothing but text, whatever its shape.
_NOT_TEXT = {
    *("role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "name", "status", "finish_reason"),
    *("finishReason", "arguments", "args"),
}
_ALL_TEXT = {"response", "result", "output", "logprobs"}
_IMAGE_TYPES = ("image", "image_url", "input_image", "computer_screenshot", "IMAGE")
_IMAGE_KEYS = {"inlineData", "inline_data", "fileData", "file_data", "image_url"}


def hide_in_spans(hidden: Content, request: Any) -> None:
    may_widen = hidden & (Content.PROMPTS | Content.CHOICES | Content.EMBEDDED_TEXT | Content.EMBEDDING_VECTORS)
    for span in spans_in(request):
        attributes = Editable(span)
        is_llm = attributes.text("nemo_relay.scope_type") == "llm"
        _edit_attributes(span, _widened(hidden, attributes, is_llm) if may_widen else hidden, is_llm)
        for event in span.events:
            _edit_attributes(event, hidden, is_llm=False)


def hide_in_logs(request: Any) -> None:
    """A log record is a mark, and its body is the mark's data."""
    for sender in request.resource_logs:
        for scope in sender.scope_logs:
            for record in scope.log_records:
                if record.HasField("body"):
                    record.body.string_value = REDACTED


def _widened(hidden: Content, span: Editable, is_llm: bool) -> Content:
    """Relay has no attributes for completions or embeddings, so their variables reach the ones that it does write."""
    operation = span.text("gen_ai.operation.name")
    if hidden & (Content.PROMPTS | Content.CHOICES) and (
        operation == "text_completion" or (is_llm and _completes(span))
    ):
        if Content.PROMPTS in hidden:
            hidden |= Content.INPUT_TEXT
        if Content.CHOICES in hidden:
            hidden |= Content.OUTPUT_TEXT
    if hidden & (Content.EMBEDDED_TEXT | Content.EMBEDDING_VECTORS) and _embeds(span):
        if Content.EMBEDDED_TEXT in hidden:
            hidden |= Content.INPUTS
        if Content.EMBEDDING_VECTORS in hidden:
            hidden |= Content.OUTPUTS
    return hidden


def _completes(span: Editable) -> bool:
    """Whether an LLM call may have a prompt in place of messages."""
    if "nemo_relay.start.data.content" in span:
        return "prompt" in table(parsed(span.text("nemo_relay.start.data.content")))
    choices = parsed(span.text("nemo_relay.end.data.choices"))
    has_text_choices = isinstance(choices, list) and any("text" in table(choice) for choice in choices)
    return has_text_choices or f"{SpanAttributes.LLM_INPUT_MESSAGES}.0.message.role" not in span


def _embeds(span: Editable) -> bool:
    return (
        span.text("nemo_relay.scope_type") == "embedder"
        or span.text("gen_ai.operation.name") == "embeddings"
        or "embed" in span.proto.name.lower()
        or '"embedding"' in span.text("nemo_relay.end.data.data")
        or any(f"nemo_relay.end.data.{key}" in span for key in ("embedding", "embeddings"))
    )


def _edit_attributes(holder: Any, hidden: Content, is_llm: bool) -> None:
    pairs, edit_for = holder.attributes, _edits(hidden, is_llm)
    for index in reversed(range(len(pairs))):
        if edit := edit_for(pairs[index].key):
            before = pairs[index].value.string_value
            after = edit(hidden, before)
            if after is None:
                del pairs[index]
            elif after != before:
                pairs[index].value.string_value = after


@lru_cache
def _edits(hidden: Content, is_llm: bool) -> Callable[[str], Edit | None]:
    """Gives the function that finds a key's edit, and remembers it."""
    return lru_cache(maxsize=4096)(partial(_edit_for, hidden, is_llm))


def _edit_for(hidden: Content, is_llm: bool, key: str) -> Edit | None:
    if is_llm and (part := re.fullmatch(rf"{_END}\.(.*)", key, re.S)):
        return partial(_edit_reply_part, part[1])
    rules = (*_RULES, *_LLM_RULES) if is_llm else _RULES
    return next((edit for pattern, kinds, edit in rules if kinds & hidden and re.fullmatch(pattern, key, re.S)), None)


def _remove(_hidden: Content, _text: str) -> None:
    return None


def _redact(_hidden: Content, _text: str) -> str:
    return REDACTED


def _in_json(edit: Callable[[Content, Any], Any]) -> Edit:
    """Applies `edit` to an attribute whose text is a JSON list or object. Other text stays."""

    def apply(hidden: Content, text: str) -> str:
        value = parsed(text) if text.startswith(("[", "{")) else text
        edited = edit(hidden, value) if isinstance(value, list | dict) else value
        return text if edited == value else json_text(edited)

    return apply


def _input_messages(hidden: Content, messages: Any) -> Any:
    return _masked(messages, text=Content.INPUT_TEXT in hidden, images=Content.INPUT_IMAGES in hidden)


def _output_messages(_hidden: Content, messages: Any) -> Any:
    return _masked(messages, text=True, images=False)


def _masked(value: Any, *, text: bool, images: bool) -> Any:
    """Messages of any provider, with their text or their images replaced. Roles and the model's tool calls stay."""
    if isinstance(value, str):
        return REDACTED if text or (images and "data:image/" in value) else value
    if isinstance(value, list):
        return [_masked(item, text=text, images=images) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") in _IMAGE_TYPES or value.get("modality") == "image" or value.keys() & _IMAGE_KEYS:
        if images:
            return {"type": value.get("type", "image"), "content": REDACTED}
        return value | {"text": REDACTED} if text and "text" in value else value
    masked = {}
    for key, item in value.items():
        if key in _NOT_TEXT or (key == "input" and value.get("type") == "tool_use"):
            masked[key] = item
        elif text and key in _ALL_TEXT and item is not None:
            masked[key] = REDACTED
        else:
            masked[key] = _masked(item, text=text, images=images)
    return masked


def _request(hidden: Content, request: Any) -> Json:
    """A provider's request, without its hidden parts."""
    kept = {}
    for key, value in table(request).items():
        if key in _MESSAGE_KEYS:
            if Content.INPUT_MESSAGES not in hidden:
                kept[key] = _input_messages(hidden, value)
        elif not _kind_of_setting(key, value) & hidden:
            kept[key] = value
    return kept


def _kind_of_setting(key: str, value: Any) -> Content:
    if key == "model":
        return Content.NONE
    if key in _TOOL_KEYS:
        return Content.TOOL_DEFINITIONS
    if key in _PARAMETER_KEYS or not isinstance(value, str | list | dict):
        return Content.PARAMETERS
    return _IN_REQUEST


def _edit_request(hidden: Content, text: str) -> str | None:
    return _in_json(_request)(hidden, text) if isinstance(parsed(text), dict) else None


def _request_with_headers(hidden: Content, value: Any) -> Any:
    """OpenInference's `input.value` is the whole request where Relay finds no text to show."""
    if table(value).keys() == {"headers", "content"}:
        return value | {"content": _request(hidden, value["content"])}
    return _request(hidden, value) if isinstance(value, dict) else _input_messages(hidden, value)


def _edit_reply_part(key: str, hidden: Content, text: str) -> str | None:
    """Relay gives each top-level key of a reply an attribute. Numbers arrive here as empty text."""
    if key in _REPLY_FACTS:
        return text
    if key in USAGE_KEYS:
        return (counts_text(text) or None) if hidden & _OUTPUT_WORDS else text
    value = parsed(text) if text.startswith(("[", "{")) else text
    edited = _without_echoes(hidden, {key: value})
    if key not in edited or Content.OUTPUT_MESSAGES in hidden:
        return None
    part = _output_messages(hidden, edited[key]) if Content.OUTPUT_TEXT in hidden and text else edited[key]
    if part == value:
        return text
    return part if isinstance(part, str) else json_text(part)


def _without_echoes(hidden: Content, reply: Any) -> Any:
    """OpenAI's Responses API repeats the request's instructions, tools and parameters in its reply."""
    if not isinstance(reply, dict):
        return reply
    # In other replies, these two hold the answer.
    keys = (_MESSAGE_KEYS | _TOOL_KEYS | _PARAMETER_KEYS) - {"text", "reasoning"}
    echoes = {key: value for key, value in reply.items() if key in keys}
    return {key: value for key, value in reply.items() if key not in keys} | _request(hidden, echoes)


# The first row counts whose pattern fits the key, and one of whose kinds is hidden.
_RULES: tuple[tuple[str, Content, Edit], ...] = (
    # Payloads of any scope
    (SpanAttributes.INPUT_VALUE, Content.INPUT_PAYLOADS, _redact),
    (SpanAttributes.OUTPUT_VALUE, Content.OUTPUT_PAYLOADS, _redact),
    (rf"{SpanAttributes.INPUT_MIME_TYPE}|{_START}(\..*)?", Content.INPUT_PAYLOADS, _remove),
    (rf"{SpanAttributes.OUTPUT_MIME_TYPE}|{_END}(\..*)?", Content.OUTPUT_PAYLOADS, _remove),
    (r"nemo_relay\.mark\.(data|category_profile)(\..*)?", Content.MARK_DATA, _remove),
    # Tools
    (r"tool\.parameters|tool_call\.function\.arguments|gen_ai\.tool\.call\.arguments", Content.TOOL_ARGUMENTS, _remove),
    (r"gen_ai\.tool\.call\.result|nemo_relay\.tool\.result\..*", Content.TOOL_RESULTS, _remove),
    (r"llm\.tools\..*|gen_ai\.tool\.definitions", Content.TOOL_DEFINITIONS, _remove),
    (r"gen_ai\.(tool|agent)\.description", Content.DESCRIPTIONS, _remove),
    # Messages
    (r"llm\.input_messages\..*|gen_ai\.(input\.messages|system_instructions)", Content.INPUT_MESSAGES, _remove),
    (r"llm\.output_messages\..*|gen_ai\.output\.messages", Content.OUTPUT_MESSAGES, _remove),
    (rf"llm\.input_messages{_MESSAGE_TEXT}", Content.INPUT_TEXT, _redact),
    (rf"llm\.output_messages{_MESSAGE_TEXT}", Content.OUTPUT_TEXT, _redact),
    (r"llm\.input_messages\..*\.message_content\.image.*", Content.INPUT_IMAGES, _remove),
    (
        rf"llm\.input_messages{_MESSAGE_TEXT}|gen_ai\.(input\.messages|system_instructions)",
        Content.INPUT_TEXT | Content.INPUT_IMAGES,
        _in_json(_input_messages),
    ),
    (r"gen_ai\.output\.messages", Content.OUTPUT_TEXT, _in_json(_output_messages)),
    (SpanAttributes.LLM_SYSTEM, _INPUT_WORDS, _remove),  # on 0.6 it holds the system prompt
    # The rest of the conventions
    (r"llm\.invocation_parameters|gen_ai\.request\.(?!model$).*", Content.PARAMETERS, _remove),
    (r"llm\.prompts.*", Content.PROMPTS, _redact),
    (r"llm\.choices.*", Content.CHOICES, _redact),
    (r"embedding\.embeddings\..*\.text", Content.EMBEDDED_TEXT, _redact),
    (r"embedding\.embeddings\..*\.vector", Content.EMBEDDING_VECTORS, _redact),
)
# In an LLM call's span, the payloads are further copies of the messages.
_LLM_RULES: tuple[tuple[str, Content, Edit], ...] = (
    (SpanAttributes.INPUT_VALUE, _INPUT_WORDS, _redact),
    (SpanAttributes.INPUT_MIME_TYPE, _INPUT_WORDS, _remove),
    (SpanAttributes.INPUT_VALUE, _IN_REQUEST, _in_json(_request_with_headers)),
    (SpanAttributes.OUTPUT_VALUE, _OUTPUT_WORDS, _redact),
    (rf"{SpanAttributes.OUTPUT_MIME_TYPE}|{_END}", _OUTPUT_WORDS, _remove),
    (SpanAttributes.OUTPUT_VALUE, _IN_REQUEST, _in_json(_without_echoes)),
    (rf"{_START}\.content", _IN_REQUEST, _edit_request),
    (rf"{_START}(\.(?!headers$).*)?", _IN_REQUEST, _remove),
)
