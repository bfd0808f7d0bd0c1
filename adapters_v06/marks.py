"""`mark_projection = "tool"`, which 0.6's manual subscribers lack: each mark is a span, not an event of its parent."""

from typing import Any

from openinference.semconv.trace import (
    OpenInferenceMimeTypeValues,
    OpenInferenceSpanKindValues,
    SpanAttributes,
    ToolCallAttributes,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._spans.scopes import Scopes, Sink
from relay_compat._spans.values import Attributes, json_text, table

_ORPHAN = "nemo_relay.mark.orphan"
_HOOK_NAME = "hook_event_name"  # metadata that `mark_exclude_names` matches too
_AS_FULL_TOOL = {"nemo_relay.scope_type": "tool"}
_SESSION_KEYS = {
    "session_id": SpanAttributes.SESSION_ID,
    "user_id": SpanAttributes.USER_ID,
    "agent_kind": "nemo_relay.agent.kind",
}


class MarkSpans:
    """Makes the spans from Relay's events, and takes the same marks out of the native subscriber's spans."""

    def __init__(self, endpoint: Any, sink: Sink) -> None:
        self._endpoint, self._sink = endpoint, sink
        self._scopes = Scopes(lambda cause: None)  # a scope that is given up still has its native span

    def take(self, event: Any) -> None:
        if event.kind == "scope":
            (self._scopes.start if event.scope_category == "start" else self._scopes.end)(event)
            return
        metadata = table(event.metadata)
        scope = self._scopes.place(event)
        if self._is_excluded(event.name, metadata.get(_HOOK_NAME)):
            return
        attributes = _own_attributes(event)
        if event.name == "session.start":
            attributes |= {name: metadata[key] for key, name in _SESSION_KEYS.items() if type(metadata.get(key)) is str}
            attributes["nemo_relay.session.instance_id"] = scope.trace.stack
        attributes |= _as_openinference_tool(event) if self._endpoint.type == "openinference" else _AS_FULL_TOOL
        if event.parent_uuid not in self._scopes.open:
            attributes[_ORPHAN] = True
        aliases = {mapping.alias: attributes.get(mapping.key) for mapping in self._endpoint.attribute_mappings}
        scope.span.name = f"mark:{event.name}"
        scope.attributes.update(aliases | attributes)
        self._sink.put(scope.finish(event))

    def remove_native(self, request: Any) -> None:
        for sender in request.resource_spans:
            for scope in sender.scope_spans:
                for index in reversed(range(len(scope.spans))):
                    if not self._keep_native(scope.spans[index]):
                        del scope.spans[index]

    def _keep_native(self, span: Span) -> bool:
        """Takes out the marks that are spans here, and says whether anything is left."""
        for index in reversed(range(len(span.events))):
            if not self._stays(span.events[index], span.events[index].name):
                del span.events[index]
                span.dropped_events_count = 0  # what Relay had no room for were more of these
        is_mark = any(pair.key == _ORPHAN for pair in span.attributes)
        return not is_mark or self._stays(span, span.name.removeprefix("mark:"))

    def _stays(self, mark: Any, name: str) -> bool:
        texts = {pair.key: pair.value.string_value for pair in mark.attributes}
        return self._is_excluded(name, texts.get(f"nemo_relay.mark.metadata.{_HOOK_NAME}"))

    def _is_excluded(self, *names: Any) -> bool:
        return any(name in self._endpoint.mark_exclude_names for name in names)


def _own_attributes(event: Any) -> Attributes:
    attributes = {
        "uuid": event.uuid,
        "parent_uuid": event.parent_uuid or "",
        "category": event.category,
        "projection": "tool",
    }
    for part in ("data", "metadata", "category_profile"):
        value = getattr(event, part)
        attributes |= {f"{part}.{key}": item for key, item in value.items()} if type(value) is dict else {part: value}
    return {f"nemo_relay.mark.{key}": _scalar(value) for key, value in attributes.items() if value is not None}


def _scalar(value: Any) -> Any:
    return json_text(value) if isinstance(value, dict | list) or (type(value) is int and value >= 2**63) else value


def _as_openinference_tool(event: Any) -> Attributes:
    attributes = {
        SpanAttributes.OPENINFERENCE_SPAN_KIND: OpenInferenceSpanKindValues.TOOL.value,
        SpanAttributes.TOOL_NAME: event.name,
        ToolCallAttributes.TOOL_CALL_FUNCTION_NAME: event.name,
    }
    if (data := event.data) is not None:
        attributes[SpanAttributes.OUTPUT_VALUE] = json_text(data)
        attributes[SpanAttributes.OUTPUT_MIME_TYPE] = OpenInferenceMimeTypeValues.JSON.value
    if (metadata := event.metadata) is not None:
        attributes[SpanAttributes.METADATA] = json_text(metadata)
    return attributes
