"""Gives finished spans the changes of later lines, and the aliases of `attribute_mappings`."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from relay_compat._document.models import AttributeMapping
from relay_compat._plan.differences import Difference
from relay_compat._spans.decoding import Decoder, Reply, Request, Seen
from relay_compat._spans.values import (
    Attributes,
    Editable,
    Json,
    in_order,
    json_text,
    parsed,
    spans_in,
    table,
    uuid_bytes,
)

SESSION = "nemo_relay.session.instance_id"
REPLY = "nemo_relay.end.data."  # and each top-level key of the payload
_CATEGORIES = {"chat": "llm", "text_completion": "llm", "generate_content": "llm", "execute_tool": "tool"}
_MOST_KEPT = 4096


class Rewriter:
    """`rows` are those to rewrite by, and `decoder` reads LLM calls as the imitated line does."""

    def __init__(self, projection: str, rows: Sequence[Difference], decoder: Decoder) -> None:
        self.projection, self.decoder = projection, decoder
        self.call_starts: OrderedDict[bytes, Any] = OrderedDict()  # events, by span id
        self.child_failures: OrderedDict[bytes, Attributes] = OrderedDict()  # by the parent's span id
        self._edits: dict[str, list[Callable[[Any], None]]] = defaultdict(list)
        for row in rows:
            for subject, edit in row.rewrite.items():
                self._edits[subject].append(edit)

    def __call__(self, request: Any) -> None:
        for sender in request.resource_spans:
            for edit in self._edits["resource"]:
                edit(Editable(sender.resource))
        for proto in spans_in(request):
            if self._may_change(proto):
                self._rewrite(Finished(proto, self))

    def note_start(self, event: Any) -> None:
        """Keeps an LLM call's start event until its span comes."""
        if event.category == "llm" and event.kind == "scope" and event.scope_category == "start":
            _keep(self.call_starts, uuid_bytes(event.uuid)[8:], event)

    def note_failure(self, parent_id: bytes, types: Attributes) -> None:
        _keep(self.child_failures, parent_id, types | self.child_failures.get(parent_id, {}))

    def _may_change(self, proto: Span) -> bool:
        """Judged without reading attributes, which is most of the cost."""
        if proto.status.code == Status.STATUS_CODE_ERROR:
            return True
        if proto.kind == Span.SPAN_KIND_CLIENT and self._edits["llm"]:  # a tool's kind too, outside gen_ai
            return True
        if not self._edits["session"]:
            return False
        return not proto.parent_span_id or bool(proto.events) or proto.name == "mark:session.start"

    def _rewrite(self, span: "Finished") -> None:
        subjects = [span.category]
        if span.proto.status.code == Status.STATUS_CODE_ERROR:
            subjects.append("failed")
        if SESSION in span or span.proto.events:
            subjects.append("session")
        for subject in subjects:
            for edit in self._edits.get(subject, ()):
                edit(span)


class Finished(Editable):
    """A span as a rewrite gets it."""

    __slots__ = ("_start", "category", "projection", "rewriter")

    def __init__(self, proto: Span, rewriter: Rewriter) -> None:
        super().__init__(proto)
        self.rewriter, self.projection = rewriter, rewriter.projection
        self.category = self.text("nemo_relay.scope_type") or _CATEGORIES.get(self.text("gen_ai.operation.name"), "")
        self._start = rewriter.call_starts.pop(proto.span_id, None)

    def request(self) -> Request | None:
        """From the call's start event if that was kept, or else from OpenInference's JSON of it."""
        if self._start:
            seen = Seen(self._start)
            seen.decode_request(self.rewriter.decoder)
            return seen.request
        if self.text("input.mime_type") != "application/json":
            return None
        content = table(table(parsed(self.text("input.value"))).get("content"))
        return self.rewriter.decoder.request(self.proto.name, None, content)

    def reply(self) -> Reply | None:
        return self.rewriter.decoder.reply(None, self._payload)

    def _payload(self) -> Json:
        """Its text and its nested parts, which are all that a codec needs."""
        texts = {key.removeprefix(REPLY): self.text(key) for key in self if key.startswith(REPLY)}
        return {key: parsed(text) if text[0] in "[{" else text for key, text in texts.items() if text}


def _keep(kept: OrderedDict[bytes, Any], span_id: bytes, value: Any) -> None:
    """In bounded memory, since a span may never come."""
    kept[span_id] = value
    if len(kept) > _MOST_KEPT:
        kept.popitem(last=False)


_AT_END = {"full": "nemo_relay.end.metadata.", "openinference": "openinference.metadata."}
_AT_START = "nemo_relay.start.metadata."
_WHOLE = "metadata"


def at_end(span: Finished, key: str) -> str:
    return span.text(_AT_END[span.projection] + key)


def update_at_end(span: Finished, values: Json) -> None:
    span.update({_AT_END[span.projection] + key: value for key, value in values.items()})
    if _WHOLE in span:
        span.set(_WHOLE, json_text(in_order(_whole(span) | values)))


def remove(span: Finished, *keys: str) -> None:
    span.remove(*(prefix + key for prefix in (_AT_START, _AT_END[span.projection]) for key in keys))
    if _WHOLE in span:
        span.set(_WHOLE, json_text({key: value for key, value in _whole(span).items() if key not in keys}))


def set_description(span: Finished, description: str) -> None:
    """The status text, wherever the span has it."""
    if description == span.proto.status.message:
        return
    span.proto.status.message = description
    if span.projection in _AT_END:
        update_at_end(span, {"otel.status_description": description})


def _whole(span: Finished) -> Json:
    return table(parsed(span.text(_WHOLE)))


def add_aliases(mappings: Sequence[AttributeMapping], request: Any) -> None:
    for span in spans_in(request):
        marks = (event for event in span.events if event.name != "exception")
        for holder in (span, *marks):
            own = Editable(holder)
            for mapping in mappings:
                if mapping.key in own and mapping.alias not in own:
                    holder.attributes.add(key=mapping.alias, value=own.encoded(mapping.key))
