"""What `gen_ai` says of an LLM call from 0.9.1 on."""

from typing import Any

from adapters_v07.spans.llm import ANTHROPIC_NAMES
from adapters_v08.spans import gemini
from adapters_v09.spans.scopes import stated
from relay_compat._sender.projection.decoding import Request
from relay_compat._sender.projection.gen_ai import hints, llm
from relay_compat._sender.projection.scopes import Scope
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import integer, nanoseconds, table, text

INPUT_TOKENS, OUTPUT_TOKENS = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
_LEVEL, _OUTPUT_TYPE = "gen_ai.request.reasoning.level", "gen_ai.output.type"
_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
_MODALITIES = {("audio",): "speech", ("text",): "text"}


def rename_cache_writes(seen: Seen, scope: Scope) -> None:
    written = scope.attributes.pop("gen_ai.usage.cache_creation.input_tokens", None)
    scope.attributes["gen_ai.usage.cache_write.input_tokens"] = written


def time_first_chunk(mark: Any, scope: Scope) -> None:
    if _FIRST_CHUNK not in scope.attributes:
        scope.attributes[_FIRST_CHUNK] = max(nanoseconds(mark.timestamp) - scope.span.start_time_unix_nano, 0) / 1e9


def add_request_details(seen: Seen, scope: Scope) -> None:
    if not (request := seen.request):
        return
    effort = request.api_specific.get("reasoning_effort") or table(request.reasoning).get("effort")
    scope.attributes[_LEVEL] = stated(seen, _LEVEL) or text(effort)
    scope.attributes[_OUTPUT_TYPE] = stated(seen, _OUTPUT_TYPE) or _output_type(request)
    scope.attributes["gen_ai.request.previous_response.id"] = text(request.previous_response_id)
    if request.api_specific.get("api") == "oci_genai" and scope.attributes[hints.PROVIDER] is None:
        scope.attributes[hints.PROVIDER] = "oci.genai"


def add_reasoning_tokens(seen: Seen, scope: Scope) -> None:
    if not seen.reply:
        return
    specific = seen.reply.api_specific
    reported = table(specific.get("output_tokens_details")).get("reasoning_tokens", specific.get("thoughts_tokens"))
    given = hints.first((REASONING_TOKENS,), seen.sources, integer)
    scope.attributes[REASONING_TOKENS] = integer(reported) if given is None or given < 0 else given


def count_cache_by_shape(seen: Seen, scope: Scope) -> None:
    """The provider's name decides only for a reply of no known API."""
    reply = seen.reply
    if not reply or not llm.has_cache(reply.usage):
        return
    if reply.api in (None, "custom"):
        cache_is_apart = llm.provider_of(seen).startswith(ANTHROPIC_NAMES)
    else:
        cache_is_apart = reply.api == "anthropic_messages"
    scope.attributes[INPUT_TOKENS] = llm.input_tokens(reply.usage, cache_is_apart)


def count_thoughts(seen: Seen, scope: Scope) -> None:
    attributes = scope.attributes
    if seen.reply and seen.reply.api == gemini.API and attributes[REASONING_TOKENS] is not None:
        attributes[OUTPUT_TOKENS] = (attributes[OUTPUT_TOKENS] or 0) + attributes[REASONING_TOKENS]


def _output_type(request: Request) -> str | None:
    specific = request.api_specific
    wanted = table(specific.get("response_format") or table(specific.get("text")).get("format"))
    if wanted.get("type") in ("json_object", "json_schema"):
        return "json"
    return _MODALITIES.get(tuple(specific.get("modalities") or ()))
