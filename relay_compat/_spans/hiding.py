"""Takes named kinds of content out of spans and logs, and leaves the rest.

The conventions name their own attributes. Relay also copies each payload into `nemo_relay.*`, in the provider's own
shape, so those copies are taken apart too. A part that can't be told apart is hidden.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from openinference.semconv.trace import SpanAttributes
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from relay_compat._plan.content import IN_MESSAGES, INPUT_WORDS, OUTPUT_WORDS, Content
from relay_compat._spans.content import USAGE_KEYS, counts_text
from relay_compat._spans.messages import REDACTED as REDACTED
from relay_compat._spans.messages import SYSTEM_KEYS, masked_input, masked_output, masked_payload
from relay_compat._spans.values import Editable, Json, decode_value, json_text, parsed, spans_in, table

# Given what is hidden and an attribute's text, gives its new text, or None to remove the attribute.
Edit = Callable[[Content, str], str | None]

_START, _END = r"nemo_relay\.start\.(?:data|input)", r"nemo_relay\.end\.(?:data|output)"
_MESSAGE_TEXT = r"\.\d+\.message\.(?:content|contents\.\d+\.message_content\.text)"
_FIRST_ROLE = f"{SpanAttributes.LLM_INPUT_MESSAGES}.0.message.role"
_REPLIES = ("nemo_relay.end.data", "gen_ai.output.messages")
_IN_REQUEST = INPUT_WORDS | Content.INPUT_IMAGES | Content.PARAMETERS | Content.TOOL_DEFINITIONS

# The top-level keys of the providers' requests. Some replies repeat them.
_MESSAGE_KEYS = {"messages", "input", "prompt", "contents", *SYSTEM_KEYS}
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
_EMBEDDING_KEYS = {
    *("model", "input", "texts", "inputText", "dimensions", "encoding_format", "input_type", "truncate", "user"),
}
# Outside LLM calls: the kind of each payload, the attributes that Relay spreads it over, and those that show it whole.
_PAYLOADS = (
    (
        Content.INPUT_PAYLOADS,
        ("nemo_relay.start.data", "nemo_relay.start.input"),
        (SpanAttributes.INPUT_VALUE, "tool.parameters", "tool_call.function.arguments", "gen_ai.tool.call.arguments"),
    ),
    (
        Content.OUTPUT_PAYLOADS,
        ("nemo_relay.end.data", "nemo_relay.end.output", "nemo_relay.mark.data"),
        (SpanAttributes.OUTPUT_VALUE, "gen_ai.tool.call.result"),
    ),
)


def hide_in_spans(hidden: Content, request: Any) -> None:
    may_widen = hidden & (Content.PROMPTS | Content.CHOICES | Content.EMBEDDED_TEXT | Content.EMBEDDING_VECTORS)
    in_messages = hidden & IN_MESSAGES
    for span in spans_in(request):
        attributes = Editable(span)
        is_llm = attributes.text("nemo_relay.scope_type") == "llm"
        if in_messages and not is_llm:
            _hide_conversations(hidden, attributes)
        _edit_attributes(span, _widened(hidden, attributes, is_llm) if may_widen else hidden, is_llm)
        for event in span.events:
            if in_messages and Content.MARK_DATA not in hidden:
                _hide_conversations(hidden, Editable(event))
            _edit_attributes(event, hidden, is_llm=False)


def hide_in_logs(hidden: Content, request: Any) -> None:
    """A log record is a mark, and its body is the mark's data."""
    for sender in request.resource_logs:
        for scope in sender.scope_logs:
            for record in scope.log_records:
                if record.HasField("body"):
                    _hide_in_body(hidden, record.body)


def _hide_in_body(hidden: Content, body: Any) -> None:
    data = decode_value(body)
    masked = REDACTED if Content.MARK_DATA in hidden else masked_payload(hidden, data, is_input=False, is_tool=False)
    if masked != data:
        body.string_value = masked if isinstance(masked, str) else json_text(masked)


def _hide_conversations(hidden: Content, holder: Editable) -> None:
    """A framework hands the conversation from scope to scope, so their payloads are further copies of the messages."""
    is_tool = holder.text("nemo_relay.scope_type") == "tool" or holder.text("gen_ai.operation.name") == "execute_tool"
    for kind, prefixes, wholes in _PAYLOADS:
        if kind in hidden:
            continue
        mask = partial(masked_payload, hidden, is_input=kind is Content.INPUT_PAYLOADS, is_tool=is_tool)
        changes = [_mask_spread(holder, prefix, mask) for prefix in prefixes]
        for key in filter(holder.__contains__, wholes):
            if (masked := mask(holder.text(key))) != holder.text(key):
                _replace(holder, key, masked)
            elif any(changes) and hidden & (INPUT_WORDS | OUTPUT_WORDS):
                _replace(holder, key, REDACTED)  # it shows a message's text alone


def _mask_spread(holder: Editable, prefix: str, mask: Callable[[Any], Any]) -> bool:
    """Masks a payload that is one attribute, or has one for each top-level key. Tells whether that changed it."""
    keys = {key[len(prefix) + 1 :]: key for key in holder if key == prefix or key.startswith(f"{prefix}.")}
    payload = {name: _part_of_payload(name, holder.text(key)) for name, key in keys.items()}
    masked = mask(payload)
    if not isinstance(masked, dict):
        holder.remove(*keys.values())
        return True
    for name, part in masked.items():
        if holder.text(keys[name]) and part != payload[name]:  # numbers arrive here as empty text
            _replace(holder, keys[name], part if isinstance(part, str) else json_text(part))
    return masked != payload


def _replace(holder: Editable, key: str, text: str) -> None:
    holder.remove(key)  # Relay repeats some keys, and every copy must go
    holder.set(key, text)


def _part_of_payload(name: str, text: str) -> Any:
    """A message's content is a list of parts, or else text, even if that reads as JSON."""
    return parsed(text) if text.startswith("[{" if name == "content" else ("[", "{")) else text


def _widened(hidden: Content, span: Editable, is_llm: bool) -> Content:
    """Relay has no attributes for completions or embeddings, so their variables reach the ones that it does write."""
    if Content.MARK_DATA in hidden and "nemo_relay.mark.uuid" in span:
        hidden |= Content.OUTPUT_PAYLOADS  # a mark's own span shows its data as an output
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
    return has_text_choices or _FIRST_ROLE not in span


def _embeds(span: Editable) -> bool:
    return (
        span.text("nemo_relay.scope_type") == "embedder"
        or span.text("gen_ai.operation.name") == "embeddings"
        or "embed" in span.proto.name.lower()
        or '"embedding"' in span.text("nemo_relay.end.data.data")
        or any(f"nemo_relay.end.data.{key}" in span for key in ("embedding", "embeddings"))
        or (span.text("nemo_relay.scope_type") in ("llm", "") and _may_ask_for_embedding(span))
    )


def _may_ask_for_embedding(span: Editable) -> bool:
    """Judges by the request, since a call that fails has no reply, and `gen_ai` shows none of an embedding."""
    whole = table(parsed(span.text(SpanAttributes.INPUT_VALUE))).get("content")
    request = table(parsed(span.text("nemo_relay.start.data.content")) or whole)
    models = (request.get("model"), request.get("modelId"), *map(span.text, ("llm.model_name", "gen_ai.request.model")))
    if "embed" in str(models).lower():
        return True
    if span.proto.status.code != Status.STATUS_CODE_ERROR and any(key.startswith(_REPLIES) for key in span):
        return False
    if request:
        texts = request.get("input")
        return request.keys() <= _EMBEDDING_KEYS and not (isinstance(texts, list) and any(map(table, texts)))
    # Relay takes an `input` that is one text for a user's message.
    if isinstance(messages := parsed(span.text("gen_ai.input.messages")), list):
        return [table(part).get("type") for each in messages for part in table(each).get("parts", ())] == ["text"]
    return [key for key in span if key.startswith("llm.input_messages.") and key.endswith(".role")] == [_FIRST_ROLE]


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


def _request(hidden: Content, request: Any) -> Json:
    """A provider's request, without its hidden parts."""
    kept = {}
    for key, value in table(request).items():
        if key in _MESSAGE_KEYS:
            if Content.INPUT_MESSAGES not in hidden:
                kept[key] = masked_input(hidden, value)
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
    if table(value).keys() - {"headers"} == {"content"}:
        return value | {"content": _request(hidden, value["content"])}
    return _request(hidden, value) if isinstance(value, dict) else masked_input(hidden, value)


def _edit_reply_part(key: str, hidden: Content, text: str) -> str | None:
    """Relay gives each top-level key of a reply an attribute. Numbers arrive here as empty text."""
    if key in _REPLY_FACTS:
        return text
    if key in USAGE_KEYS:
        return (counts_text(text) or None) if hidden & OUTPUT_WORDS else text
    value = parsed(text) if text.startswith(("[", "{")) else text
    edited = _without_echoes(hidden, {key: value})
    if key not in edited or Content.OUTPUT_MESSAGES in hidden:
        return None
    part = masked_output(hidden, edited[key]) if text else edited[key]
    if part == value:
        return text
    return part if isinstance(part, str) else json_text(part)


def _without_echoes(hidden: Content, reply: Any) -> Any:
    """OpenAI's Responses API repeats the request's instructions, tools and parameters in its reply."""
    if not isinstance(reply, dict):
        return reply
    echoes = {key: value for key, value in reply.items() if _is_echo(key, value)}
    return {key: value for key, value in reply.items() if key not in echoes} | _request(hidden, echoes)


def _is_echo(key: str, value: Any) -> bool:
    if key in ("text", "reasoning"):  # in other replies, these two hold the answer
        return not table(value).keys().isdisjoint(("format", "verbosity", "effort"))
    return key in _MESSAGE_KEYS or key in _TOOL_KEYS or key in _PARAMETER_KEYS


def _reply(hidden: Content, reply: Any) -> Any:
    return masked_output(hidden, _without_echoes(hidden, reply))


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
        _in_json(masked_input),
    ),
    (r"gen_ai\.output\.messages", Content.OUTPUT_TEXT | INPUT_WORDS, _in_json(masked_output)),
    (rf"llm\.output_messages{_MESSAGE_TEXT}", INPUT_WORDS, _in_json(masked_output)),
    (SpanAttributes.LLM_SYSTEM, INPUT_WORDS, _remove),  # on 0.6 it holds the system prompt
    # The rest of the conventions
    (r"llm\.invocation_parameters|gen_ai\.request\.(?!model$).*", Content.PARAMETERS, _remove),
    (r"llm\.prompts.*", Content.PROMPTS, _redact),
    (r"llm\.choices.*", Content.CHOICES, _redact),
    (r"embedding\.embeddings\..*\.text", Content.EMBEDDED_TEXT, _redact),
    (r"embedding\.embeddings\..*\.vector", Content.EMBEDDING_VECTORS, _redact),
)
# In an LLM call's span, the payloads are further copies of the messages.
_LLM_RULES: tuple[tuple[str, Content, Edit], ...] = (
    (SpanAttributes.INPUT_VALUE, INPUT_WORDS, _redact),
    (SpanAttributes.INPUT_MIME_TYPE, INPUT_WORDS, _remove),
    (SpanAttributes.INPUT_VALUE, _IN_REQUEST, _in_json(_request_with_headers)),
    (SpanAttributes.OUTPUT_VALUE, OUTPUT_WORDS, _redact),
    (rf"{SpanAttributes.OUTPUT_MIME_TYPE}|{_END}", OUTPUT_WORDS, _remove),
    (SpanAttributes.OUTPUT_VALUE, _IN_REQUEST, _in_json(_reply)),
    (rf"{_START}\.content", _IN_REQUEST, _edit_request),
    (rf"{_START}(\.(?!headers$).*)?", _IN_REQUEST, _remove),
)
