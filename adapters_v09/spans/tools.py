"""What 0.9's `gen_ai` says of tools."""

from collections.abc import Iterator
from typing import Any

from relay_compat._sender.projection.gen_ai.operations import name_operation
from relay_compat._sender.projection.scopes import Scope
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import Attributes, Json, json_text, parsed, table, text

_CALL_ID = "gen_ai.tool.call.id"
_SHORT_NAMES = {
    "gen_ai.tool.type": ("tool_type",),
    _CALL_ID: ("tool_call_id",),
    "gen_ai.tool.description": ("tool_description", "description"),
    "gen_ai.agent.name": ("agent_name",),
}
# A provider's own tools, which have no name but their type.
_BUILT_IN = {
    "openai_responses": {
        *("web_search", "web_search_preview", "file_search", "computer_use_preview", "code_interpreter"),
        *("image_generation", "local_shell", "shell", "apply_patch"),
    },
    "gemini": {
        *("googleSearch", "googleSearchRetrieval", "codeExecution", "urlContext", "retrieval", "googleMaps"),
        "enterpriseWebSearch",
    },
}


def identify(seen: Seen, scope: Scope) -> None:
    name = text(seen.metadata.get("gen_ai.tool.name")) or seen.name
    scope.attributes |= {"gen_ai.tool.name": name, **_identity(seen)}
    name_operation(scope, "execute_tool", name)


def identify_further(seen: Seen, scope: Scope) -> None:
    """What the start said stands."""
    for key, value in _identity(seen).items():
        scope.attributes[key] = scope.attributes[key] or value


def add_arguments(seen: Seen, scope: Scope) -> None:
    scope.attributes["gen_ai.tool.call.arguments"] = _as_json(seen.data)


def add_result(seen: Seen, scope: Scope) -> None:
    if "error.type" not in scope.attributes:
        scope.attributes["gen_ai.tool.call.result"] = _as_json(seen.data)


def define(seen: Seen, scope: Scope) -> None:
    tools = seen.request.tools if seen.request else ()
    if named := [{"name": name, "type": kind} for tool in tools for kind, name in _names(tool) if text(name)]:
        scope.attributes["gen_ai.tool.definitions"] = json_text(named)


def _identity(seen: Seen) -> Attributes:
    identity: Attributes = dict.fromkeys(_SHORT_NAMES)
    identity[_CALL_ID] = text(seen.profile.get("tool_call_id"))
    for key, short_names in _SHORT_NAMES.items():
        for name in (key, *short_names):
            if name in seen.metadata:
                identity[key] = identity[key] or text(seen.metadata[name])
    return identity


def _as_json(payload: Any) -> str | None:
    value = parsed(payload) if type(payload) is str else payload
    return None if value is None else json_text(value)


def _names(tool: Json) -> Iterator[tuple[Any, Any]]:
    """Each with its type."""
    if tool["type"] == "function":
        yield "function", tool["function"]["name"]
        return
    value = table(tool["value"])
    if "name" in value:
        yield value.get("type", tool["kind"]), value["name"]
        return
    kinds = value if tool["provider"] == "gemini" else [value.get("type")]
    yield from ((kind, kind) for kind in kinds if kind in _BUILT_IN.get(tool["provider"], ()))
