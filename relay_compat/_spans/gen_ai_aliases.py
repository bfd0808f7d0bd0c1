"""The `gen_ai` attributes that an application gives in a scope's metadata or payload, by name or by an alias."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from relay_compat._spans.values import Attributes, Json, integer, json_text

_ALIASES = {
    "gen_ai.agent.description": ("agent_description",),
    "gen_ai.agent.name": (),
    "gen_ai.conversation.id": ("conversation_id", "session_id", "thread_id"),
    "gen_ai.data_source.id": ("data_source_id", "index_name", "collection_name"),
    "gen_ai.provider.name": ("provider_name", "provider"),
    "gen_ai.request.model": ("model", "model_name"),
    "gen_ai.response.model": ("response_model", "model"),
    "gen_ai.retrieval.top_k": ("top_k",),
    "gen_ai.tool.call.id": ("tool_call_id",),
    "gen_ai.tool.description": ("tool_description", "description"),
    "gen_ai.tool.name": (),
    "gen_ai.tool.type": ("tool_type",),
    "gen_ai.usage.input_tokens": ("input_tokens", "prompt_tokens"),
    "server.address": ("server_address",),
    "server.port": ("server_port",),
}
_INTEGERS = ("gen_ai.retrieval.top_k", "gen_ai.usage.input_tokens", "server.port")
_INNER_TABLES = ("usage", "request", "response")
# The first of these words that a scope's name holds tells its provider.
_PROVIDERS = {
    "azure_ai_inference": "azure.ai.inference",
    "azure ai inference": "azure.ai.inference",
    "azure_openai": "azure.ai.openai",
    "azure openai": "azure.ai.openai",
    "anthropic": "anthropic",
    "claude": "anthropic",
    "bedrock": "aws.bedrock",
    "cohere": "cohere",
    "deepseek": "deepseek",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "groq": "groq",
    "mistral": "mistral_ai",
    "openai": "openai",
    "gpt": "openai",
    "perplexity": "perplexity",
}
PROVIDER = "gen_ai.provider.name"
SERVER = (PROVIDER, "server.address", "server.port")


def find(wanted: tuple[str, ...], sources: tuple[Any, ...]) -> Attributes:
    """Gives those of the attributes that the sources state. An earlier source wins, and within one an earlier name."""
    found: Attributes = {}
    for table in _tables(sources):
        for name, attribute in _names_of(wanted):
            if name in table and (value := _typed(attribute, table[name])) is not None:
                found.setdefault(attribute, value)
    return found


def first(names: tuple[str, ...], sources: tuple[Any, ...], convert: Callable[[Any], Any]) -> Any:
    """Finds one attribute by names of its own. `convert` gives None for a value that won't do."""
    for table in _tables(sources):
        for name in names:
            if name in table and (value := convert(table[name])) is not None:
                return value
    return None


@lru_cache(maxsize=256)
def provider_named(scope_name: str) -> str | None:
    """Guesses the provider from a scope's name."""
    lowered = scope_name.lower()
    return next((provider for word, provider in _PROVIDERS.items() if word in lowered), None)


@lru_cache
def _names_of(wanted: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, attribute) for attribute in wanted for name in (attribute, *_ALIASES[attribute])]


def _tables(sources: tuple[Any, ...]) -> Iterator[Json]:
    for source in sources:
        if source and type(source) is dict:
            table = source
            for name in _INNER_TABLES:
                if type(source.get(name)) is dict:
                    table = source[name] | table
            yield table


def _typed(attribute: str, value: Any) -> int | str | None:
    if attribute in _INTEGERS:
        return integer(value)
    if isinstance(value, int | float):
        return json_text(value)
    return value if isinstance(value, str) else None
