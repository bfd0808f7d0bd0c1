"""The `gen_ai` projection: OpenTelemetry's GenAI conventions as Relay 0.7.3 sends them, then as later lines do."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from relay_compat._spans import failures, gen_ai_llm
from relay_compat._spans import gen_ai_aliases as aliases
from relay_compat._spans.decoding import Decoder, EventView
from relay_compat._spans.edits import Edit
from relay_compat._spans.scopes import Scope, Scopes, Sink
from relay_compat._spans.values import Attributes, nanoseconds

_AGENT = ("gen_ai.agent.name", "gen_ai.agent.description", "gen_ai.conversation.id", "gen_ai.request.model")
_TOOL = ("gen_ai.tool.name", "gen_ai.tool.type", "gen_ai.tool.call.id", "gen_ai.tool.description")
_CHILD_FAILURE = "the types of its first failed child"


def name_operation(scope: Scope, operation: str, subject: str | None) -> None:
    scope.span.name = f"{operation} {subject}" if subject else operation
    scope.attributes["gen_ai.operation.name"] = operation


def _agent(view: EventView, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.agent.name": view.name} | aliases.find(_AGENT, view.sources)
    name_operation(scope, "invoke_agent", scope.attributes["gen_ai.agent.name"])


def _tool(view: EventView, scope: Scope) -> None:
    scope.attributes |= {"gen_ai.tool.name": view.name} | aliases.find(_TOOL, view.sources)
    if (call_id := view.profile.get("tool_call_id")) is not None:
        scope.attributes["gen_ai.tool.call.id"] = call_id
    name_operation(scope, "execute_tool", scope.attributes["gen_ai.tool.name"])


def _llm(view: EventView, scope: Scope) -> None:
    scope.span.kind = Span.SPAN_KIND_CLIENT
    subject, attributes = gen_ai_llm.request_attributes(view)
    name_operation(scope, gen_ai_llm.operation(view.name), subject)
    scope.attributes |= attributes


def _llm_end(view: EventView, scope: Scope) -> None:
    if view.reply:
        scope.attributes |= gen_ai_llm.reply_attributes(view, view.reply)


def _retriever(view: EventView, scope: Scope) -> None:
    given = _client(view, scope, "gen_ai.data_source.id", "gen_ai.retrieval.top_k")
    name_operation(scope, "retrieval", given.get("gen_ai.data_source.id"))


def _embedder(view: EventView, scope: Scope) -> None:
    name_operation(scope, "embeddings", _client(view, scope).get("gen_ai.request.model"))


def _embedder_end(view: EventView, scope: Scope) -> None:
    scope.attributes |= aliases.find(("gen_ai.response.model", "gen_ai.usage.input_tokens"), view.sources)


def _client(view: EventView, scope: Scope, *more: str) -> Attributes:
    given = aliases.find((*aliases.SERVER, "gen_ai.request.model", *more), view.sources)
    scope.span.kind = Span.SPAN_KIND_CLIENT
    scope.attributes |= {aliases.PROVIDER: aliases.provider_named(view.name)} | given
    return given


# The scope categories that are GenAI operations, and what each says of itself. Any other scope is a bare span.
_RULES = {
    ("agent", "start"): _agent,
    ("tool", "start"): _tool,
    ("llm", "start"): _llm,
    ("llm", "end"): _llm_end,
    ("retriever", "start"): _retriever,
    ("embedder", "start"): _embedder,
    ("embedder", "end"): _embedder_end,
}


class GenAi:
    """Makes a span of each scope. `edits` are those of the later changes that it follows."""

    def __init__(self, sink: Sink, edits: Sequence[Edit], remote_roots: Mapping[str, str]) -> None:
        self._sink, self._scopes, self._decoder = sink, Scopes(sink.drop, remote_roots), Decoder(edits)
        self._rules: dict[tuple[str, str], list[Callable[[Any, Scope], None]]] = defaultdict(list)
        for rules in (_RULES, *(edit.derive for edit in edits)):
            for moment, rule in rules.items():
                self._rules[moment].append(rule)

    def take(self, event: Any) -> None:
        if event.kind == "mark":
            self._mark(event)
        elif event.scope_category == "start":
            self._start(EventView(event))
        elif scope := self._scopes.end(event):
            self._end(EventView(event), scope)

    def _mark(self, event: Any) -> None:
        """Lets a mark tell something of its scope. It has no span or event of its own here."""
        for rule in self._rules.get((event.name, "mark"), ()):
            if parent := self._scopes.open.get(event.parent_uuid):
                rule(event, parent)

    def _start(self, view: EventView) -> None:
        scope = self._scopes.start(view.event)
        if view.category == "llm":
            view.decode_request(self._decoder)
        for rule in self._rules.get((view.category, "start"), ()):
            rule(view, scope)

    def _end(self, view: EventView, scope: Scope) -> None:
        if view.category == "llm":
            view.decode_reply(self._decoder)
        self._record_status(view, scope)
        for rule in self._rules.get((view.category, "end"), ()):
            rule(view, scope)
        self._sink.put(scope.finish(view.event))

    def _record_status(self, view: EventView, scope: Scope) -> None:
        code, status = view.metadata.get(failures.STATUS), scope.span.status
        if code == "ERROR" and failures.is_finished_stream(
            view.metadata.get(failures.DESCRIPTION), view.annotated_reply
        ):
            code = "OK"
        if code == "OK":
            status.code = Status.STATUS_CODE_OK
        if type(code) is not str or code.upper() != "ERROR":
            return
        texts = {key: value for key, value in view.metadata.items() if type(value) is str}
        description = failures.plain_description(view.category, texts.get(failures.DESCRIPTION, ""))
        if code == "ERROR":
            status.code, status.message = Status.STATUS_CODE_ERROR, description
        own = failures.described_types(view.category, description)
        own |= {key: texts[key] for key in failures.TYPES if key in texts}
        types = failures.settled_types(own, scope.notes.get(_CHILD_FAILURE, {}))
        scope.attributes[failures.ERROR_TYPE] = types[failures.ERROR_TYPE]
        failures.add_exception_event(scope.span, types, nanoseconds(view.event.timestamp))
        if parent := self._scopes.open.get(view.event.parent_uuid):
            parent.notes[_CHILD_FAILURE] = types | parent.notes.get(_CHILD_FAILURE, {})
