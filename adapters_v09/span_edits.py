"""Gives older spans what the 0.9, 0.10 and 0.11 lines changed in them, and lists the edit of each of their rows."""

from uuid import UUID

from openinference.semconv.trace import SpanAttributes

from adapters_v07.trajectories import count_tokens
from adapters_v08.span_edits import decode_priced_reply, estimate_cost
from adapters_v08.trajectories import estimate_costs, restate_tool_calls
from adapters_v09 import codecs, gen_ai, trajectories
from adapters_v09.codecs import CUSTOM_CALL
from adapters_v09.gen_ai import INPUT_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS
from relay_compat._spans import failures, gen_ai_llm, openinference
from relay_compat._spans.decoding import ANTHROPIC_NAMES
from relay_compat._spans.edits import Edit
from relay_compat._spans.gen_ai_aliases import PROVIDER
from relay_compat._spans.rewriting import REPLY, SESSION, EditableSpan
from relay_compat._spans.values import Editable, Json, json_text, parsed

_SDK = {"telemetry.sdk.language": "rust", "telemetry.sdk.name": "opentelemetry", "telemetry.sdk.version": "0.33.1"}
_OPENAI_IDS = ("chatcmpl", "resp_", "gen-")
_REASONS, _INPUT, _OUTPUT = "gen_ai.response.finish_reasons", "gen_ai.input.messages", "gen_ai.output.messages"


def name_sdk(resource: Editable) -> None:
    resource.update(_SDK)


def name_session_for_agent(span: EditableSpan) -> None:
    """Names the session by the top agent's uuid, which is the trace's id. A mark is taken to be under an agent."""
    proto = span.proto
    if not proto.parent_span_id and span.category != "agent":
        return
    starts = (Editable(event) for event in proto.events if event.name == "session.start")
    for holder in (span, *starts):
        if SESSION in holder:
            holder.set(SESSION, str(UUID(bytes=proto.trace_id)))


def unwrap_description(span: EditableSpan) -> None:
    """Takes the quoting off the status text of a scope that a call's exception passed through."""
    description = span.proto.status.message
    failure = failures.CALL_FAILURE.match(description)
    if failure and failure[1] and not _is_managed_call(span):
        span.set_description(description[failure.end() :])


def _is_managed_call(span: EditableSpan) -> bool:
    """Tells a call from a plain scope of its category, which doesn't name the exception in its metadata."""
    if span.category not in failures.CALLS:
        return False
    return span.projection == "gen_ai" or bool(span.metadata(failures.EXCEPTION_TYPE))


def sum_iterations(span: EditableSpan) -> None:
    if '"iterations":' in span.text(f"{REPLY}usage"):
        openinference.restate_reply(span)


def count_cache_once(span: EditableSpan) -> None:
    if span.projection == "gen_ai":
        is_twice = span.text(PROVIDER) == "anthropic" and span.text("gen_ai.response.id").startswith(_OPENAI_IDS)
        if is_twice and INPUT_TOKENS in span:
            span.set(INPUT_TOKENS, span.number(INPUT_TOKENS) - span.number("gen_ai.usage.cache_read.input_tokens"))
        return
    has_openai_form = f"{REPLY}choices" in span or f"{REPLY}output" in span
    if has_openai_form and span.proto.name.lower().startswith(ANTHROPIC_NAMES):
        reply = openinference.restate_reply(span)
        if reply and "total_tokens" not in reply.usage:
            span.remove(openinference.TOTAL_TOKENS)


def rename_refusal(span: EditableSpan) -> None:
    if span.text(openinference.FINISH_REASON) == "refusal":
        span.set(openinference.FINISH_REASON, "content_filter")
    if _REASONS in span and span.encoded(_REASONS).array_value.values[0].string_value == "refusal":
        span.set(_REASONS, ["content_filter"])
        if _OUTPUT in span:
            span.set(_OUTPUT, span.text(_OUTPUT).replace('"refusal"', '"content_filter"', 1))


def count_thoughts(span: EditableSpan) -> None:
    if REASONING_TOKENS not in span:
        return
    if span.text(PROVIDER).startswith("gcp.") or "gemini" in span.text("gen_ai.response.model"):
        span.set(OUTPUT_TOKENS, span.number(OUTPUT_TOKENS) + span.number(REASONING_TOKENS))


def restate_responses_calls(span: EditableSpan) -> None:
    if span.projection == "gen_ai":
        if f'"type":"{CUSTOM_CALL}' in span.text(_INPUT):
            span.set(_INPUT, json_text([_with_custom_tool(message) for message in parsed(span.text(_INPUT))]))
        return
    request = span.text(SpanAttributes.INPUT_VALUE)
    if '"type":"function_call"' in request or f'"type":"{CUSTOM_CALL}' in request:
        openinference.restate_messages(span)
    if f'"type":"{CUSTOM_CALL}"' in span.text(f"{REPLY}output"):
        openinference.restate_reply(span)


def _with_custom_tool(message: Json) -> Json | None:
    """Converts a message whose only part is a custom tool's opaque item."""
    custom = codecs.custom_tool_message(message["parts"][0]) if message["role"] == "provider_native" else None
    return gen_ai_llm.convert_message(custom) if custom else message


EDITS = {
    "tool-content": Edit(
        derive={
            ("tool", "start"): gen_ai.add_arguments,
            ("tool", "end"): gen_ai.add_result,
            ("llm", "start"): gen_ai.define,
        }
    ),
    "tool-identity": Edit(derive={("tool", "start"): gen_ai.identify, ("tool", "end"): gen_ai.identify_further}),
    "session-instance": Edit(rewrite={"session": name_session_for_agent}, mend=trajectories.name_session_for_agent),
    "event-fields": Edit(read_reply=codecs.read_uncached_tokens, mend=trajectories.restate_usage),
    "cache-write-name": Edit(derive={("llm", "end"): gen_ai.rename_cache_writes}),
    "first-chunk": Edit(derive={("llm.chunk", "mark"): gen_ai.time_first_chunk}, mend=trajectories.time_first_chunks),
    "request-details": Edit(
        derive={
            ("llm", "start"): gen_ai.add_request_details,
            ("llm", "end"): gen_ai.add_reasoning_tokens,
            ("embedder", "start"): gen_ai.add_embedding_details,
        }
    ),
    "agents": Edit(
        derive={
            ("agent", "start"): gen_ai.keep_only_stated_model,
            ("custom", "start"): gen_ai.make_turn_an_agent,
            ("tool", "start"): gen_ai.add_conversation,
        }
    ),
    "status-text": Edit(rewrite={"failed": unwrap_description}, mend=trajectories.unwrap_descriptions),
    "iterations": Edit(rewrite={"llm": sum_iterations}, read_reply=codecs.read_iterations, mend=count_tokens),
    "cache-counted-once": Edit(
        rewrite={"llm": count_cache_once}, derive={("llm", "end"): gen_ai.count_cache_by_shape}, mend=count_tokens
    ),
    "azure": Edit(
        derive=dict.fromkeys((("llm", "start"), ("embedder", "start"), ("retriever", "start")), gen_ai.name_azure)
    ),
    "billed-tokens": Edit(rewrite={"llm": estimate_cost}, mend=estimate_costs),
    "gemini-turns": Edit(mend=trajectories.restate_gemini_turns),
    "content-parts": Edit(mend=trajectories.restate_content_parts),
    "one-hour-cache": Edit(rewrite={"llm": estimate_cost}, read_reply=codecs.read_one_hour_writes, mend=estimate_costs),
    "numeric-cost-of-any-api": Edit(rewrite={"llm": decode_priced_reply}, mend=estimate_costs),
    "sdk-resource": Edit(rewrite={"resource": name_sdk}),
    "refusal": Edit(rewrite={"llm": rename_refusal}),
    "thoughts": Edit(rewrite={"llm": count_thoughts}, derive={("llm", "end"): gen_ai.count_thoughts}),
    "responses-calls": Edit(
        rewrite={"llm": restate_responses_calls},
        read_request=codecs.read_custom_tool_items,
        read_reply=codecs.read_custom_tool_calls,
        mend=restate_tool_calls,
    ),
}
