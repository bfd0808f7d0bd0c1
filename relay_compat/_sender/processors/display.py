"""The text that OpenInference shows for a message. Text that is JSON stands for the text inside it."""

from collections.abc import Iterable
from typing import Any

from relay_compat._sender.projection.values import Json, parsed, table

_TEXT_KEYS = ("content", "summary", "message", "text", "prompt")
_HIDDEN_BLOCKS = ("thinking", "reasoning", "toolResult", "tool_result")


def content_text(content: str | list[Json] | None) -> str | None:
    """Of a decoded message's content."""
    if not isinstance(content, list):
        return display_text(content)
    return _joined(_part_text(part) for part in content)


def display_text(value: Any) -> str | None:
    if isinstance(value, str):
        stripped = value.strip()
        inner = parsed(stripped) if stripped.startswith(("{", "[", '"')) else stripped
        return (inner != stripped and display_text(inner)) or stripped or None
    if isinstance(value, dict):
        return next(filter(None, (display_text(value.get(key)) for key in _TEXT_KEYS)), None)
    return _blocks_text(value) if isinstance(value, list) else None


def _part_text(part: Json) -> Any:
    if part["type"] == "provider_native":
        value = table(part["value"])
        return value.get("text", value.get("refusal"))
    return part[part["type"]] if part["type"] in ("text", "refusal") else None


def _blocks_text(blocks: list[Any]) -> str | None:
    shown = [block for block in blocks if table(block).get("type") not in _HIDDEN_BLOCKS]
    texts = [block if isinstance(block, str) else table(block).get("text") for block in shown]
    if tools := [name for block in blocks if isinstance(name := table(block).get("name"), str)]:
        texts.append(f"Requested tools: {', '.join(tools)}")
    return _joined(text for text in texts if isinstance(text, str) and text.strip())


def _joined(texts: Iterable[Any]) -> str | None:
    return "\n".join(text for text in texts if isinstance(text, str)).strip() or None
