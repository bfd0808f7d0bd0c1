"""Keeps turns that overlap from corrupting the scope stack that they share.

Tasks and threads that are started from one context share Relay's stack, and Relay takes whatever is on top for the
parent. Here, an operation that would land under a scope that another task is still inside runs on a fork of the stack
instead. And a scope that ends while another task's is above it waits, with its end time, until that one has ended.
Without overlap, Relay gets exactly the calls that the program made.
"""

import asyncio
import copy
import logging
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any
from weakref import ref

from relay_compat._registry import installed_relay
from relay_compat._runtime import hooks, scope_stacks
from relay_compat._runtime.hooks import Function
from relay_compat._runtime.scope_stacks import Binding, Fork, NewStack, Scope, latest_stack, open_scopes, stack_variable

_LOCK_SECONDS = 0.2  # Relay 0.6 runs the program's sanitizers under our lock, and they may wait for anything
_CUT_SHORT = {"otel.status_code": "ERROR", "otel.status_description": "still open when relay-compat closed"}
_SESSION_KEYS = ("codex_subagent_session_id", "subagent_session_id", "subagent_id", "session_id")
_SESSION_HEADERS = ("x-dynamo-session-id", "x-dynamo-parent-session-id")
_SENDING_REQUESTS = ("llm_call_execute", "llm_stream_call_execute", "llm_request_intercepts")
_WITH_PARENT = (*hooks.MARKS, *hooks.MANUAL_CALLS, *hooks.MANAGED_CALLS)


class _Turn(Scope):
    """A scope that the program has pushed."""

    visit: "ref[_Visit]"
    has_ended = False  # for the program; Relay may not know yet
    end: Function | None = None  # tells Relay, once the scope is on top
    was_cut_short = False


class _Visit:
    """A context's stay in a scope. Only contexts hold it, so it is gone once none of them is inside the scope."""

    __slots__ = ("__weakref__", "fork", "is_guest", "outer", "runner", "scope", "way_back")

    def __init__(self, scope: _Turn, outer: "_Visit | None", is_guest: bool) -> None:
        self.scope, self.outer, self.is_guest = scope, outer, is_guest
        self.runner = _runner()
        self.fork: Fork | None = None
        self.way_back: Binding | None = None


_visit: ContextVar[_Visit | None] = ContextVar("relay_compat.visit", default=None)
_lock = threading.RLock()  # makes looking at a stack and changing it one step
_waiting: set[_Turn] = set()
_ended = 0


@cache
def install() -> None:
    """Puts the hooks in place for the life of the process, since a turn may outlast an activation."""
    wrappers: dict[str, Function] = {name: partial(_perform, name) for name in hooks.EMITTING}
    wrappers |= {"push_scope": _push, "pop_scope": _pop, "get_handle": _get_handle}
    wrappers |= dict.fromkeys(("create_scope_stack", "create_scope_stack_from_propagation"), _create_stack)
    for operation, undoing in scope_stacks.registration_operations().items():
        wrappers[operation] = partial(scope_stacks.register, operation)
        wrappers[undoing] = partial(scope_stacks.deregister, operation)
    hooks.wrap(hooks.Layer.TURNS, wrappers)
    latest_stack.set(NewStack(stack_variable.get(None), None, _runner()))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_renew_in_child)


def unfinished_scopes() -> list[Any]:
    """The handles of the scopes that the program has pushed and not yet popped, in any thread or task."""
    return [scope.handle for scope in [*open_scopes.values()] if isinstance(scope, _Turn) and not scope.has_ended]


def ended_count() -> int:
    """How many scopes Relay has ended since `install`."""
    return _ended


def end_waiting_scopes() -> None:
    """Has Relay end the scopes that wait for a turn above them. Such a turn has to end first, and does so as failed."""
    is_locked = _lock.acquire(True, _LOCK_SECONDS)
    try:
        while _waiting:
            scope = _waiting.pop()
            for above in _above(scope):
                if not above.has_ended:
                    above.was_cut_short = True
                    _end_later(above, hooks.wrapped_within(hooks.Layer.TURNS, "pop_scope"), {"metadata": _CUT_SHORT})
            with scope_stacks.on_stack_of(scope, scope_stacks.top()):
                _end_from(scope_stacks.top())
    finally:
        if is_locked:
            _lock.release()


def _push(proceed: Function, name: str, scope_type: Any, **options: Any) -> Any:
    is_locked = _lock.acquire(True, _LOCK_SECONDS)
    try:
        outer = _current_visit()
        top = scope_stacks.top()
        if top.is_on_fork or not _is_plainly_current(top, outer, options):
            return _push_beside(partial(proceed, name, scope_type), scope_type, options, top, outer)
        return _note_push(proceed(name, scope_type, **options), top, top, outer).scope.handle
    finally:
        if is_locked:
            _lock.release()


def _push_beside(push: Function, scope_type: Any, options: dict[str, Any], top: Scope, outer: _Visit | None) -> Any:
    """Pushes a scope where another task's may be on top."""
    current = _current(top, outer, options["handle"], is_push=True)
    parent = current.original
    # Relay's ATIF exporter starts a new trajectory at an agent whose parent is the root of a propagation context.
    types = installed_relay().ScopeType
    would_split = parent.enclosing is parent.home and scope_type in (types.Agent, types.Custom)
    entered = None
    if current is not top or (would_split and top is not parent):
        entered = scope_stacks.enter_fork(parent, top, names_trace=not would_split)
    below, way_back = entered or (top, None)
    try:
        handle = push(**_with_parent(options, parent, below))
    except BaseException:
        if way_back:
            scope_stacks.restore(way_back)
        raise
    visit = _note_push(handle, below, parent, outer)
    if entered:
        visit.fork, visit.way_back = entered
        if would_split and (further := scope_stacks.enter_fork(visit.scope, visit.scope)):
            visit.fork = further[0]
    return handle


def _note_push(handle: Any, below: Scope, parent: Scope, outer: _Visit | None) -> _Visit:
    scope = _Turn(handle, stack_variable.get(None) or below.stack)
    scope_stacks.note_push(scope, below, parent)
    visit = _Visit(scope, outer, _is_guest(below, outer))
    scope.visit = ref(visit)
    _visit.set(visit)
    return visit


def _pop(proceed: Function, handle: Any, **options: Any) -> None:
    scope = open_scopes.get(getattr(handle, "uuid", ""))
    if not isinstance(scope, _Turn):
        proceed(handle, **options)
        return
    is_locked = _lock.acquire(True, _LOCK_SECONDS)
    try:
        if scope.was_cut_short:
            del open_scopes[scope.uuid]
        elif scope.above and _is_overlapped(scope):
            _end_later(scope, proceed, options)
        elif stack_variable.get(None) is scope.stack or (here := scope_stacks.top()).home is not scope.home:
            proceed(handle, **options)
            _note_pop(scope)
        else:
            with scope_stacks.on_stack_of(scope, here):
                proceed(handle, **options)
                _note_pop(scope)
    finally:
        if is_locked:
            _lock.release()
    _current_visit()


def _note_pop(scope: _Turn) -> None:
    """Forgets a scope that Relay has ended, and ends those below it that waited."""
    _forget(scope)
    if _waiting and scope.below:
        _end_from(scope.below)


def _forget(scope: _Turn) -> None:
    global _ended
    _ended += 1
    scope.has_ended = True
    if scope.below:
        scope.below.above = None
    if not scope.was_cut_short:  # the program has yet to pop that one
        open_scopes.pop(scope.uuid, None)


def _end_later(scope: _Turn, pop: Function, options: dict[str, Any]) -> None:
    options = copy.deepcopy(options) | {"timestamp": options.get("timestamp") or datetime.now(UTC)}
    scope.end, scope.has_ended = partial(pop, scope.handle, **options), True
    _waiting.add(scope)


def _end_from(top: Scope | None) -> None:
    """Ends the scopes that waited, from the top of the current stack down."""
    while isinstance(top, _Turn) and top.end:
        end, top.end = top.end, None
        _waiting.discard(top)
        try:
            end()
        except (TypeError, ValueError):  # whoever ends it now is not to blame
            logging.getLogger("relay_compat").warning("the output of a scope isn't JSON, and was left out")
            end(output=None, metadata=None)
        _forget(top)
        top = top.below


def _get_handle(_proceed: Function) -> Any:
    visit = _current_visit()
    return _current(scope_stacks.top(), visit, None, is_push=False).original.handle


def _perform(operation: str, proceed: Function, *arguments: Any, **options: Any) -> Any:
    """Performs a mark or a call under the current scope. A managed call keeps the stack on which it began."""
    visit = _current_visit()
    top = scope_stacks.top()
    if not top.is_on_fork and _is_plainly_current(top, visit, options):
        return proceed(*arguments, **options)
    current = _current(top, visit, options.get("handle"), is_push=False)
    parent = current.original
    entered = None if current is top else scope_stacks.enter_fork(parent, top)
    here, way_back = entered or (top, None)
    try:
        if operation in _WITH_PARENT:
            options = _with_parent(options, parent, here)
        if operation in _SENDING_REQUESTS and here.is_on_fork:
            name, request, *rest = arguments
            arguments = (name, _with_session_headers(request, parent), *rest)
        return proceed(*arguments, **options)
    finally:
        if way_back:
            scope_stacks.restore(way_back)


def _create_stack(proceed: Function, context: Any = None) -> Any:
    stack = proceed() if context is None else proceed(context)
    latest_stack.set(NewStack(stack, context, _runner()))
    return stack


def _current_visit() -> _Visit | None:
    """The innermost open scope of this context. It first leaves those that have ended, here or in another context."""
    visit = _visit.get()
    while visit and visit.scope.has_ended:
        if visit.way_back and visit.fork and stack_variable.get(None) is visit.fork.stack:
            scope_stacks.restore(visit.way_back)
        visit = visit.outer
        _visit.set(visit)
    return visit


def _is_plainly_current(top: Scope, visit: _Visit | None, options: dict[str, Any]) -> bool:
    """The usual case, in which Relay's own choice is right: the top is the floor, or this context's own scope."""
    return (top is top.home or (visit is not None and visit.scope is top)) and options.get("handle") is None


def _current(top: Scope, visit: _Visit | None, handle: Any, *, is_push: bool) -> Scope:
    """The entry that an operation belongs under: the topmost one that no other task is inside."""
    named = open_scopes.get(getattr(handle, "uuid", ""))
    if named and named.home is not top.home:
        named = None
    visits = [*_outward(visit)]
    own = {each.scope for each in visits} | {*(named.lineage() if named else ())}
    related = {_runner()}
    if not is_push:  # a worker's calls stay under the scope that the task which started it has opened since
        related |= {each.runner for each in visits} | ({made.maker} if (made := latest_stack.get()) else set())
    is_guest = _is_guest(top, visit)

    def is_passed_over(scope: _Turn) -> bool:
        inside = _who_is_inside(scope)
        if scope.has_ended or inside is None or scope in own or inside.runner in related:
            return scope.has_ended
        return inside.is_guest or not is_guest

    current = top
    while isinstance(current, _Turn) and current.below and is_passed_over(current):
        current = current.below
    return named if named and named not in current.lineage() else current


def _is_guest(top: Scope, visit: _Visit | None) -> bool:
    """Whether this context was handed the stack, as by `set_thread_scope_stack`, and didn't inherit it.

    A guest belongs under whatever its hosts have opened, and is only kept apart from other guests.
    """
    while visit:
        if visit.scope.home is top.home:
            return False
        visit = visit.outer
    made = latest_stack.get()
    return made is None or made.stack is None or made.stack is not stack_variable.get(None)


def _is_overlapped(scope: _Turn) -> bool:
    """Whether what is above a scope is another turn, and not a scope of its own that the program has failed to pop."""
    own_visit = scope.visit()
    runner = own_visit.runner if own_visit else _runner()
    parent: Scope = scope
    for above in _above(scope):
        inside = _who_is_inside(above)
        if above.has_ended or above.handle.parent_uuid != parent.uuid or (inside and inside.runner != runner):
            return True
        parent = above
    return False


def _who_is_inside(scope: _Turn) -> _Visit | None:
    """None if whoever pushed the scope has finished, and so has left it to others."""
    visit = scope.visit()
    return None if visit is None or (isinstance(visit.runner, asyncio.Future) and visit.runner.done()) else visit


def _above(scope: Scope) -> Iterator[_Turn]:
    while isinstance(scope.above, _Turn):
        scope = scope.above
        yield scope


def _outward(visit: _Visit | None) -> Iterator[_Visit]:
    while visit:
        yield visit
        visit = visit.outer


def _runner() -> object:
    """The task that is running, or else the thread's id."""
    loop = asyncio._get_running_loop()
    return (loop and asyncio.current_task(loop)) or threading.get_ident()


def _with_parent(options: dict[str, Any], parent: Scope, top: Scope) -> dict[str, Any]:
    """Names the parent, unless the program has. The fork of a floor is a floor itself, and needs none."""
    handle = options["handle"]
    if top.is_on_fork and getattr(handle or parent.handle, "uuid", None) == parent.home.uuid:
        return options | {"handle": None}
    return options if handle is not None or parent is top else options | {"handle": parent.handle}


def _with_session_headers(request: Any, parent: Scope) -> Any:
    """Adds the headers by which Relay names the enclosing agents, which it can't see from a fork."""
    relay = installed_relay()
    enclosing = [scope.handle for scope in parent.lineage() if scope is not scope.home]
    sessions = [_session_id(handle) for handle in enclosing if handle.scope_type == relay.ScopeType.Agent]
    if not (sessions and isinstance(request, relay.LLMRequest)):
        return request
    headers = {name: value for name, value in request.headers.items() if name not in _SESSION_HEADERS}
    return relay.LLMRequest(headers | dict(zip(_SESSION_HEADERS, sessions, strict=False)), request.content)


def _session_id(agent: Any) -> Any:
    metadata = agent.metadata if isinstance(agent.metadata, dict) else {}
    return next((metadata[key] for key in _SESSION_KEYS if isinstance(metadata.get(key), str)), agent.name)


def _renew_in_child() -> None:
    """A forked child has none of the threads that may have held the lock, and the parent ends the scopes that wait."""
    global _lock
    _lock = threading.RLock()
    _waiting.clear()
