"""Writes a decoded LLM call into an OpenInference span afresh, where a rewrite finds Relay's account outdated."""

from collections.abc import Iterable, Iterator
from typing import Any

from openinference.semconv.trace import MessageAttributes, SpanAttributes, ToolCallAttributes

from relay_compat._spans.decoding import Reply, Request
from relay_compat._spans.gen_ai_llm import input_tokens
from relay_compat._spans.pricing import Cost
from relay_compat._spans.rewriting import EditableSpan
from relay_compat._spans.values import Attributes, Json, integer, json_text, parsed, table

ROLE, CONTENT = MessageAttributes.MESSAGE_ROLE, MessageAttributes.MESSAGE_CONTENT
PROMPT_TOKENS = SpanAttributes.LLM_TOKEN_COUNT_PROMPT
COMPLETION_TOKENS = SpanAttributes.LLM_TOKEN_COUNT_COMPLETION
TOTAL_TOKENS = SpanAttributes.LLM_TOKEN_COUNT_TOTAL
CACHE_READ = SpanAttributes.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_READ
CACHE_WRITE = SpanAttributes.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_WRITE
FINISH_REASON = "llm.finish_reason"  # only the package's newest releases have it
MODEL_KEYS = {"full": "nemo_relay.model_name", "openinference": SpanAttributes.LLM_MODEL_NAME}
_FULL_COST, _FULL_CURRENCY = "nemo_relay.llm.cost.total", "nemo_relay.llm.cost.currency"
_TEXT_KEYS = ("content", "summary", "message", "text", "prompt")
_HIDDEN_BLOCKS = ("thinking", "reasoning", "toolResult", "tool_result")


def input_key(index: int, field: str) -> str:
    """Names the attribute for one field of an input message."""
    return f"{SpanAttributes.LLM_INPUT_MESSAGES}.{index}.{field}"


def restate_messages(span: EditableSpan) -> Request | None:
    """Writes the input messages afresh. Gives the request, if there is one to be had."""
    if request := span.request():
        span.remove(*(key for key in span if key.startswith(SpanAttributes.LLM_INPUT_MESSAGES)))
        for index, fields in enumerate(_messages(request)):
            span.update({input_key(index, name): value for name, value in fields.items()})
    return request


def restate_reply(span: EditableSpan) -> Reply | None:
    """Writes the reply afresh, of which `full` has only the model. Gives it, if it can be decoded."""
    reply = span.reply()
    if reply and reply.model is not None:
        span.set(MODEL_KEYS[span.projection], reply.model)
    if reply and span.projection == "openinference":
        span.update({FINISH_REASON: reply.finish_reason, **_tokens(reply)})
        span.update({f"{SpanAttributes.LLM_OUTPUT_MESSAGES}.0.{name}": value for name, value in _answer(reply).items()})
    return reply


def set_cost(span: EditableSpan, cost: Cost) -> None:
    """Writes a call's cost, or takes it out if it has no total. OpenInference has only dollars."""
    span.remove(_FULL_COST, _FULL_CURRENCY, SpanAttributes.LLM_COST_TOTAL)
    if cost.total is None:
        return
    if span.projection == "full":
        span.update({_FULL_COST: cost.total, _FULL_CURRENCY: cost.currency})
    elif cost.currency.upper() == "USD":
        span.set(SpanAttributes.LLM_COST_TOTAL, cost.total)


def _tokens(reply: Reply) -> Attributes:
    usage, cache_is_apart = reply.usage, reply.api == "anthropic_messages"
    prompt, completion = input_tokens(usage, cache_is_apart), integer(usage.get("completion_tokens"))
    total = usage.get("total_tokens")
    if cache_is_apart and prompt is not None and completion is not None:
        total = prompt + completion
    return {
        PROMPT_TOKENS: prompt,
        COMPLETION_TOKENS: completion,
        TOTAL_TOKENS: integer(total),
        CACHE_READ: integer(usage.get("cache_read_tokens")),
        CACHE_WRITE: integer(usage.get("cache_write_tokens")),
    }


def _answer(reply: Reply) -> Attributes:
    if reply.message is None and not reply.tool_calls:
        return {}
    fields = {ROLE: "assistant", CONTENT: _content_text(reply.message)}
    for index, call in enumerate(reply.tool_calls):
        fields |= _call(index, call["id"], call)
    return fields


def _messages(request: Request) -> Iterator[Attributes]:
    if instructions := _content_text(request.instructions):
        yield {ROLE: "system", CONTENT: instructions}
    for message in request.messages:
        role, content = message["role"], message.get("content")
        if role == "user" and type(content) is list and {part["type"] for part in content} == {"tool_result"}:
            yield from (_result(part["tool_use_id"], part["content"]) for part in content)
        else:
            yield _message(message)


def _message(message: Json) -> Attributes:
    role, content = message["role"], message.get("content")
    match role:
        case "tool" if type(content) is list:
            return _result(message["tool_call_id"], [{"type": part["type"], **part} for part in content])
        case "tool":
            return _result(message["tool_call_id"], content)
        case "tool_call":
            return {ROLE: "assistant", **_call(0, message["call_id"], message)}
        case "tool_result":
            return _result(message["call_id"], message["output"])
        case "provider_native":
            value = message["value"] if type(message["value"]) is dict else {}
            own_role = value.get("role")
            return {ROLE: own_role if type(own_role) is str else role, CONTENT: _display_text(value.get("content"))}
    return {ROLE: role, CONTENT: _content_text(content)}


def _result(call_id: str, content: Any) -> Attributes:
    return {
        ROLE: "tool",
        CONTENT: content if type(content) is str else json_text(content),
        MessageAttributes.MESSAGE_TOOL_CALL_ID: call_id,
    }


def _call(index: int, call_id: str, call: Json) -> Attributes:
    fields = {
        ToolCallAttributes.TOOL_CALL_ID: call_id,
        ToolCallAttributes.TOOL_CALL_FUNCTION_NAME: call["name"],
        ToolCallAttributes.TOOL_CALL_FUNCTION_ARGUMENTS_JSON: json_text(call["arguments"]),
    }
    return {f"{MessageAttributes.MESSAGE_TOOL_CALLS}.{index}.{name}": value for name, value in fields.items()}


def _content_text(content: str | list[Json] | None) -> str | None:
    """Gives the text that OpenInference shows for a decoded message's content."""
    if not isinstance(content, list):
        return _display_text(content)
    return _joined(_part_text(part) for part in content)


def _display_text(value: Any) -> str | None:
    """Gives the text that OpenInference shows for a value. Text that is JSON stands for the text inside it."""
    if isinstance(value, str):
        stripped = value.strip()
        inner = parsed(stripped) if stripped.startswith(("{", "[", '"')) else stripped
        return (inner != stripped and _display_text(inner)) or stripped or None
    if isinstance(value, dict):
        return next(filter(None, (_display_text(value.get(key)) for key in _TEXT_KEYS)), None)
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
