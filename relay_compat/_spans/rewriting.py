"""Gives finished spans the changes of later lines, and the aliases of `attribute_mappings`."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from openinference.semconv.trace import SpanAttributes
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from relay_compat._document.models import AttributeMapping
from relay_compat._spans.decoding import UNDECODABLE, Decoder, EventView, Reply, Request
from relay_compat._spans.edits import Edit
from relay_compat._spans.failures import DESCRIPTION
from relay_compat._spans.pricing import Prices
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
_END_METADATA = {"full": "nemo_relay.end.metadata.", "openinference": "openinference.metadata."}
_START_METADATA = "nemo_relay.start.metadata."
_MOST_KEPT = 4096


class CallEvents(NamedTuple):
    """The events of an LLM call, as far as they were kept."""

    start: Any = None
    end: Any = None


class Rewriter:
    """Runs the rewrites of some edits on each request. `decoder` reads LLM calls as the newest line does."""

    def __init__(self, projection: str, edits: Sequence[Edit], decoder: Decoder, prices: Prices) -> None:
        self.projection, self.decoder, self.prices = projection, decoder, prices
        self.child_failures: OrderedDict[bytes, Attributes] = OrderedDict()  # by the parent's span id
        self._starts: OrderedDict[bytes, Any] = OrderedDict()  # of the LLM calls in flight, by span id
        self._ended: OrderedDict[bytes, CallEvents] = OrderedDict()
        self._rewrites: dict[str, list[Callable[[Any], None]]] = defaultdict(list)
        for edit in edits:
            for subject, rewrite in edit.rewrite.items():
                if rewrite not in self._rewrites[subject]:  # several rows may share one
                    self._rewrites[subject].append(rewrite)

    def __call__(self, request: Any) -> None:
        for sender in request.resource_spans:
            for rewrite in self._rewrites["resource"]:
                rewrite(Editable(sender.resource))
        for proto in spans_in(request):
            if self._may_change(proto):
                self._rewrite(EditableSpan(proto, self, self._take_events(proto.span_id)))

    def note_event(self, event: Any) -> None:
        """Keeps an LLM call's events until its span comes."""
        if event.category != "llm" or event.kind != "scope":
            return
        span_id = uuid_bytes(event.uuid)[8:]
        if event.scope_category == "start":
            _keep(self._starts, span_id, event)
        else:
            _keep(self._ended, span_id, CallEvents(self._starts.pop(span_id, None), event))

    def note_failure(self, parent_id: bytes, types: Attributes) -> None:
        _keep(self.child_failures, parent_id, types | self.child_failures.get(parent_id, {}))

    def _take_events(self, span_id: bytes) -> CallEvents:
        if span_id not in self._ended:
            return CallEvents(self._starts.pop(span_id, None))
        # Spans come in the order of their ends, so those of earlier calls were sampled out.
        while True:
            ended_id, events = self._ended.popitem(last=False)
            if ended_id == span_id:
                return events

    def _may_change(self, proto: Span) -> bool:
        """Judges whether a rewrite may apply, without reading attributes, which is most of the cost."""
        if proto.status.code == Status.STATUS_CODE_ERROR:
            return True
        if proto.kind == Span.SPAN_KIND_CLIENT and self._rewrites["llm"]:  # a tool's kind too, outside gen_ai
            return True
        if not self._rewrites["session"]:
            return False
        return not proto.parent_span_id or bool(proto.events) or proto.name == "mark:session.start"

    def _rewrite(self, span: "EditableSpan") -> None:
        self._run(span.category, span)
        if span.proto.status.code == Status.STATUS_CODE_ERROR:
            self._run("failed", span)
        if SESSION in span or span.proto.events:
            self._run("session", span)

    def _run(self, subject: str, span: "EditableSpan") -> None:
        for rewrite in self._rewrites.get(subject, ()):
            try:
                rewrite(span)
            except UNDECODABLE:
                continue  # an odd payload keeps Relay's own account, and costs neither the span nor its batch


class EditableSpan(Editable):
    """A span as a rewrite gets it."""

    __slots__ = ("category", "events", "projection", "rewriter")

    def __init__(self, proto: Span, rewriter: Rewriter, events: CallEvents) -> None:
        super().__init__(proto)
        self.rewriter, self.projection, self.events = rewriter, rewriter.projection, events
        self.category = self.text("nemo_relay.scope_type") or _CATEGORIES.get(self.text("gen_ai.operation.name"), "")

    def request(self) -> Request | None:
        """Decodes the call's request: from its start event if that was kept, or else from OpenInference's JSON."""
        if self.events.start:
            view = EventView(self.events.start)
            view.decode_request(self.rewriter.decoder)
            return view.request
        if self.text(SpanAttributes.INPUT_MIME_TYPE) != "application/json":
            return None
        content = table(table(parsed(self.text(SpanAttributes.INPUT_VALUE))).get("content"))
        return self.rewriter.decoder.request(self.proto.name, None, content)

    def reply(self) -> Reply | None:
        return self.rewriter.decoder.reply(self.annotated_reply(), self.reply_body())

    def annotated_reply(self) -> Reply | None:
        """Gives what the call's own response codec made of the reply, if the end event was kept."""
        return EventView(self.events.end).annotated_reply if self.events.end else None

    def reply_body(self) -> Json:
        """Gives the reply as the provider sent it: without its end event, only its text and its nested parts."""
        if self.events.end:
            return table(self.events.end.data)
        texts = {key.removeprefix(REPLY): self.text(key) for key in self if key.startswith(REPLY)}
        return {key: parsed(text) if text[0] in "[{" else text for key, text in texts.items() if text}

    def metadata(self, key: str) -> str:
        """Gives the text of one key of the scope's metadata at its end."""
        return self.text(_END_METADATA[self.projection] + key)

    def update_metadata(self, values: Json) -> None:
        """Changes the metadata: each key has an attribute, and OpenInference also has all as one JSON text."""
        self.update({_END_METADATA[self.projection] + key: value for key, value in values.items()})
        if SpanAttributes.METADATA in self:
            self.set(SpanAttributes.METADATA, json_text(in_order(self._whole_metadata() | values)))

    def remove_metadata(self, *keys: str) -> None:
        self.remove(*(prefix + key for prefix in (_START_METADATA, _END_METADATA[self.projection]) for key in keys))
        if SpanAttributes.METADATA in self:
            kept = {key: value for key, value in self._whole_metadata().items() if key not in keys}
            self.set(SpanAttributes.METADATA, json_text(kept))

    def set_description(self, description: str) -> None:
        """Changes the status text, wherever the span has it."""
        if description == self.proto.status.message:
            return
        self.proto.status.message = description
        if self.projection in _END_METADATA:
            self.update_metadata({DESCRIPTION: description})

    def _whole_metadata(self) -> Json:
        return table(parsed(self.text(SpanAttributes.METADATA)))


def _keep(kept: OrderedDict[bytes, Any], span_id: bytes, value: Any) -> None:
    """Keeps a value in bounded memory, since its span may never come."""
    kept[span_id] = value
    if len(kept) > _MOST_KEPT:
        kept.popitem(last=False)


def add_aliases(mappings: Sequence[AttributeMapping], request: Any) -> None:
    """Applies `attribute_mappings`. It runs last, so that an alias copies only what is sent anyway."""
    for span in spans_in(request):
        marks = (event for event in span.events if event.name != "exception")
        for holder in (span, *marks):
            own = Editable(holder)
            for mapping in mappings:
                if mapping.key in own and mapping.alias not in own:
                    holder.attributes.add(key=mapping.alias, value=own.encoded(mapping.key))
