"""Gives finished spans what 0.9, 0.10 and 0.11 changed in them."""

from uuid import UUID

from adapters_v07.spans.llm import ANTHROPIC_NAMES
from adapters_v09.spans.llm import INPUT_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS
from adapters_v09.spans.replies import CUSTOM_CALL, custom_tool_message
from relay_compat._sender.processors import metadata, openinference
from relay_compat._sender.processors.editing import Editable
from relay_compat._sender.processors.rewriting import REPLY, SESSION, Finished
from relay_compat._sender.projection import failures
from relay_compat._sender.projection.gen_ai import hints, messages
from relay_compat._sender.projection.values import Json, json_text, parsed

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
    failure = failures.CALL_FAILURE.match(description)
    if failure and failure[1] and not _is_managed_call(span):
        metadata.set_description(span, description[failure.end() :])


def _is_managed_call(span: Finished) -> bool:
    """A plain scope may have a call's category too, but doesn't name the exception in its metadata."""
    if span.category not in failures.CALLS:
        return False
    return span.projection == "gen_ai" or bool(metadata.at_end(span, failures.EXCEPTION_TYPE))


def sum_iterations(span: Finished) -> None:
    if '"iterations":' in span.text(f"{REPLY}usage"):
        openinference.restate_reply(span)


def count_cache_once(span: Finished) -> None:
    if span.projection == "gen_ai":
        is_twice = span.text(hints.PROVIDER) == "anthropic" and span.text("gen_ai.response.id").startswith(_OPENAI_IDS)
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
    if span.text(hints.PROVIDER).startswith("gcp.") or "gemini" in span.text("gen_ai.response.model"):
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
    return messages.converted(custom) if custom else message
