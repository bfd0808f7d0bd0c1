"""Messages as the providers and frameworks shape them: how to find them in a payload, and to mask their parts."""

from typing import Any

from relay_compat._plan.content import INPUT_WORDS, Content
from relay_compat._spans.values import Json, json_text, parsed, table

REDACTED = "__REDACTED__"

SYSTEM_KEYS = {"system", "instructions", "system_prompt", "systemInstruction", "system_instruction"}

# An object with one of these keys is a message, a part or a tool call. In any other, a `name` is the user's data.
_STRUCTURE_KEYS = {
    *("role", "type", "tool_call_id", "toolUseId", "finish_reason", "finishReason", "arguments", "args", "response"),
}
# Within such an object: what is no text. And anywhere: what is nothing but text, whatever its shape.
_NOT_TEXT = {
    *("role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "name", "status", "finish_reason"),
    *("finishReason", "arguments", "args"),
}
_ALL_TEXT = {"response", "result", "output", "logprobs", "variables", "artifact", "json"}
_IMAGE_TYPES = ("image", "image_url", "input_image", "computer_screenshot", "image_generation_call", "IMAGE")
_TEXT_OF_IMAGES = {"text", "revised_prompt"}
_FILE_KEYS = {"inlineData", "inline_data", "fileData", "file_data"}
_QUOTE_KEYS = {"cited_text", "document_title", "sourceContent"}

# Who speaks, by a message's `role`, or by the `type` that LangChain and the Responses API have in its place.
_SPEAKERS = {
    **dict.fromkeys(("user", "human", "system", "developer", "HumanMessage", "SystemMessage"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "reasoning", "AIMessage", "AIMessageChunk"), "model"),
    **dict.fromkeys(("tool", "function", "tool_message", "function_call_output", "ToolMessage"), "tool"),
}
_BODY_KEYS = {"content", "parts", "tool_calls", "tool_call", "output", "summary", "fields_set"}


def masked_input(hidden: Content, messages: Any) -> Any:
    return _masked(messages, text=Content.INPUT_TEXT in hidden, images=Content.INPUT_IMAGES in hidden)


def masked_output(hidden: Content, messages: Any) -> Any:
    if Content.OUTPUT_TEXT in hidden:
        return _masked(messages, text=True, images=False)
    return _without_quotes(messages) if hidden & INPUT_WORDS else messages


def _masked(value: Any, *, text: bool, images: bool) -> Any:
    """Messages of any provider, with their text or their images replaced. Roles and the model's tool calls stay."""
    if isinstance(value, str):
        return REDACTED if text or (images and "data:image/" in value) else value
    if isinstance(value, list):
        return [_masked(item, text=text, images=images) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") in _IMAGE_TYPES or value.get("modality") == "image":
        if images:
            return {"type": value.get("type", "image"), "content": REDACTED}
        return value | dict.fromkeys(value.keys() & _TEXT_OF_IMAGES, REDACTED) if text else value
    masked, is_structure = {}, not _STRUCTURE_KEYS.isdisjoint(value)
    for key, item in value.items():
        is_image = _is_image(key, item, value)
        if item is None or (is_structure and key in _NOT_TEXT) or (key == "input" and value.get("type") == "tool_use"):
            masked[key] = item
        elif (text and key in _ALL_TEXT) or (images and is_image is not False):
            masked[key] = REDACTED
        else:
            masked[key] = item if is_image else _masked(item, text=text, images=images)
    return masked


def _is_image(key: str, item: Any, holder: Json) -> bool | None:
    """Whether a key holds images. None if it may hold either those or text."""
    if key in _FILE_KEYS:
        if isinstance(item, str):
            return item.startswith("data:image/")
        media_type = table(item).get("mimeType") or table(item).get("mime_type")
        return str(media_type).startswith("image/") if media_type else None
    if key in ("image", "images", "image_url"):
        return key == "image_url" or "role" in holder or "source" in table(item) or None
    return False


def _without_quotes(reply: Any) -> Any:
    """A reply's citations quote the documents of the request."""
    if isinstance(reply, dict):
        return {key: REDACTED if key in _QUOTE_KEYS and item else _without_quotes(item) for key, item in reply.items()}
    return [*map(_without_quotes, reply)] if isinstance(reply, list) else reply


def masked_payload(hidden: Content, value: Any, *, is_input: bool, is_tool: bool) -> Any:
    """A scope's or a mark's payload, with the messages in it masked, at any depth. All else stays.

    What the model said is an output. It is an input too if the scope was given it, or if someone has answered it.
    """

    def walk(value: Any, is_input: bool) -> Any:
        if isinstance(value, str) and value.startswith(("[", "{")) and (inner := parsed(value)) != value:
            edited = walk(inner, is_input)
            return value if edited == inner else json_text(edited)
        if isinstance(value, list):
            answered = next((at for at in reversed(range(len(value))) if _speakers_in(value[at]) - {"model"}), 0)
            return [walk(item, is_input or at < answered) for at, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if speaker := _speaker(value):
            # Some frameworks wrap a tool's own result in a message.
            return value if is_tool and speaker == "tool" else message(value, speaker, is_input)
        has_prompt = not SYSTEM_KEYS.isdisjoint(value) and _speakers_in(value)
        return {key: entry(key, item, is_input, bool(has_prompt)) for key, item in value.items()}

    def entry(key: str, item: Any, is_input: bool, has_prompt: bool) -> Any:
        if has_prompt and key in SYSTEM_KEYS:
            return message(item, "user", is_input)
        if key != "messages" or is_tool:
            return walk(item, is_input)
        items = walk(item, is_input)
        return [*map(shorthand, items)] if isinstance(items, list) else shorthand(items)

    def shorthand(item: Any) -> Any:
        """LangChain takes a text, or a pair of a role and a content, for a message."""
        if isinstance(item, list) and len(item) == 2 and (speaker := _SPEAKERS.get(str(item[0]))):
            return [item[0], message(item[1], speaker, is_input)]
        return message(item, "user", is_input) if isinstance(item, str) else item

    def message(value: Any, speaker: str, is_input: bool) -> Any:
        if speaker == "model":
            value = REDACTED if Content.OUTPUT_MESSAGES in hidden else masked_output(hidden, value)
            if not is_input:
                return value
        return REDACTED if Content.INPUT_MESSAGES in hidden else masked_input(hidden, value)

    return walk(value, is_input)


def _speaker(value: Json) -> str | None:
    """Who said a message. None if the object is no message, as an account with a `role` isn't."""
    if _BODY_KEYS.isdisjoint(value) and "content" not in table(value.get("data")):
        return None
    name = value.get("role") or value.get("type")
    return _SPEAKERS.get(name.rpartition(".")[2]) if isinstance(name, str) else None


def _speakers_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return {speaker} if (speaker := _speaker(value)) else _speakers_in([*value.values()])
    return set().union(*map(_speakers_in, value)) if isinstance(value, list) else set()
