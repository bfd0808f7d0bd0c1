"""The spans that come and go with the release, whatever the program does."""

from collections.abc import Callable, Mapping
from typing import Any

from relay_compat._releases import Release
from relay_compat._verify.otlp import Span

_SCOPE_TYPE = "nemo_relay.scope_type"
_SPAN_KIND = "openinference.span.kind"
_PLAIN_SCOPE = "gen_ai has no span for a plain scope on 0.7.0"
_GRAPH_NODE = "Relay's deepagents integration opens no scope for a graph's node from 0.8"
_CANCELLED = "a cancelled call or scope ends, as a failure, only from 0.7"
_ABSENT_ON: dict[str, Callable[[Release], bool]] = {
    _PLAIN_SCOPE: lambda release: release.since("0.7") and not release.since("0.7.1"),
    _GRAPH_NODE: lambda release: release.since("0.8"),
    _CANCELLED: lambda release: not release.since("0.7"),
}


def explains_absence(trait: str, release: Release) -> bool:
    return _ABSENT_ON[trait](release)


def explains_failure(trait: str, earlier: Release) -> bool:
    return trait == _CANCELLED and explains_absence(trait, earlier)


def trait_of_span(projection: str, span: Span) -> str | None:
    if projection == "gen_ai" and "gen_ai.operation.name" not in span.attributes:
        return _PLAIN_SCOPE
    metadata = {key: value for key, value in span.attributes.items() if "metadata" in key}
    is_agent = span.attributes.get(_SCOPE_TYPE) == "agent" or span.attributes.get(_SPAN_KIND) == "AGENT"
    return _trait(is_agent, metadata, span.proto.status.message)


def trait_of_scope(start: Mapping[str, Any], outcome: Mapping[str, Any]) -> str | None:
    return _trait(start.get("category") == "agent", start.get("metadata"), outcome.get("otel.status_description"))


def _trait(is_agent: bool, metadata: object, failure: object) -> str | None:
    """Each projection spells metadata its own way, so it is searched as text."""
    if "cancel" in str(failure).lower():
        return _CANCELLED
    text = str(metadata)
    return _GRAPH_NODE if is_agent and "langchain_run_id" in text and "deepagents" in text else None
