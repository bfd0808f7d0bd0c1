"""`capture_content = false`. Only what is listed here passes, since a payload's own keys become attribute names."""

import re
from functools import lru_cache
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._spans.values import Json, json_text, parsed, spans_in, table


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
_ALLOWED = frozenset((*_STRUCTURE, *_MODEL, *_TOKENS_AND_COST, *_ERROR_TYPES))

# `full` has tokens only as a part of the reply, in JSON. Of that, the numbers with these names pass.
USAGE_KEYS = ("usage", "token_usage", "usageMetadata")
_USAGE = tuple(prefix + key for prefix in ("nemo_relay.end.data.", "nemo_relay.end.output.") for key in USAGE_KEYS)
_ALLOWED_OR_USAGE = _ALLOWED.union(_USAGE)
_SCOPE_TYPE = "nemo_relay.scope_type"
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
    kept = {key: pair for pair in holder.attributes if (key := pair.key) in _ALLOWED_OR_USAGE}
    usages = [kept.pop(key) for key in _USAGE if key in kept]
    holder.ClearField("attributes")
    holder.attributes.extend(kept.values())
    if usages and _SCOPE_TYPE in kept and kept[_SCOPE_TYPE].value.string_value == "llm":
        for pair in usages:
            if counts := counts_text(pair.value.string_value):
                holder.attributes.add(key=pair.key).value.string_value = counts


@lru_cache(maxsize=1)  # a span has the same text under two keys
def counts_text(usage: str) -> str:
    """Only the token counts and costs of a reply's usage. Empty if it has none."""
    counts = _counts(parsed(usage))
    return json_text(counts) if counts else ""


def _counts(usage: Any) -> Json:
    kept = {}
    for name, value in table(usage).items():
        if not _is_count_name(name):
            continue
        if type(value) in (int, float):
            kept[name] = value
        elif inner := _counts(value):
            kept[name] = inner
    return kept


@lru_cache(maxsize=256)
def _is_count_name(name: str) -> bool:
    return bool(_COUNT_NAME.fullmatch(name))
