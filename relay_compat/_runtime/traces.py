"""Notes, as each scope and call begins, the trace that it belongs to where Relay would put it in another.

That is so under a span of the OpenTelemetry SDK, with `join_traces`, and under a propagated parent that the installed
release can't take. Relay gets the calls that the program made, so events don't change; the sender moves the spans.
"""

import inspect
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from relay_compat._plan.environment import Sampling, sampling_of
from relay_compat._registry import installed, installed_adapter, installed_relay
from relay_compat._runtime import hooks
from relay_compat._runtime.hooks import Function
from relay_compat._runtime.scope_stacks import open_scopes, own_stack, stack_variable
from relay_compat._sender import links
from relay_compat._sender.links import Link, Recent, Window, span_id_of
from relay_compat._sender.sampling import is_kept, note_remote

if TYPE_CHECKING:
    from relay_compat._runtime import joining

_MOST_REMOTE_PARENTS = 32_768
_MOST_ATTACHMENTS = 65_536  # a program may leave any number of scopes open

_TAKES_UUIDS, _TAKES_W3C = installed().since("0.7"), installed().since("0.10")  # as a propagated parent

_relay = installed_relay()
_identify_call = installed_adapter().calls().identify_call
# Relay's own from 0.7, which its capture functions read in a managed call's callback.
call_variable: ContextVar[str | None] = vars(_relay).get("_propagation_parent_var") or ContextVar(
    "relay_compat.call", default=None
)


class RemoteParent(NamedTuple):
    """The propagation context that a stack was made from."""

    parent_uuid: str
    root_uuid: str | None
    link: Link | None  # of its children; None if they begin traces of their own


# By the uuid of the stack's top and the stack's id, since two stacks may have one parent; and by that uuid alone.
_remote_parents: Recent[tuple[str, int | None], RemoteParent] = Recent(_MOST_REMOTE_PARENTS)
_attachments: dict[bytes, "joining.Attachment"] = {}  # by span id
_inherited: set[str] = set()  # the uuids of the scopes that were open when this process was forked
_joiners: set[object] = set()
_sampling = Sampling()


@cache
def follow() -> None:
    """Puts the hooks in place for the life of the process, since a scope may outlast an activation."""
    global _sampling
    _sampling = sampling_of(os.environ)
    wrappers: dict[str, Function] = {"push_scope": _begin, "pop_scope": _end}
    wrappers |= dict.fromkeys(hooks.MANUAL_CALLS, _begin) | dict.fromkeys(hooks.MANUAL_ENDS, _end)
    wrappers |= dict.fromkeys(hooks.MARKS, _mark) | {name: partial(_execute, name) for name in hooks.MANAGED_CALLS}
    wrappers |= {"capture_propagation_context": _capture_context, "capture_traceparent": _capture_traceparent}
    hooks.wrap(hooks.Layer.TRACES, wrappers | {"create_scope_stack_from_propagation": _create_stack})


def join() -> hooks.Remove:
    """Joins Relay's traces with the SDK's, until the returned function is called."""
    global joining, _sampling
    from relay_compat._runtime import joining

    follow()
    _sampling = sampling_of(os.environ)
    _joiners.add(joiner := object())
    return partial(_joiners.discard, joiner)


def follow_inherited_scopes() -> None:
    """For a forked child, whose new exporters would before 0.10 begin a trace wherever they missed the parent."""
    _inherited.update(open_scopes)
    if _inherited:
        follow()


def note_remote_parent(stack: Any, top_uuid: str, context: Any) -> RemoteParent:
    """Records the propagation context that a new stack stands for."""
    remote = RemoteParent(context.parent_uuid, context.root_uuid, _link_under(context))
    _remote_parents.put((top_uuid, id(stack)), remote)
    _remote_parents.put((top_uuid, None), remote)
    if remote.link and remote.link.is_parent_remote and _sampling.is_partial:
        note_remote(remote.link.trace_id)
    return remote


def remote_parent(top_uuid: str) -> RemoteParent | None:
    """Returns what the current stack was made from, given the uuid of what was then its top."""
    key = (top_uuid, id(stack_variable.get(None)))
    if remote := _remote_parents.get(key) or _remote_parents.get((top_uuid, None)):
        _remote_parents.put(key, remote)  # still in use, so the last to be forgotten
    return remote


def w3c_headers(span_id: bytes, link: Link) -> dict[str, str]:
    headers = {"traceparent": f"00-{link.trace_id.hex()}-{span_id.hex()}-{link.is_sampled:02x}"}
    return headers | {"tracestate": link.trace_state} if link.trace_state else headers


def _is_joining() -> bool:
    """While none of Relay's spans are exported, the SDK's would have parents that never come."""
    return bool(_joiners and links.exporters)


def _link_under(context: Any) -> Link | None:
    """Returns the link of the children of a propagation context's parent."""
    parent_id = span_id_of(context.parent_uuid)
    by_uuids = context.root_uuid and Link(UUID(context.root_uuid).bytes, True, parent_id=parent_id)
    link: Link | None = by_uuids
    if traceparent := getattr(context, "traceparent", None):
        _, trace_id, parent_id, flags = map(bytes.fromhex, traceparent.split("-")[:4])
        link = Link(trace_id, bool(flags[0] & 1), trace_state=context.tracestate or "", parent_id=parent_id)
    own = links.find(parent_id) or _link_from_before(context.parent_uuid)
    if own and (link is None or link.trace_id == own.trace_id):  # a fork within this process
        return own._replace(parent_id=parent_id, is_parent_remote=False, is_moved=own.is_moved or not _TAKES_UUIDS)
    is_relays_too = _TAKES_W3C or (_TAKES_UUIDS and link == by_uuids)
    return link and link._replace(is_parent_remote=True, is_moved=not is_relays_too)


def _link_by_relay(parent_uuid: str) -> Link | None:
    """Returns the link of a child of that scope, or None for one that begins a trace."""
    parent_id = span_id_of(parent_uuid)
    if parent_uuid in _inherited and (link := links.find(parent_id) or _link_from_before(parent_uuid)):
        return link._replace(is_moved=True, parent_id=parent_id, is_parent_remote=False)
    if link := links.find(parent_id):
        return link.inherited()
    if _remote_parents and (remote := remote_parent(parent_uuid)):
        return remote.link
    if (made := own_stack()) and made.context and made.context.parent_uuid == parent_uuid:  # from before these hooks
        return _link_under(made.context)
    return _link_from_before(parent_uuid)


def _link_from_before(uuid: str) -> Link | None:
    """Returns the link of a scope that was open already when these hooks were put in place."""
    if (scope := open_scopes.get(uuid)) is None:
        return None
    *_, outermost, _floor = scope.lineage()
    remote = scope.home.context and _link_under(scope.home.context)
    return remote.inherited() if remote else _new_trace(outermost.uuid)


def _new_trace(uuid: str) -> Link:
    trace_id = bytes.fromhex(uuid.replace("-", ""))
    return Link(trace_id, is_kept(trace_id, _sampling))


def _parent_uuid(named: Any) -> str:
    """For what isn't a handle, Relay will raise its own error."""
    return str(getattr(named, "uuid", None) or _relay.scope._native_get_handle().uuid)


def _begin(proceed: Function, *arguments: Any, **options: Any) -> Any:
    """Begins a scope or a manual call."""
    handle = proceed(*arguments, **options)
    uuid, named = handle.uuid, options["handle"]
    scope = None if named else open_scopes.get(uuid)
    # On a fork, the handle's own `parent_uuid` may be that of a stand-in.
    link = _link_by_relay(scope.enclosing.uuid if scope and scope.enclosing else _parent_uuid(named))
    span_id = span_id_of(uuid)
    if _is_joining():
        around = joining.current_context()
        link = joining.link_under_sdk(around, link) or _new_trace(uuid)
        _attachments[span_id] = joining.Attachment(span_id, link, around)
        if len(_attachments) > _MOST_ATTACHMENTS:
            for oldest in [*_attachments][: _MOST_ATTACHMENTS // 2]:
                _attachments.pop(oldest, None)
    links.note_start(span_id, link or _new_trace(uuid))
    return handle


def _end(proceed: Function, handle: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return proceed(handle, *arguments, **options)
    finally:  # whatever Relay says, the program has left the block
        if uuid := getattr(handle, "uuid", None):
            links.note_end(span_id := span_id_of(uuid))
            if attachment := _attachments.pop(span_id, None):
                attachment.undo()


def _mark(proceed: Function, *arguments: Any, **options: Any) -> Any:
    _, window = _link_and_window(options, is_mark=True)
    try:
        return proceed(*arguments, **options)
    finally:
        _close(window)


def _link_and_window(options: dict[str, Any], *, is_mark: bool) -> tuple[Link | None, Window | None]:
    """For an operation that returns no handle. It needs no window if its spans belong under Relay's own parent."""
    parent_uuid = _parent_uuid(options["handle"])
    link = _link_by_relay(parent_uuid)
    if _is_joining():
        link = joining.link_under_sdk(joining.current_context(), link)
    if link and not link.parent_id:
        return link, None
    parent_id = span_id_of(parent_uuid)
    window = Window(link, (parent_id,) if links.find(parent_id) else (parent_id, b""), is_mark, time.time_ns())
    if isinstance(timestamp := options.get("timestamp"), datetime):
        window.began = window.ended = round(timestamp.timestamp() * 1e6) * 1000
    links.note_window(window)
    return link, window


def _close(window: Window | None, *_: object) -> None:
    if window and window.ended is None:
        window.ended = time.time_ns()


def _execute(
    operation: str, proceed: Function, name: str, given: Any, callback: Any, *more: Any, **options: Any
) -> Any:
    """Begins a managed call. Its uuid is known only once Relay runs the callback."""
    link, window = _link_and_window(options, is_mark=False)
    find_uuid = _identify_call(options) if _identify_call else call_variable.get
    around = joining.current_context() if _is_joining() else None

    def run(argument: Any) -> Any:
        _close(window)
        if (uuid := find_uuid()) is None:
            return callback(argument)
        call = _Call(uuid, link or _new_trace(uuid), around)
        if call.link.is_moved and operation != "tool_call_execute":
            argument = call.with_moved_headers(argument)
        return call.carry(call.run(callback, argument), is_stream=operation == "llm_stream_call_execute")

    try:
        running = proceed(name, given, run, *more, **options)
    except BaseException:
        _close(window)
        raise
    if window:
        running.add_done_callback(partial(_close, window))
    return running


class _Call:
    """A managed call whose callback has begun. It is the current span wherever a part of that callback runs."""

    def __init__(self, uuid: str, link: Link, callers_context: Any) -> None:
        self.link, self._span_id = link, span_id_of(uuid)
        self._sdk = None if callers_context is None else joining.callback_context(self._span_id, link, callers_context)
        self._values: dict[ContextVar[Any], Any] = {call_variable: uuid} if _identify_call else {}
        if link.is_moved:
            self._values |= _propagation_values(self._span_id, link)

    def run(self, function: Function, *arguments: Any) -> Any:
        leave = self._enter()
        try:
            return function(*arguments)
        finally:
            leave()

    async def run_awaitable(self, awaitable: Awaitable[Any], *, is_stream: bool = False) -> Any:
        leave = self._enter()
        try:
            result = await awaitable
        finally:
            leave()
        return self.carry(result, is_stream=True) if is_stream else result

    def carry(self, result: Any, *, is_stream: bool) -> Any:
        """Wraps what the callback returned, if the rest of the callback is in it."""
        if is_stream and hasattr(result, "__anext__"):
            return _Stream(self, result)
        return self.run_awaitable(result, is_stream=is_stream) if inspect.isawaitable(result) else result

    def with_moved_headers(self, request: Any) -> Any:
        """From 0.8, Relay tells the provider of the call's span, in the trace that it takes that to be in."""
        headers = request.headers
        if self._span_id.hex() not in str(headers.get("traceparent")):
            return request
        headers.pop("tracestate", None)
        return _relay.LLMRequest(headers | w3c_headers(self._span_id, self.link), request.content)

    def _enter(self) -> Callable[[], None]:
        links.note_start(self._span_id, self.link)
        tokens: list[Any] = [variable.set(value) for variable, value in self._values.items()]
        if self._sdk:
            tokens.append(joining.attach(self._sdk))

        def leave() -> None:
            links.note_end(self._span_id)
            with suppress(ValueError):  # the garbage collector is closing an abandoned coroutine
                for token in tokens:
                    token.var.reset(token)

        return leave


class _Stream:
    """Forwards to a callback's stream. An async generator couldn't be closed while it waits for a chunk."""

    def __init__(self, call: _Call, stream: Any) -> None:
        self._call, self._stream = call, stream

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Any:
        return await self._call.run_awaitable(self._stream.__anext__())

    async def aclose(self) -> None:
        if close := getattr(self._stream, "aclose", None):
            await self._call.run_awaitable(close())


# Relay's own propagation, which has to name the trace that a span is moved to.


def _create_stack(proceed: Function, context: Any) -> Any:
    stack = proceed(context)
    note_remote_parent(stack, context.parent_uuid, context)
    return stack


def _capture_context(proceed: Function) -> Any:
    context = proceed()
    span_id = span_id_of(context.parent_uuid)
    link = links.find(span_id)
    if not (link and link.is_moved):
        return context
    if _TAKES_W3C:
        return type(context)(context.parent_uuid, context.root_uuid, **w3c_headers(span_id, link))
    return type(context)(context.parent_uuid, context.root_uuid and (_as_root(link) or context.root_uuid))


def _capture_traceparent(proceed: Function) -> Any:
    traceparent = proceed()
    span_id = bytes.fromhex(traceparent.split("-")[2])
    link = links.find(span_id)
    return w3c_headers(span_id, link)["traceparent"] if link and link.is_moved else traceparent


def _propagation_values(span_id: bytes, link: Link) -> dict[ContextVar[Any], Any]:
    """In a callback, Relay's capture functions read these variables and not its stack."""
    if _TAKES_W3C:
        headers = w3c_headers(span_id, link)
        return {getattr(_relay, f"_propagation_{name}_var"): value for name, value in headers.items()}
    root = _as_root(link)
    return {_relay._propagation_root_var: root} if root and installed().since("0.8") else {}


def _as_root(link: Link) -> str | None:
    """Before 0.10, a context names its trace by its root's uuid. Relay refuses one whose second half is zero."""
    return str(UUID(bytes=link.trace_id)) if any(link.trace_id[8:]) else None
