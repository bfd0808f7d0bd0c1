"""What `gen_ai` says of agents, turns, embedders and providers from 0.9.1 on."""

from typing import Any

from relay_compat._sender.projection.gen_ai import hints
from relay_compat._sender.projection.gen_ai.operations import name_operation
from relay_compat._sender.projection.scopes import Scope
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import integer, text

_AGENT_NAME = "gen_ai.agent.name"
_DIMENSIONS, _FORMATS = "gen_ai.embeddings.dimension.count", "gen_ai.request.encoding_formats"


def stated(seen: Seen, key: str) -> str | None:
    """What the application gives under the attribute's own name."""
    found: str | None = hints.first((key,), seen.sources, text)
    return found


def keep_only_stated_model(seen: Seen, scope: Scope) -> None:
    if "gen_ai.request.model" in scope.attributes:
        scope.attributes["gen_ai.request.model"] = stated(seen, "gen_ai.request.model")


def make_turn_an_agent(seen: Seen, scope: Scope) -> None:
    if seen.metadata.get("nemo_relay_scope_role") == "turn":
        scope.attributes |= {key: stated(seen, key) for key in (_AGENT_NAME, "gen_ai.agent.description")}
        name_operation(scope, "invoke_agent", scope.attributes[_AGENT_NAME])
        add_conversation(seen, scope)


def add_conversation(seen: Seen, scope: Scope) -> None:
    scope.attributes |= hints.find(("gen_ai.conversation.id",), seen.sources)


def add_embedding_details(seen: Seen, scope: Scope) -> None:
    dimensions = hints.first((_DIMENSIONS, "dimensions"), seen.sources, integer)
    scope.attributes[_DIMENSIONS] = dimensions if dimensions and dimensions > 0 else None
    scope.attributes[_FORMATS] = hints.first((_FORMATS, "encoding_formats", "encoding_format"), seen.sources, _texts)


def name_azure(seen: Seen, scope: Scope) -> None:
    name = seen.name.lower()
    if "azure" in name and not hints.find((hints.PROVIDER,), seen.sources):
        is_inference = "azure_ai" in name or "azure ai inference" in name
        scope.attributes[hints.PROVIDER] = "azure.ai.inference" if is_inference else "azure.ai.openai"


def _texts(value: Any) -> list[str] | None:
    values = value if type(value) is list else [value]
    if not all(type(each) is str for each in values):
        return None
    return [*filter(text, values)] or None
