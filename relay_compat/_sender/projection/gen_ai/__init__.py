"""The `gen_ai` projection: OpenTelemetry's GenAI conventions as Relay 0.7.3 sends them, then as later lines do."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from relay_compat._document.hub import Spans
from relay_compat._prepare.differences import Difference
from relay_compat._sender.projection import failures, promotion
from relay_compat._sender.projection.decoding import Decoder
from relay_compat._sender.projection.gen_ai.operations import RULES
from relay_compat._sender.projection.scopes import Scope, Scopes, Sink
from relay_compat._sender.projection.seen import Seen
from relay_compat._sender.projection.values import nanoseconds

_CHILD_FAILURE = "the types of its first failed child"
_PROMOTED = "the metadata promoted at its start"


class GenAi:
    """Makes a span of each scope. `rows` are the later differences that it follows."""

    def __init__(self, table: Spans, sink: Sink, rows: Sequence[Difference], remote_roots: Mapping[str, str]) -> None:
        self._sink, self._scopes, self._decoder = sink, Scopes(sink.drop, remote_roots), Decoder(rows)
        self._prefixes = tuple(table.promote_metadata_prefixes)
        self._resource_prefixes = tuple(table.promote_resource_metadata_prefixes)
        self._rules: dict[tuple[str, str], list[Callable[[Any, Scope], None]]] = defaultdict(list)
        for rules in (RULES, *(row.derive for row in rows)):
            for moment, rule in rules.items():
                self._rules[moment].append(rule)

    def take(self, event: Any) -> None:
        if event.kind == "mark":
            self._mark(event)
        elif event.scope_category == "start":
            self._start(Seen(event))
        elif scope := self._scopes.end(event):
            self._end(Seen(event), scope)

    def _mark(self, event: Any) -> None:
        """A mark has no span or event here, but may tell something of its scope."""
        for rule in self._rules.get((event.name, "mark"), ()):
            if parent := self._scopes.open.get(event.parent_uuid):
                rule(event, parent)

    def _start(self, seen: Seen) -> None:
        scope = self._scopes.start(seen.event)
        if seen.category == "llm":
            seen.decode_request(self._decoder)
        for rule in self._rules.get((seen.category, "start"), ()):
            rule(seen, scope)
        if self._prefixes:
            scope.notes[_PROMOTED] = promotion.selected(seen.metadata, self._prefixes)
        if self._resource_prefixes and scope.is_first:
            selected = promotion.selected(seen.metadata, self._resource_prefixes)
            scope.trace.resource.update((key, value) for key, value in selected.items() if value is not None)

    def _end(self, seen: Seen, scope: Scope) -> None:
        self._record_status(seen, scope)
        if seen.category == "llm":
            seen.decode_reply(self._decoder)
        for rule in self._rules.get((seen.category, "end"), ()):
            rule(seen, scope)
        if self._prefixes:
            scope.attributes |= scope.notes[_PROMOTED] | promotion.selected(seen.metadata, self._prefixes)
        self._sink.put(scope.finish(seen.event), scope.trace.resource)

    def _record_status(self, seen: Seen, scope: Scope) -> None:
        code, status = seen.metadata.get("otel.status_code"), scope.span.status
        if code == "OK":
            status.code = Status.STATUS_CODE_OK
        if type(code) is not str or code.upper() != "ERROR":
            return
        texts = {key: value for key, value in seen.metadata.items() if type(value) is str}
        description = failures.plain_description(texts.get("otel.status_description", ""))
        if code == "ERROR":
            status.code, status.message = Status.STATUS_CODE_ERROR, description
        own = failures.described_types(seen.category, description)
        own |= {key: texts[key] for key in failures.TYPES if key in texts}
        types = failures.settled_types(own, scope.notes.get(_CHILD_FAILURE, {}))
        scope.attributes[failures.ERROR_TYPE] = types[failures.ERROR_TYPE]
        failures.add_exception_event(scope.span, types, nanoseconds(seen.event.timestamp))
        if parent := self._scopes.open.get(seen.event.parent_uuid):
            parent.notes[_CHILD_FAILURE] = types | parent.notes.get(_CHILD_FAILURE, {})
