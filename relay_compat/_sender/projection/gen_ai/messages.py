"""Relay's neutral messages as the conventions' JSON. Keys are written in sorted order, as Relay sends them."""

from typing import Any

from relay_compat._sender.projection.decoding import Reply, Request
from relay_compat._sender.projection.values import Json, json_text, parsed


def instructions(request: Request) -> str | None:
    parts = _parts(request.instructions)
    return json_text(parts) if parts else None


def inputs(request: Request) -> str | None:
    listed = [*filter(None, map(converted, request.messages))]
    return json_text(listed) if listed else None


def output(reply: Reply, finish_reason: str) -> str | None:
    parts = _parts(reply.message)
    parts += (_call(call["id"], call["name"], call["arguments"]) for call in reply.tool_calls)
    return json_text([{"finish_reason": finish_reason, "parts": parts, "role": "assistant"}]) if parts else None


def converted(message: Json) -> Json | None:
    role, name, content = message["role"], message.get("name"), message.get("content")
    match role:
        case "tool":
            parts = [_result(message["tool_call_id"], content)]
        case "function":
            role, parts = "tool", [{"response": content, "type": "tool_call_response"}]
        case "tool_call":
            return {"parts": [_call(message["call_id"], message["name"], message["arguments"])], "role": "assistant"}
        case "tool_result":
            return {"parts": [_result(message["call_id"], message["output"])], "role": "tool"}
        case "provider_native":
            if type(message["value"]) is not dict:
                return None
            own_role = message["value"].get("role")
            role, parts = own_role if type(own_role) is str else role, [_native(message)]
        case _:
            parts = _parts(content)
            for call in message.get("tool_calls") or ():
                parts.append(_call(call["id"], call["function"]["name"], parsed(call["function"]["arguments"])))
            if role == "user" and type(content) is list and {part["type"] for part in content} == {"tool_result"}:
                role = "tool"  # Anthropic has the user hand in tool results
    return {"parts": parts, "role": role} if name is None else {"name": name, "parts": parts, "role": role}


def _parts(content: str | list[Json] | None) -> list[Json]:
    return [_text(content)] if isinstance(content, str) else [*map(_part, content or ())]


def _part(part: Json) -> Json:
    match kind := part["type"]:
        case "text" | "refusal":
            return _text(part[kind])
        case "tool_use":
            return _call(part["id"], part["name"], part["input"])
        case "tool_result":
            return _result(part["tool_use_id"], part["content"])
        case "provider_native":
            return _native(part)
    return part


def _text(text: str) -> Json:
    return {"content": text, "type": "text"}


def _call(call_id: str, name: str, arguments: Any) -> Json:
    return {"arguments": arguments, "id": call_id, "name": name, "type": "tool_call"}


def _result(call_id: str, response: Any) -> Json:
    return {"id": call_id, "response": response, "type": "tool_call_response"}


def _native(item: Json) -> Json:
    fields = item["value"] if type(item["value"]) is dict else {"content": item["value"]}
    return dict(sorted({**fields, "type": item["kind"]}.items()))
