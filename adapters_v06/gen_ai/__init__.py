"""The `gen_ai` projection, which Relay 0.6 lacks: the OpenTelemetry GenAI conventions, as Relay 0.7.3 sends them."""

from typing import Any

from adapters_v06.gen_ai.operations import OPERATIONS
from adapters_v06.gen_ai.status import record_status
from adapters_v06.spans import Scopes, Sink


class GenAi:
    """Makes a span of each scope. Marks have no part in this projection."""

    def __init__(self, sink: Sink) -> None:
        self._scopes = Scopes(sink.put, sink.drop)

    def take(self, event: Any) -> None:
        if event.kind == "scope":
            (self._start if event.scope_category == "start" else self._end)(event)

    def _start(self, event: Any) -> None:
        operation = OPERATIONS.get(event.category)
        scope = self._scopes.start(event, operation.kind) if operation else self._scopes.start(event)
        if operation and scope.span.is_recording():
            name, subject, attributes = operation.start(event)
            scope.span.update_name(f"{name} {subject}" if subject else name)
            scope.attributes.update({"gen_ai.operation.name": name}, **attributes)

    def _end(self, event: Any) -> None:
        scope = self._scopes.end(event)
        if scope is None or not scope.span.is_recording():
            return
        if (operation := OPERATIONS.get(event.category)) and operation.end:
            scope.attributes.update((key, value) for key, value in operation.end(event).items() if value is not None)
        record_status(event, scope, self._scopes.open.get(event.parent_uuid))
        self._scopes.send(scope, event)
