"""Gives finished spans what 0.9, 0.10 and 0.11 changed in them."""

from uuid import UUID

from adapters_v07.spans import ANTHROPIC_NAMES
from adapters_v09.gen_ai import INPUT_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS
from relay_compat._spans import gen_ai_llm, openinference, rewriting, values
from relay_compat._spans.decoding import Reply, Request
from relay_compat._spans.rewriting import REPLY, SESSION, Finished
from relay_compat._spans.values import Editable, Json, json_text, parsed, table

# What the codecs of 0.10 and 0.11 read that earlier ones pass over.


CUSTOM_CALL = "custom_tool_call"
_ANTHROPIC_COUNTS = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}


def read_iterations(reply: Reply | None, body: Json) -> None:
    if not reply or reply.api != "anthropic_messages":
        return
    iterations = table(body.get("usage")).get("iterations") or ()
    for key, name in _ANTHROPIC_COUNTS.items():
        if counts := [each[key] for each in iterations if type(each.get(key)) is int]:
            reply.usage[name] = sum(counts)


def read_custom_tool_items(request: Request | None, content: Json) -> None:
    if not request or request.api_specific.get("api") != "openai_responses":
        return
    for index, message in enumerate(request.messages):
        if message["role"] == "provider_native":
            request.messages[index] = custom_tool_message(table(message["value"])) or message


def read_custom_tool_calls(reply: Reply | None, body: Json) -> None:
    """The calls stay in the order of the output's items."""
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
    """An item of a Responses request in Relay's neutral form, if it is a custom tool's call or result."""
    match item:
        case {"type": "custom_tool_call", "call_id": str(call_id), "name": str(name), "input": str(given)}:
            return {"role": "tool_call", "call_id": call_id, "name": name, "arguments": given}
        case {"type": "custom_tool_call_output", "call_id": str(call_id), "output": output}:
            return {"role": "tool_result", "call_id": call_id, "output": output}
    return None


SDK = {"telemetry.sdk.language": "rust", "telemetry.sdk.name": "opentelemetry", "telemetry.sdk.version": "0.33.1"}
_OPENAI_IDS = ("chatcmpl", "resp_", "gen-")
_REASONS, _INPUT, _OUTPUT = "gen_ai.response.finish_reasons", "gen_ai.input.messages", "gen_ai.output.messages"


def name_sdk(resource: Editable) -> None:
    resource.update(SDK)


def name_session_for_agent(span: Finished) -> None:
    """A trace's id is its first scope's uuid. A mark further down is taken to be under an agent."""
    proto = span.proto
    if not proto.parent_span_id and span.category != "agent":
        return
    starts = (Editable(event) for event in proto.events if event.name == "session.start")
    for holder in (span, *starts):
        if SESSION in holder:
            holder.set(SESSION, str(UUID(bytes=proto.trace_id)))


def unwrap_description(span: Finished) -> None:
    """A managed call raises its callback's own exception, and no longer a RuntimeError that quotes it."""
    description = span.proto.status.message
    failure = values.CALL_FAILURE.match(description)
    if failure and failure[1] and not _is_managed_call(span):
        rewriting.set_description(span, description[failure.end() :])


def _is_managed_call(span: Finished) -> bool:
    """A plain scope may have a call's category too, but doesn't name the exception in its metadata."""
    if span.category not in values.CALLS:
        return False
    return span.projection == "gen_ai" or bool(rewriting.at_end(span, values.EXCEPTION_TYPE))


def sum_iterations(span: Finished) -> None:
    if '"iterations":' in span.text(f"{REPLY}usage"):
        openinference.restate_reply(span)


def count_cache_once(span: Finished) -> None:
    if span.projection == "gen_ai":
        is_twice = span.text(gen_ai_llm.PROVIDER) == "anthropic" and span.text("gen_ai.response.id").startswith(
            _OPENAI_IDS
        )
        if is_twice and INPUT_TOKENS in span:
            span.set(INPUT_TOKENS, span.number(INPUT_TOKENS) - span.number("gen_ai.usage.cache_read.input_tokens"))
    elif span.proto.name.lower().startswith(ANTHROPIC_NAMES) and (
        f"{REPLY}choices" in span or f"{REPLY}output" in span
    ):
        reply = openinference.restate_reply(span)
        if reply and "total_tokens" not in reply.usage:
            span.remove(openinference.TOTAL_TOKENS)


def rename_refusal(span: Finished) -> None:
    if span.text("llm.finish_reason") == "refusal":
        span.set("llm.finish_reason", "content_filter")
    if _REASONS in span and span.encoded(_REASONS).array_value.values[0].string_value == "refusal":
        span.set(_REASONS, ["content_filter"])
        if _OUTPUT in span:
            span.set(_OUTPUT, span.text(_OUTPUT).replace('"refusal"', '"content_filter"', 1))


def count_thoughts(span: Finished) -> None:
    if REASONING_TOKENS not in span:
        return
    if span.text(gen_ai_llm.PROVIDER).startswith("gcp.") or "gemini" in span.text("gen_ai.response.model"):
        span.set(OUTPUT_TOKENS, span.number(OUTPUT_TOKENS) + span.number(REASONING_TOKENS))


def restate_responses_calls(span: Finished) -> None:
    if span.projection == "gen_ai":
        if f'"type":"{CUSTOM_CALL}' in span.text(_INPUT):
            span.set(_INPUT, json_text([_with_custom_tool(message) for message in parsed(span.text(_INPUT))]))
        return
    request = span.text("input.value")
    if '"type":"function_call"' in request or f'"type":"{CUSTOM_CALL}' in request:
        openinference.restate_messages(span)
    if f'"type":"{CUSTOM_CALL}"' in span.text(f"{REPLY}output"):
        openinference.restate_reply(span)


def _with_custom_tool(message: Json) -> Json | None:
    """An opaque item is a message's only part, with the item's own fields."""
    custom = custom_tool_message(message["parts"][0]) if message["role"] == "provider_native" else None
    return gen_ai_llm.converted(custom) if custom else message
