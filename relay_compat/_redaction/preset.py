"""The preset `trajectory_context`: an event keeps its place in the trajectory and its measures, and no content.

What stays is listed here, so that a field that we don't know is left out.
"""

from typing import Any

from relay_compat._redaction.sanitizers import EventSanitizers, Fields, is_metric

# A shape is one of these three, the values that may stay, a table of shapes, or a list with the shape of its items.
_KEEP, _REPLACE, _EMPTY = object(), object(), object()
_OWN_MARKS = ("llm.chunk", "nemo_relay.llm.optimization", "skill.load")


def _kept(*keys: str) -> dict[str, Any]:
    return dict.fromkeys(keys, _KEEP)


_CALL = {"id": _KEEP, "type": ("function",), "function": {"name": _KEEP, "arguments": _REPLACE}}
_MESSAGE = {
    **_kept("role", "tool_call_id", "call_id", "provider"),
    **dict.fromkeys(("content", "name", "kind"), _REPLACE),
    **dict.fromkeys(("arguments", "output", "value"), _EMPTY),
    "tool_calls": [_CALL],
}
_TOOL = {**_kept("type", "provider"), "function": _kept("name"), "kind": _REPLACE, "value": _EMPTY}
_REQUEST = {
    **_kept("model", "stream", "max_output_tokens"),
    "messages": [_MESSAGE],
    "instructions": _REPLACE,
    "params": _kept("temperature", "max_tokens", "top_p"),
    "tools": [_TOOL],
    "api_specific": {"api": ("openai_chat", "openai_responses", "anthropic_messages")},
}
_TOKENS = _kept("prompt_tokens", "completion_tokens", "total_tokens")
_COST = _kept("total", "currency", "input", "output", "cache_read", "cache_write", "source")
_RESPONSE = {
    "id": _REPLACE,
    "model": _KEEP,
    "message": _REPLACE,
    "tool_calls": [{"id": _KEEP, "name": _KEEP, "arguments": _EMPTY}],
    "finish_reason": ("complete", "length", "tool_use", "content_filter"),
    "usage": {**_TOKENS, **_kept("cache_read_tokens", "cache_write_tokens", "uncached_input_tokens"), "cost": _COST},
}
_PROFILE = {
    **_kept("model_name", "tool_call_id"),
    "subtype": _OWN_MARKS,
    "tool_result_annotation": _EMPTY,
    "annotated_request": _REQUEST,
    "annotated_response": _RESPONSE,
}
_ERROR_TYPES = ("internal_error", "invalid_argument", "guardrail_rejected", "not_found", "timeout", "upstream_error")
_SCOPE_METADATA = {"otel.status_code": ("OK", "ERROR", "UNSET"), "error.type": _ERROR_TYPES}
_MARK_METADATA = {"nemo_relay.log.severity": ("trace", "debug", "info", "warn", "warning", "error")}


class PresetSanitizers(EventSanitizers):
    def scope(self, event: Any, fields: Fields) -> Fields:
        stripped = self._stripped(fields, _SCOPE_METADATA)
        if event.category == "llm":
            stripped["data"] = _as_chat(stripped["category_profile"] or {})
        return stripped

    def mark(self, event: Any, fields: Fields) -> Fields:
        is_custom = event.category == "custom" and event.name not in _OWN_MARKS
        if is_custom and self.profile.builtin.custom_mark_payload_policy == "preserve":
            return fields
        stripped = self._stripped(fields, _MARK_METADATA)
        if is_metric(event) and fields["data"]:
            stripped["data"] = {"measurements": [*map(self._measurement, fields["data"]["measurements"])]}
        return stripped

    def _stripped(self, fields: Fields, metadata: dict[str, Any]) -> Fields:
        shape = {"data": _EMPTY, "metadata": metadata, "category_profile": _PROFILE}
        return {name: self._cut(value, shape[name]) for name, value in fields.items()}

    def _measurement(self, measurement: dict[str, Any]) -> dict[str, Any]:
        allowed = {key: (*values,) for key, values in self.profile.builtin.metric_string_attribute_allowlist.items()}
        shape = _kept(*measurement) | {"description": _REPLACE, "attributes": allowed}
        cut: dict[str, Any] = self._cut(measurement, shape)
        return cut

    def _cut(self, value: Any, shape: Any) -> Any:
        """None for a value that doesn't have that shape."""
        if value is None or shape is _KEEP:
            return value
        if shape is _REPLACE:
            return self.profile.builtin.stand_in
        if isinstance(shape, tuple):
            return value if value in shape else None
        if isinstance(shape, list):
            return [self._cut(item, shape[0]) for item in value]
        if shape is _EMPTY or not isinstance(value, dict):
            return {}
        return {key: cut for key in shape if (cut := self._cut(value.get(key), shape[key])) is not None}


def _as_chat(profile: dict[str, Any]) -> dict[str, Any]:
    """An LLM event's data, made anew from its stripped annotation, since some outputs read only the data."""
    if request := profile.get("annotated_request"):
        return {"headers": {}, "content": {key: request[key] for key in ("model", "messages") if key in request}}
    if not (response := profile.get("annotated_response")):
        return {}
    message = {"role": "assistant", "content": response.get("message")}
    if "tool_calls" in response:
        message["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": "{}"}}
            for call in response["tool_calls"]
        ]
    usage = {key: count for key, count in response.get("usage", {}).items() if key in _TOKENS}
    return {"model": response.get("model"), "choices": [{"index": 0, "message": message}], "usage": usage}
