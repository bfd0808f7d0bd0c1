"""Relay's propagation of a parent between processes, so that a trace stays whole between any two lines.

A context that a program captures always names its trace, in the `traceparent` of its JSON: before 0.9 its own fields
don't. Before Relay 0.10 the contexts are objects of ours, and the sender moves the spans that Relay can't join.
"""

import contextvars
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Self
from uuid import UUID

from relay_compat._changes import has_change, has_name
from relay_compat._registry import installed, installed_relay
from relay_compat._releases import Line
from relay_compat._runtime import hooks, scope_stacks, traces
from relay_compat._runtime.owner import OWNER
from relay_compat._sender import links
from relay_compat._sender.links import Link
from relay_compat._written_for.refusals import warn_once
from relay_compat._written_for.wrapping import like

_VERSION = 1
_W3C_IDS = r"(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
_TRACEPARENT = re.compile(rf"00-{_W3C_IDS}|(?!00|ff)[0-9a-f]{{2}}-{_W3C_IDS}(-.*)?")  # a later version may add fields
_STATE_MEMBER = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[\x20-\x2b\x2d-\x3c\x3e-\x7e]{1,256}")
_MOST_STATE_MEMBERS = 32

_relay = installed_relay()
_Native: Any = vars(_relay._native).get("PropagationContext")


class _Fields(NamedTuple):
    """A context as Relay 0.10 writes it."""

    version: int
    root_uuid: str | None
    parent_uuid: str
    traceparent: str | None = None
    tracestate: str | None = None


class _AnyLine(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(type(instance), _AnyLine) or type(instance) is _Native


class _Context(metaclass=_AnyLine):
    """A parent scope, in a form that another process can take over."""

    def __init__(self, parent_uuid: str, root_uuid: str | None = None, version: int = 1) -> None:
        self._fields = _checked(_Fields(version, root_uuid, parent_uuid))

    version = property(lambda self: self._fields.version)
    root_uuid = property(lambda self: self._fields.root_uuid)
    parent_uuid = property(lambda self: self._fields.parent_uuid)

    def to_json(self) -> str:
        """Writes the context as Relay does."""
        written = {name: value for name, value in self._fields._asdict().items() if value is not None}
        return json.dumps(written, separators=(",", ":"))

    @classmethod
    def from_json(cls, value: str) -> Self:
        """Reads a context that any line has written."""
        try:
            read = json.loads(value)
            return cls._of(_checked(_Fields(*map(read.get, _Fields._fields))))
        except (AttributeError, TypeError, ValueError, RecursionError) as problem:
            raise ValueError(f"invalid argument: invalid propagation context JSON: {problem}") from None

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        context = cls.__new__(cls)
        context._fields = fields
        return context


class _ContextOf08(_Context):
    def to_traceparent(self) -> str:
        """Names the parent as a W3C `traceparent` header does."""
        return traceparent_of(self)


class _ContextOf010(_ContextOf08):
    def __init__(
        self,
        parent_uuid: str,
        root_uuid: str | None = None,
        version: int = 1,
        traceparent: str | None = None,
        tracestate: str | None = None,
    ) -> None:
        self._fields = _checked(_Fields(version, root_uuid, parent_uuid, traceparent, tracestate))

    traceparent = property(lambda self: self._fields.traceparent)
    tracestate = property(lambda self: self._fields.tracestate)


def _checked(fields: _Fields) -> _Fields:
    """Raises for what Relay refuses. Like Relay, it leaves out W3C values that aren't valid."""
    if fields.version != _VERSION:
        raise ValueError(f"invalid argument: unsupported propagation context version {fields.version}; expected 1")
    root = None if fields.root_uuid is None else _checked_uuid("root_uuid", fields.root_uuid)
    parent, traceparent = _checked_uuid("parent_uuid", fields.parent_uuid), (fields.traceparent or "").strip()
    if not _TRACEPARENT.fullmatch(traceparent):
        return _Fields(_VERSION, root, parent)
    _, trace_id, span_id, flags = traceparent.split("-")[:4]
    traceparent = f"00-{trace_id}-{span_id}-{int(flags, 16) & 1:02x}"
    members = [each.strip() for each in (fields.tracestate or "").split(",") if each.strip()]
    is_state = 0 < len(members) <= _MOST_STATE_MEMBERS and all(map(_STATE_MEMBER.fullmatch, members))
    return _Fields(_VERSION, root, parent, traceparent, ",".join(members) if is_state else None)


def _checked_uuid(name: str, text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    try:
        uuid = UUID(text)
    except ValueError:
        raise ValueError(f"invalid character or length: {name} is not a UUID") from None
    if not any(uuid.bytes[8:]):
        raise ValueError(f"invalid argument: propagation context {name} is not a usable Relay identifier")
    return str(uuid)


def _fields_of(context: Any) -> _Fields:
    if type(context) is _Native:
        return _Fields(context.version, context.root_uuid, context.parent_uuid)
    if not isinstance(context, _Context):
        raise TypeError(f"expected a PropagationContext, not {type(context).__name__}")
    return context._fields


def traceparent_of(context: Any) -> str:
    fields = _fields_of(context)
    if fields.traceparent:
        return fields.traceparent
    if fields.root_uuid is None:
        raise ValueError("invalid argument: rootless propagation context cannot be converted to traceparent")
    return f"00-{UUID(fields.root_uuid).hex}-{links.span_id_of(fields.parent_uuid).hex()}-01"


def _tells_root(line: Line) -> bool:
    """Whether a line's usual capture has the root here. That of 0.8 has it only in a managed call."""
    is_in_call = traces.call_variable.get() is not None
    return has_change(line, "rooted_propagation") or (is_in_call and has_name(line, "capture_traceparent"))


def _here() -> _Fields:
    """Returns the context of the running code, with its root and, if there is a span to name, its trace."""
    top, call = _relay.scope.get_handle(), traces.call_variable.get()
    scope = scope_stacks.open_scopes.get(top.uuid)
    *scopes, floor = [each.uuid for each in scope.lineage()] if scope else [top.uuid]
    remote = traces.remote_parent(floor)
    if remote and not (scopes or call):
        w3c = traces.w3c_headers(remote.link.parent_id, remote.link) if remote.link else {}
        return _Fields(_VERSION, remote.root_uuid, remote.parent_uuid, **w3c)
    parent = call or top.uuid
    first = min(filter(None, [call, *scopes[-1:]]), default=None)  # version 7 UUIDs sort by their time
    if first is None:
        return _Fields(_VERSION, floor, parent)
    root, span_id = (remote and remote.root_uuid) or first, links.span_id_of(parent)
    link = links.find(span_id) or (remote and remote.link) or Link(UUID(root).bytes, is_sampled=True)
    return _Fields(_VERSION, root, parent, **traces.w3c_headers(span_id, link))


def _rootless() -> _Fields:
    """As on Relay 0.10, it begins a new trace, unless this one came from a W3C parent."""
    fields = _here()._replace(root_uuid=None)
    link = links.find(links.span_id_of(fields.parent_uuid))
    return fields if link and link.is_moved else fields._replace(traceparent=None, tracestate=None)


def _create_stack(context: Any) -> Any:
    if _Native:
        return _relay._create_scope_stack_from_propagation(context)
    fields, stack = _fields_of(context), _relay.create_scope_stack()
    before = _relay.scope.get_handle()
    with _using(stack):
        root = hooks.unhooked("get_handle")()
    if root.uuid != before.uuid and root.parent_uuid is None:  # a plain callback stays on its call's stack
        _follow(stack, root.uuid, fields)
    return stack


def _create_native_stack(proceed: hooks.Function, context: Any) -> Any:
    """Lets any code pass a context of ours to Relay 0.7, 0.8 or 0.9."""
    fields = _fields_of(context)
    stack = proceed(_Native(fields.parent_uuid, fields.root_uuid))
    _follow(stack, fields.parent_uuid, fields)
    return stack


def _follow(stack: Any, top_uuid: str, fields: _Fields) -> None:
    link, options = traces.note_remote_parent(stack, top_uuid, fields).link, OWNER.active_options
    if link and link.is_moved and options and not options.reliable:
        warn_once(f"with reliable=False, Relay {installed()} may begin a new trace under a propagated parent")


@contextmanager
def _using(stack: Any) -> Iterator[Any]:
    previous = scope_stacks.stack_variable.get(None)
    token, call_token = scope_stacks.stack_variable.set(stack), traces.call_variable.set(None)
    _relay._sync_thread_scope_stack(stack)
    try:
        yield stack
    finally:
        traces.call_variable.reset(call_token)
        scope_stacks.stack_variable.reset(token)
        if previous is not None:
            _relay._sync_thread_scope_stack(previous)


def _before_0_10(line: Line) -> dict[str, Any]:
    """Makes the whole of a line's propagation API."""
    base = _ContextOf08 if has_name(line, "PropagationContext.to_traceparent") else _Context
    base = _ContextOf010 if has_name(line, "PropagationContext.traceparent") else base
    context_class: Any = _AnyLine(
        "PropagationContext", (base,), {"__module__": "nemo_relay", "__doc__": _Context.__doc__}
    )

    def capture_propagation_context() -> Any:
        """Captures the current scope or managed call, for another process or task to continue under."""
        return context_class._of(_here() if _tells_root(line) else _here()._replace(root_uuid=None))

    def capture_rootless_propagation_context() -> Any:
        """Captures the current parent, and not its trace."""
        return context_class._of(_rootless())

    def capture_propagation_context_with_root(root_uuid: str | None) -> Any:
        """Captures the current parent, with a root of the caller's choice."""
        return context_class._of(_checked(_rootless()._replace(root_uuid=root_uuid)))

    def capture_traceparent() -> str:
        """Names the current scope or managed call as a W3C `traceparent` header does."""
        if traceparent := _here().traceparent:
            return traceparent
        raise RuntimeError("invalid argument: no emitted Relay scope is available for traceparent capture")

    def create_scope_stack_from_propagation(context: Any) -> Any:
        """Makes a stack whose scopes are children of the context's parent."""
        return _create_stack(context)

    def fork_asyncio_context() -> contextvars.Context:
        """Copies the current context, with a stack of its own under the current parent."""
        stack = _create_stack(capture_propagation_context())
        forked = contextvars.copy_context()
        forked.run(scope_stacks.stack_variable.set, stack)
        forked.run(traces.call_variable.set, None)
        return forked

    def use_scope_stack(stack: Any) -> Any:
        """Makes a stack the current one for a `with` block."""
        return _using_natively(stack) if _Native else _using(stack)

    functions = (
        *(capture_propagation_context, capture_rootless_propagation_context, capture_propagation_context_with_root),
        *(capture_traceparent, create_scope_stack_from_propagation, fork_asyncio_context, use_scope_stack),
    )
    return {"PropagationContext": context_class} | {function.__name__: function for function in functions}


@contextmanager
def _using_natively(stack: Any) -> Iterator[Any]:
    """Relay keeps the rest of the thread's binding too. But before 0.10, it still takes a call for the parent."""
    token = traces.call_variable.set(None)
    try:
        with _relay.use_scope_stack(stack):
            yield stack
    finally:
        traces.call_variable.reset(token)


def _capture_natively(line: Line) -> Any:
    """Captures as 0.7 or 0.8 does, on a release whose own contexts can hold a `traceparent`."""
    whole = _relay.capture_propagation_context()
    root = whole.root_uuid if _tells_root(line) else None
    return type(whole)(whole.parent_uuid, root, traceparent=whole.traceparent, tracestate=whole.tracestate)


@cache
def _install() -> None:
    traces.follow()
    hooks.wrap(hooks.Layer.PROPAGATION, {"create_scope_stack_from_propagation": _create_native_stack})


@cache
def functions_of(line: Line) -> dict[str, Any]:
    """Returns those of a line's propagation names that aren't Relay's own."""
    if installed().since("0.10"):
        capture = like(_relay.capture_propagation_context, lambda: _capture_natively(line))
        return {"capture_propagation_context": capture}
    _install()
    return _before_0_10(line)
