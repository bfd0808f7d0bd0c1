"""Estimates an LLM call's cost from the document's `pricing` catalogs, as Relay 0.11.2 does.

Earlier releases use the same catalogs, and agree on a call without cached tokens, thoughts or iterations.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from relay_compat._spans.decoding import Reply, loose_usage
from relay_compat._spans.values import Json, table

# Whose prices a codec looks for, unless the model's name has a provider in front.
_API_PROVIDERS = {
    "openai_chat": "openai",
    "openai_responses": "openai",
    "anthropic_messages": "anthropic",
    "gemini_generate_content": "google",
}


class Cost(NamedTuple):
    total: float | None  # None if some of the tokens have no rate
    currency: str


class Prices:
    """The catalogs of a `pricing` component, which Relay has accepted."""

    def __init__(self, sources: Iterable[Json]) -> None:
        try:
            self._catalogs = [_indexed(_catalog(source)) for source in sources]
        except (OSError, ValueError):  # a file has changed since Relay read it, so Relay's estimates stand
            self._catalogs = []

    def estimate(self, name: str, requested_model: str | None, reply: Reply | None, body: Json) -> Cost | None:
        """Prices the call with that name. Gives None if it reports its own cost, or no catalog has its model."""
        usage = reply.usage if reply and reply.usage else loose_usage(body)
        if not (self._catalogs and usage) or _has_own_cost(usage, body):
            return None
        model = reply.model if reply else body.get("model")
        if reply and reply.api in _API_PROVIDERS and isinstance(model, str):
            entry = self._find(model.rpartition("/")[0] or _API_PROVIDERS[reply.api], model)
        else:
            entry = self._find(name, model)
        entry = entry or self._find(name, requested_model)
        if entry is None or entry.get("unit", "per_token") != "per_token":
            return None
        thoughts = (reply and reply.api_specific.get("thoughts_tokens")) or 0
        total = None if _has_other_models(body, model) else _total(entry, usage, thoughts)
        return Cost(total, entry.get("currency", "USD"))

    def _find(self, provider: str, model: object) -> Json | None:
        """Looks for a model of that provider, and then of any, with ever less of the path in front of its name."""
        if not isinstance(model, str):
            return None
        parts = _normal(model).split("/")
        keys = [(_normal(provider), _normal(model)), (_normal(provider), parts[-1])]
        keys += [("", "/".join(parts[start:])) for start in range(len(parts))]
        return next((catalog[key] for catalog in self._catalogs for key in keys if key in catalog), None)


def _catalog(source: Json) -> Json:
    return table(from_json(Path(source["path"]).read_bytes()) if source["type"] == "file" else source["catalog"])


def _indexed(catalog: Json) -> dict[tuple[str, str], Json]:
    """Files each entry by provider and model, and the first one for a model under the empty provider too."""
    index: dict[tuple[str, str], Json] = {}
    for entry in catalog.get("entries", ()):
        for model in (entry["model_id"], *entry.get("aliases", ())):
            index[_normal(entry["provider"]), _normal(model)] = entry
            index.setdefault(("", _normal(model)), entry)
    return index


def _normal(name: str) -> str:
    return name.strip().strip("/").lower()


def _has_own_cost(usage: Json, body: Json) -> bool:
    """Tells whether Relay's figure is the provider's, or one for Gemini's built-in tools, which we can't improve on."""
    if "cost" in usage:
        is_reported = table(usage["cost"]).get("source") != "model_pricing"
    else:
        is_reported = any(table(body.get("usage")).get(key) is not None for key in ("cost", "cost_usd"))
    return is_reported or bool(table(body.get("usageMetadata")).get("toolUsePromptTokenCount"))


def _has_other_models(body: Json, model: object) -> bool:
    """Tells whether some iteration of an Anthropic reply ran on another model, whose rates would differ."""
    iterations = table(body.get("usage")).get("iterations") or ()
    return any(table(iteration).get("model") not in (None, model) for iteration in iterations)


def _total(entry: Json, usage: Json, thoughts: int) -> float | None:
    read, written = usage.get("cache_read_tokens", 0), usage.get("cache_write_tokens", 0)
    written_for_an_hour = usage.get("cache_write_1h_tokens", 0)
    uncached = usage.get("prompt_tokens", 0)
    if "uncached_input_tokens" in usage:  # the API's own account counts, whatever the catalog says of it
        uncached = usage["uncached_input_tokens"]
    elif entry["prompt_cache"]["read_accounting"] == "included_in_prompt_tokens":
        uncached -= read
    counts = {
        "input_per_million": uncached,
        "output_per_million": usage.get("completion_tokens", 0) + thoughts,
        "cache_read_per_million": read,
        "cache_write_per_million": written - written_for_an_hour,
        "cache_write_1h_per_million": written_for_an_hour,
    }
    used = {rate: count for rate, count in counts.items() if count}
    rates = _rates(entry, uncached + read + written)
    if not used or any(count < 0 or rates.get(rate) is None for rate, count in used.items()):
        return None
    return round(float(sum(count * rates[rate] / 1e6 for rate, count in used.items())), 12)


def _rates(entry: Json, input_tokens: int) -> Json:
    """Picks the rates for a request of that size, of which there may be none."""
    if not entry.get("rate_schedule"):
        return table(entry.get("rates"))
    for tier in entry["rate_schedule"]["tiers"]:
        least, most = tier.get("min_prompt_tokens") or 0, tier.get("max_prompt_tokens")
        if least <= input_tokens and (most is None or input_tokens <= most):
            return table(tier["rates"])
    return {}
