"""Reads the LLM calls that older codecs can't: Gemini's, OCI's, and those with a number as `usage.cost`."""

from collections.abc import Iterator

from relay_compat._registry import installed
from relay_compat._spans.decoding import Reply, Request, decode_reply, decode_request, detect_reply
from relay_compat._spans.values import Json, json_text, table

# The metadata in which a tool call's id travels, on a line that has no place for it.
CARRIED, CALL_ID = "relay_compat.carried", "tool_call_id"
GEMINI_API = "gemini_generate_content"
_GEMINI_PARAMS = {
    "temperature": "temperature",
    "maxOutputTokens": "max_tokens",
    "topP": "top_p",
    "stopSequences": "stop",
}
_FRACTIONS = ("temperature", "top_p")
_GEMINI_USAGE = {
    "promptTokenCount": "prompt_tokens",
    "candidatesTokenCount": "completion_tokens",
    "totalTokenCount": "total_tokens",
    "cachedContentTokenCount": "cache_read_tokens",
}
_IN_TOTAL = ("promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "toolUsePromptTokenCount")
_NATIVE_PARTS = ("inlineData", "fileData", "executableCode", "codeExecutionResult")
_FILTERED = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_GEMINI_REASONS = {
    "STOP": "complete",
    "TOOL_CODE": "tool_use",
    "MAX_TOKENS": "length",
    **dict.fromkeys(("", "FINISH_REASON_UNSPECIFIED", "BLOCK_REASON_UNSPECIFIED")),
    **dict.fromkeys(_FILTERED, "content_filter"),
}
_OCI_CODEC = "OCIGenAIChatCodec"


def read_reply_with_cost(decoded: Reply | None, body: Json) -> Reply | None:
    """Decodes a reply whose `usage.cost` is a number, as gateways such as OpenRouter give it."""
    usage = table(body.get("usage"))
    if decoded or "cost" not in usage:
        return None
    readable = {key: value for key, value in usage.items() if key != "cost"}
    if type(usage["cost"]) in (int, float):
        readable.setdefault("cost_usd", usage["cost"])
    return detect_reply({**body, "usage": readable})


def read_oci_request(decoded: Request | None, content: Json) -> Request | None:
    """Decodes an OCI request. Its bare form has `messages`, and so has been taken for OpenAI's."""
    fits = "apiFormat" in content or "chatRequest" in content
    return decode_request(_OCI_CODEC, content) if fits and installed().since("0.8") else None


def read_oci_reply(decoded: Reply | None, body: Json) -> Reply | None:
    fits = "apiFormat" in body or "apiFormat" in table(body.get("chatResponse"))
    return decode_reply(_OCI_CODEC, body) if fits and installed().since("0.8") else None


def read_gemini_request(decoded: Request | None, content: Json) -> Request | None:
    if decoded or type(content.get("contents")) is not list:
        return None
    messages = [message for turn in content["contents"] for message in _messages(turn)]
    if system := _content(table(content.get("systemInstruction")).get("parts", [])):
        messages.insert(0, {"role": "system", "content": system})
    given = table(content.get("generationConfig"))
    params = {name: given[key] for key, name in _GEMINI_PARAMS.items() if key in given}
    params |= {name: float(params[name]) for name in _FRACTIONS if name in params}
    tools = [tool for group in content.get("tools", ()) for tool in _tools(group)]
    return Request(content.get("model"), messages, params, tools)


def read_gemini_reply(decoded: Reply | None, body: Json) -> Reply | None:
    if decoded or not (type(body.get("candidates")) is list or "promptFeedback" in body):
        return None
    candidate = (body.get("candidates") or [{}])[0]
    parts = table(candidate.get("content")).get("parts") or []
    calls = _calls(parts)
    given = candidate.get("finishReason") or table(body.get("promptFeedback")).get("blockReason", "")
    reason = _GEMINI_REASONS.get(given, given)
    if calls and reason in (None, "complete"):
        reason = "tool_use"
    counts = {key: count for key, count in table(body.get("usageMetadata")).items() if type(count) is int}
    usage = {name: counts[key] for key, name in _GEMINI_USAGE.items() if key in counts}
    if counts:
        usage.setdefault("total_tokens", sum(counts.get(key, 0) for key in _IN_TOTAL))
    specific = {"api": GEMINI_API, "thoughts_tokens": counts.get("thoughtsTokenCount")}
    return Reply(body.get("responseId"), body.get("modelVersion"), _content(parts), calls, reason, usage, specific)


def _messages(turn: Json) -> Iterator[Json]:
    parts = turn["parts"]
    content, calls = _content(parts), _calls(parts)
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    if calls:
        as_functions = [
            {"id": call["id"], "function": {"name": call["name"], "arguments": json_text(call["arguments"])}}
            for call in calls
        ]
        yield {"role": "assistant", "content": content, "tool_calls": as_functions}
    elif content is not None or not results:
        yield {"role": "assistant" if turn.get("role") == "model" else "user", "content": content or ""}
    for result in results:
        yield {
            "role": "tool",
            "tool_call_id": result.get("id", result["name"]),
            "content": json_text(result["response"]),
        }


def _content(parts: list[Json]) -> str | list[Json] | None:
    shown = [
        part for part in parts if not (part.get("thought") or "functionCall" in part or "functionResponse" in part)
    ]
    if not shown:
        return None
    if all(part.keys() == {"text"} for part in shown):
        return "\n".join(part["text"] for part in shown)
    return [*map(_part, shown)]


def _part(part: Json) -> Json:
    if "text" in part:
        return {"type": "text", "text": part["text"]}
    return _native(next((kind for kind in _NATIVE_PARTS if kind in part), "unknown"), part)


def _calls(parts: list[Json]) -> list[Json]:
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    return [
        {"id": call.get("id", call["name"]), "name": call["name"], "arguments": call.get("args", {})} for call in calls
    ]


def _tools(group: Json) -> Iterator[Json]:
    for declared in group.get("functionDeclarations", ()):
        leading = {key: declared[key] for key in ("name", "description", "parameters") if key in declared}
        yield {"type": "function", "function": {"name": declared["name"]} | leading | declared}
    if built_in := {key: value for key, value in group.items() if key != "functionDeclarations"}:
        yield _native(next(iter(built_in)), built_in)


def _native(kind: str, value: Json) -> Json:
    return {"type": "provider_native", "provider": "gemini", "kind": kind, "value": value}
