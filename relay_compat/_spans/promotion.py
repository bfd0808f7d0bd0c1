"""Copies events' metadata to attributes of their spans and resources, as Relay does from 0.8."""

from collections import OrderedDict
from typing import Any, NamedTuple

from relay_compat._plan.shaping import Promotions
from relay_compat._spans.scopes import Scope, Scopes
from relay_compat._spans.values import Attributes, Editable, Json, integer, table, uuid_bytes

_MOST_WAITING = 262_144  # spans and marks that Relay hasn't handed over yet; those that it samples out never come
_RESERVED = (
    *("error.", "exception.", "gen_ai.", "input.", "llm.", "nemo_relay.", "openinference.", "output."),
    *("server.", "service.", "session.", "tool.", "tool_call.", "user."),
)


class _Promoted(NamedTuple):
    attributes: Attributes
    resource: Attributes


_NOTHING = _Promoted({}, {})


class Promoter:
    """Notes what each event promotes, and adds it when the span comes by. An attribute that is already there wins."""

    def __init__(self, prefixes: Promotions) -> None:
        self._prefixes = prefixes
        self._scopes = Scopes(drop=lambda cause: None)  # the span itself isn't lost
        self._waiting: OrderedDict[bytes, _Promoted] = OrderedDict()  # by span id

    def take(self, event: Any) -> None:
        metadata = table(event.metadata)
        attributes = _selected(metadata, self._prefixes.to_span)
        if event.kind == "mark":
            self._keep(self._scopes.place(event), attributes)
        elif event.scope_category == "start":
            started = self._scopes.start(event)
            started.attributes = attributes
            if started.is_first:
                started.trace.resource.update(_selected(metadata, self._prefixes.to_resource))
        elif ended := self._scopes.end(event):
            self._keep(ended, ended.attributes | attributes)

    def _keep(self, scope: Scope, attributes: Attributes) -> None:
        if attributes or scope.trace.resource:
            self._waiting[scope.span.span_id] = _Promoted(attributes, scope.trace.resource)
            if len(self._waiting) > _MOST_WAITING:
                self._waiting.popitem(last=False)

    def __call__(self, request: Any) -> None:
        for sender in list(request.resource_spans):
            for scope in sender.scope_spans:
                self._promote_in(request, sender, scope)

    def _promote_in(self, request: Any, sender: Any, scope: Any) -> None:
        """A span whose trace adds to the resource moves to a resource of its own."""
        staying, moved = [], {}
        for span in scope.spans:
            promoted = self._waiting.pop(span.span_id, _NOTHING)
            _add(span, promoted.attributes)
            for event in span.events:
                if uuid := Editable(event).text("nemo_relay.mark.uuid"):
                    _add(event, self._waiting.pop(uuid_bytes(uuid)[8:], _NOTHING).attributes)
            if not promoted.resource:
                staying.append(span)
                continue
            if (key := repr(promoted.resource)) not in moved:
                own = request.resource_spans.add(resource=sender.resource, schema_url=sender.schema_url)
                _add(own.resource, promoted.resource)
                moved[key] = own.scope_spans.add(scope=scope.scope, schema_url=scope.schema_url)
            moved[key].spans.append(span)
        if moved:
            scope.ClearField("spans")
            scope.spans.extend(staying)


def _add(holder: Any, attributes: Attributes) -> None:
    if attributes:
        editable = Editable(holder)
        editable.update({key: value for key, value in attributes.items() if key not in editable})


def _selected(metadata: Json, prefixes: tuple[str, ...]) -> Attributes:
    """Picks the metadata that becomes attributes. None stands for a value that no attribute can hold."""
    return {
        key: _attribute(value)
        for key, value in metadata.items()
        if key.startswith(prefixes) and not key.startswith(_RESERVED) and key != "metadata"
    }


def _attribute(value: Any) -> Any:
    if type(value) is not list:
        return _scalar(value)
    kinds = {type(_scalar(item)) for item in value}
    if kinds == {int, float}:
        return [float(item) for item in value]
    return value if len(kinds) <= 1 and type(None) not in kinds else None


def _scalar(value: Any) -> Any:
    return value if type(value) in (str, bool, float) else integer(value)
