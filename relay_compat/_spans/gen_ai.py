"""The `gen_ai` projection: OpenTelemetry's GenAI conventions as Relay 0.7.3 sends them, then as later lines do."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from relay_compat._document.models import Spans
from relay_compat._plan.differences import Difference
from relay_compat._spans import gen_ai_llm, scopes, values
from relay_compat._spans.decoding import Decoder, Seen
from relay_compat._spans.scopes import Scope, Scopes, Sink
from relay_compat._spans.values import Attributes, nanoseconds

# The scope categories that are GenAI operations, and what each says of itself. Any other scope is a bare span.


_AGENT = ("gen_ai.agent.name", "gen_ai.agent.description", "gen_ai.conversation.id", "gen_ai.request.model")
_TOOL = ("gen_ai.tool.name", "gen_ai.tool.type", "gen_ai.tool.call.id", "gen_ai.tool.description")


def name_operation(scope: Scope, operation: str, subject: str | None) -> None:
    scope.span.name = f"{operation} {subject}" if subject else operation
    scope.attributes["gen_ai.operation.name"] = operation


def _agent(seen: Seen, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.agent.name": seen.name} | gen_ai_llm.find(_AGENT, seen.sources)
    name_operation(scope, "invoke_agent", scope.attributes["gen_ai.agent.name"])


def _tool(seen: Seen, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.tool.name": seen.name} | gen_ai_llm.find(_TOOL, seen.sources)
    if (call_id := seen.profile.get("tool_call_id")) is not None:
        scope.attributes["gen_ai.tool.call.id"] = call_id
    name_operation(scope, "execute_tool", scope.attributes["gen_ai.tool.name"])


def _llm(seen: Seen, scope: Scope) -> None:
    scope.span.kind = Span.SPAN_KIND_CLIENT
    subject, attributes = gen_ai_llm.request_attributes(seen)
    name_operation(scope, gen_ai_llm.operation(seen.name), subject)
    scope.attributes |= attributes


def _llm_end(seen: Seen, scope: Scope) -> None:
    if seen.reply:
        scope.attributes |= gen_ai_llm.reply_attributes(seen, seen.reply)


def _retriever(seen: Seen, scope: Scope) -> None:
    given = _client(seen, scope, "gen_ai.data_source.id", "gen_ai.retrieval.top_k")
    name_operation(scope, "retrieval", given.get("gen_ai.data_source.id"))


def _embedder(seen: Seen, scope: Scope) -> None:
    name_operation(scope, "embeddings", _client(seen, scope).get("gen_ai.request.model"))


def _embedder_end(seen: Seen, scope: Scope) -> None:
    scope.attributes |= gen_ai_llm.find(("gen_ai.response.model", "gen_ai.usage.input_tokens"), seen.sources)


def _client(seen: Seen, scope: Scope, *more: str) -> Attributes:
    given = gen_ai_llm.find((*gen_ai_llm.SERVER, "gen_ai.request.model", *more), seen.sources)
    scope.span.kind = Span.SPAN_KIND_CLIENT
    scope.attributes |= {gen_ai_llm.PROVIDER: gen_ai_llm.provider_named(seen.name)} | given
    return given


RULES = {
    ("agent", "start"): _agent,
    ("tool", "start"): _tool,
    ("llm", "start"): _llm,
    ("llm", "end"): _llm_end,
    ("retriever", "start"): _retriever,
    ("embedder", "start"): _embedder,
    ("embedder", "end"): _embedder_end,
}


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
            scope.notes[_PROMOTED] = scopes.selected(seen.metadata, self._prefixes)
        if self._resource_prefixes and scope.is_first:
            selected = scopes.selected(seen.metadata, self._resource_prefixes)
            scope.trace.resource.update((key, value) for key, value in selected.items() if value is not None)

    def _end(self, seen: Seen, scope: Scope) -> None:
        self._record_status(seen, scope)
        if seen.category == "llm":
            seen.decode_reply(self._decoder)
        for rule in self._rules.get((seen.category, "end"), ()):
            rule(seen, scope)
        if self._prefixes:
            scope.attributes |= scope.notes[_PROMOTED] | scopes.selected(seen.metadata, self._prefixes)
        self._sink.put(scope.finish(seen.event), scope.trace.resource)

    def _record_status(self, seen: Seen, scope: Scope) -> None:
        code, status = seen.metadata.get("otel.status_code"), scope.span.status
        if code == "OK":
            status.code = Status.STATUS_CODE_OK
        if type(code) is not str or code.upper() != "ERROR":
            return
        texts = {key: value for key, value in seen.metadata.items() if type(value) is str}
        description = values.plain_description(texts.get("otel.status_description", ""))
        if code == "ERROR":
            status.code, status.message = Status.STATUS_CODE_ERROR, description
        own = values.described_types(seen.category, description)
        own |= {key: texts[key] for key in values.TYPES if key in texts}
        types = values.settled_types(own, scope.notes.get(_CHILD_FAILURE, {}))
        scope.attributes[values.ERROR_TYPE] = types[values.ERROR_TYPE]
        values.add_exception_event(scope.span, types, nanoseconds(seen.event.timestamp))
        if parent := self._scopes.open.get(seen.event.parent_uuid):
            parent.notes[_CHILD_FAILURE] = types | parent.notes.get(_CHILD_FAILURE, {})
