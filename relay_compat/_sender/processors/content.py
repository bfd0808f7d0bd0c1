"""`capture_content = false`. Only what is listed here passes, since a payload's own keys become attribute names."""

import re
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._sender.processors.editing import spans_in
from relay_compat._sender.projection.values import json_text, parsed


def _under(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


_STRUCTURE = [
    *_under("nemo_relay.", "uuid parent_uuid scope_type handle_attributes tool_call_id session.instance_id"),
    *_under("nemo_relay.mark.", "uuid parent_uuid category orphan projection"),
    *_under("gen_ai.", "operation.name agent.name tool.name tool.call.id response.time_to_first_chunk"),
    *("openinference.span.kind", "tool.name", "tool_call.id", "tool_call.function.name"),
]
_MODEL = [
    *("nemo_relay.model_name", "llm.model_name", "llm.provider", "llm.finish_reason"),
    *_under("gen_ai.", "provider.name output.type retrieval.top_k embeddings.dimension.count"),
    *_under("gen_ai.request.", "model temperature top_p top_k max_tokens seed stream choice.count reasoning.level"),
    *_under("gen_ai.request.", "frequency_penalty presence_penalty"),
    *_under("gen_ai.response.", "id model finish_reasons"),
]
_TOKENS_AND_COST = [
    *_under("llm.token_count.", "prompt completion total prompt_details.cache_read prompt_details.cache_write"),
    *_under("gen_ai.usage.", "input_tokens output_tokens reasoning.output_tokens"),
    *_under("gen_ai.usage.", "cache_read.input_tokens cache_write.input_tokens cache_creation.input_tokens"),
    *("llm.cost.total", "nemo_relay.llm.cost.total", "nemo_relay.llm.cost.currency"),
    *_under("nemo_relay.llm.optimization.", "baseline_model effective_model prompt_tokens_saved total_tokens_saved"),
    *_under("nemo_relay.llm.optimization.", "baseline_cost actual_cost estimated_cost_saved currency status"),
]
_ERROR_TYPES = [
    key
    for prefix in ("", "nemo_relay.end.metadata.", "openinference.metadata.")
    for key in _under(prefix, "error.type exception.type")
]
ALLOWED = frozenset((*_STRUCTURE, *_MODEL, *_TOKENS_AND_COST, *_ERROR_TYPES))

# `full` has tokens only as a part of the reply, in JSON. Of that, the numbers with these names pass.
_USAGE = frozenset(
    key
    for prefix in ("nemo_relay.end.data.", "nemo_relay.end.output.")
    for key in _under(prefix, "usage token_usage usageMetadata")
)
_COUNT_WORD = (
    "prompt|completion|input|output|total|cached?|read|write|creation|reasoning|thoughts|candidates|content|audio"
    "|text|image|accepted|rejected|prediction|ephemeral|5m|1h|uncached|tool|use|tokens?|count|details|cost|usd"
)
_COUNT_NAME = re.compile(rf"(?:(?:{_COUNT_WORD})_?){{1,6}}", re.IGNORECASE)


def filter_request(request: Any) -> None:
    request.DiscardUnknownFields()
    for span in spans_in(request):
        remove_content(span)


def remove_content(span: Span) -> None:
    """Ids, times, kind, the status code, and the names of the span and its events stay."""
    _keep_allowed(span)
    for event in span.events:
        _keep_allowed(event)
    span.status.ClearField("message")
    span.ClearField("trace_state")
    span.ClearField("links")


def _keep_allowed(holder: Any) -> None:
    pairs, is_llm, usage = holder.attributes, False, {}
    gone = []
    for index, pair in enumerate(pairs):
        key = pair.key
        if key not in ALLOWED:
            gone.append(index)
            if key in _USAGE:
                usage[key] = pair.value.string_value
        elif key == "nemo_relay.scope_type":
            is_llm = pair.value.string_value == "llm"
    for index in reversed(gone):
        del pairs[index]
    if is_llm and usage:
        counts = {text: _counts(parsed(text)) for text in set(usage.values())}
        for key, text in usage.items():
            if counts[text]:
                pairs.add(key=key).value.string_value = json_text(counts[text])


def _counts(usage: Any) -> dict[str, Any]:
    kept = {}
    for name, value in usage.items() if type(usage) is dict else ():
        if not _COUNT_NAME.fullmatch(name):
            continue
        if type(value) in (int, float):
            kept[name] = value
        elif inner := _counts(value):
            kept[name] = inner
    return kept
