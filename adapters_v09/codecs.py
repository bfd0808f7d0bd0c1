"""Reads what the codecs of 0.9 to 0.11 find in an LLM call, and earlier ones pass over."""

from relay_compat._spans.decoding import Reply, Request
from relay_compat._spans.values import Json, table

CUSTOM_CALL = "custom_tool_call"
_ONE_HOUR = "ephemeral_1h_input_tokens"
_ANTHROPIC_COUNTS = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}


def read_iterations(reply: Reply | None, body: Json) -> None:
    """Sums the tokens of an Anthropic reply's iterations."""
    if not reply or reply.api != "anthropic_messages":
        return
    iterations = table(body.get("usage")).get("iterations") or ()
    for key, name in _ANTHROPIC_COUNTS.items():
        if counts := [each[key] for each in iterations if type(each.get(key)) is int]:
            reply.usage[name] = sum(counts)
    read_uncached_tokens(reply, body)


def read_uncached_tokens(reply: Reply | None, body: Json) -> None:
    """Counts the input tokens that were neither read from the cache nor written to it, where the API tells."""
    if not reply or reply.api in (None, "custom") or "prompt_tokens" not in reply.usage:
        return
    prompt, cached = reply.usage["prompt_tokens"], reply.usage.get("cache_read_tokens")
    if reply.api == "anthropic_messages":
        reply.usage["uncached_input_tokens"] = prompt
    elif cached is not None and cached <= prompt:
        reply.usage["uncached_input_tokens"] = prompt - cached


def read_one_hour_writes(reply: Reply | None, body: Json) -> None:
    """Counts the tokens that Anthropic keeps in its cache for an hour, which have a rate of their own."""
    if not reply or reply.api != "anthropic_messages":
        return
    usage = table(body.get("usage"))
    given = [table(each.get("cache_creation")).get(_ONE_HOUR) for each in usage.get("iterations") or [usage]]
    if counts := [count for count in given if type(count) is int]:
        reply.usage["cache_write_1h_tokens"] = sum(counts)


def read_custom_tool_items(request: Request | None, content: Json) -> None:
    """Reads the calls and results of custom tools in a Responses request."""
    if not request or request.api_specific.get("api") != "openai_responses":
        return
    for index, message in enumerate(request.messages):
        if message["role"] == "provider_native":
            request.messages[index] = custom_tool_message(table(message["value"])) or message


def read_custom_tool_calls(reply: Reply | None, body: Json) -> None:
    """Adds a Responses reply's custom tool calls to its others, in the order of the output's items."""
    items = reply.api_specific.get("output_items") or () if reply else ()
    if not reply or not any(item.get("type") == CUSTOM_CALL for item in items):
        return
    calls = {call["id"]: call for call in reply.tool_calls}
    for item in items:
        if item.get("type") == CUSTOM_CALL:
            calls[item["call_id"]] = {"id": item["call_id"], "name": item["name"], "arguments": item["input"]}
    places = {item.get("call_id"): index for index, item in enumerate(items)}
    reply.tool_calls = sorted(calls.values(), key=lambda call: places.get(call["id"], 0))


def custom_tool_message(item: Json) -> Json | None:
    """Converts an item of a Responses request to Relay's neutral form, if it is a custom tool's call or result."""
    match item:
        case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name), "input": str(given)}:
            return {"role": "tool_call", "call_id": call_id, "name": name, "arguments": given}
        case {"type": "custom_tool_call_output", "call_id": str(call_id), "output": output}:
            return {"role": "tool_result", "call_id": call_id, "output": output}
    return None
