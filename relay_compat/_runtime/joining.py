"""The OpenTelemetry side of `join_traces`: a stand-in for Relay's span is the current span while that is open.

Only the API is used, so it makes no difference which SDK the application has set up, or when.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import Token
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanContext, TraceFlags, TraceState

from relay_compat._sender.links import Link

current_context, attach = context.get_current, context.attach


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *arguments, **options: getattr(self.own_span, name)(*arguments, **options)


class StandIn(Span):
    """Has the ids of a span of Relay's. Whatever else the application does with it goes to its own current span."""

    def __init__(self, span_id: bytes, link: Link, around: Context) -> None:
        previous = _unless_withdrawn(trace.get_current_span(around))
        self.own_span: Span = previous.own_span if isinstance(previous, StandIn) else previous
        self.previous = previous
        self.is_withdrawn = False  # it has ended, but couldn't be taken out of the context
        self._span_id, self._link = span_id, link

    def get_span_context(self) -> SpanContext:
        if self.is_withdrawn:
            return _unless_withdrawn(self).get_span_context()
        link = self._link
        flags = TraceFlags(TraceFlags.SAMPLED if link.is_sampled else TraceFlags.DEFAULT)
        state = TraceState.from_header([link.trace_state]) if link.trace_state else None
        return SpanContext(int.from_bytes(link.trace_id), int.from_bytes(self._span_id), False, flags, state)

    add_event = _forwarded("add_event")
    add_link = _forwarded("add_link")
    end = _forwarded("end")
    is_recording = _forwarded("is_recording")
    record_exception = _forwarded("record_exception")
    set_attribute = _forwarded("set_attribute")
    set_attributes = _forwarded("set_attributes")
    set_status = _forwarded("set_status")
    update_name = _forwarded("update_name")

    def __getattr__(self, name: str) -> Any:
        if name == "own_span":  # a copy is being made
            raise AttributeError(name)
        return getattr(self.own_span, name)


class Attachment:
    """Makes a stand-in the current span, for a scope or a manual call."""

    __slots__ = ("_attached", "_stand_in", "_token")

    def __init__(self, span_id: bytes, link: Link, around: Context) -> None:
        self._stand_in = StandIn(span_id, link, around)
        self._attached = trace.set_span_in_context(self._stand_in, around)
        self._token: Any = context.attach(self._attached)

    def undo(self) -> None:
        """Unlike a `with` block, a scope may end in another context, or while a later span is still current."""
        token: Token[Context] = self._token
        if context.get_current() is self._attached:
            with suppress(ValueError):  # `context.detach` would log it
                token.var.reset(token)
                return
        self._stand_in.is_withdrawn = True


def callback_context(span_id: bytes, link: Link, callers: Context) -> Context:
    """Returns the context in which a managed call's callback is to run."""
    around = context.get_current() or callers  # Relay 0.6 runs a plain callback in no context
    return trace.set_span_in_context(StandIn(span_id, link, around), around)


def link_under_sdk(around: Context, by_relay: Link | None) -> Link | None:
    """Returns the link of a span that begins in that context, given the one that it would have under Relay's parent."""
    span = trace.get_current_span(around)
    parent = (span.own_span if isinstance(span, StandIn) else span).get_span_context()
    if not parent.is_valid or (by_relay and by_relay.sdk_span_id == parent.span_id):
        return by_relay
    return Link(
        parent.trace_id.to_bytes(16),
        is_sampled=parent.trace_flags.sampled,
        is_moved=True,
        trace_state=parent.trace_state.to_header() if parent.trace_state else "",
        sdk_span_id=parent.span_id,
        parent_id=parent.span_id.to_bytes(8),
        is_parent_remote=parent.is_remote,
    )


def _unless_withdrawn(span: Span) -> Span:
    while isinstance(span, StandIn) and span.is_withdrawn:
        span = span.previous
    return span
