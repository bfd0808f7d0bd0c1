"""Keeps turns that overlap from corrupting the scope stack that they share.

Tasks and threads that are started from one context share Relay's stack, and Relay takes whatever is on top for the
parent. Here, an operation that would land under a scope that another task is still inside runs on a fork of the stack
instead. And a scope that ends while another task's is above it waits, with its end time, until that one has ended.
Without overlap, Relay gets exactly the calls that the program made.
"""

import asyncio
import copy
import inspect
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import IntEnum
from functools import cache, partial
from types import FrameType
from typing import Any
from weakref import ref

from relay_compat._registry import installed_relay
from relay_compat._runtime import hooks, scope_stacks
from relay_compat._runtime.hooks import Function
from relay_compat._runtime.scope_stacks import (
    LOCK_SECONDS,
    Binding,
    Fork,
    NewStack,
    Scope,
    locked,
    open_scopes,
    stack_variable,
)

_MOST_OPEN_SCOPES = 65_536  # a program may leave any number open
_CUT_SHORT = {"otel.status_code": "ERROR", "otel.status_description": "still open when relay-compat closed"}
_SESSION_KEYS = ("codex_subagent_session_id", "subagent_session_id", "subagent_id", "session_id")
_SESSION_HEADERS = ("x-dynamo-session-id", "x-dynamo-parent-session-id")
_SENDING_REQUESTS = ("llm_call_execute", "llm_stream_call_execute", "llm_request_intercepts")
_GENERATOR_FLAGS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_CAPTURES = ("capture_propagation_context", "capture_traceparent")
_WITH_PARENT = (*hooks.MARKS, *hooks.MANUAL_CALLS, *hooks.MANAGED_CALLS)


class _Turn(Scope):
    """A scope that the program has pushed."""

    __slots__ = ("visit",)
    visit: "ref[_Visit]"


class _Tie(IntEnum):
    """How a context came by its stack. It belongs under whatever a context with a closer tie has opened."""

    MADE = 0  # or inherited
    HANDED_TO_CONTEXT = 1  # as by `use_scope_stack`
    HANDED_TO_THREAD = 2  # by `set_thread_scope_stack`


class _Visit:
    """A context's stay in a scope. Only contexts hold it, so it is gone once none of them is inside the scope."""

    __slots__ = ("__weakref__", "outer", "runner", "scope", "tie", "way_back")

    def __init__(self, scope: _Turn, outer: "_Visit | None", tie: _Tie) -> None:
        self.scope, self.outer, self.tie = scope, outer, tie
        self.runner = _runner()
        self.way_back: tuple[Fork, Binding] | None = None  # from the fork that the context entered for this scope


_visit: ContextVar[_Visit | None] = ContextVar("relay_compat.visit", default=None)
_waiting: dict[Scope, Function] = {}  # scopes that have ended below another, and how to tell Relay
_cut_short: set[str] = set()  # the uuids of those that we have ended, and that the program has yet to pop
# Each step of a generator may run in a new context, which doesn't know of the fork that an earlier step has entered.
_generator_visits: dict[FrameType, list[tuple[_Visit, Binding]]] = {}  # those on forks, innermost last
_generator_of: dict[Scope, FrameType] = {}


@cache
def install() -> None:
    """Puts the hooks in place for the life of the process, since a turn may outlast an activation."""
    wrappers: dict[str, Function] = {name: partial(_perform, name) for name in (*hooks.EMITTING, *_CAPTURES)}
    wrappers |= {"push_scope": _push, "pop_scope": _pop, "get_handle": _get_handle}
    wrappers |= dict.fromkeys(("create_scope_stack", "create_scope_stack_from_propagation"), _create_stack)
    for operation, undoing in scope_stacks.registration_operations().items():
        wrappers[operation] = partial(scope_stacks.register, operation)
        wrappers[undoing] = partial(scope_stacks.deregister, operation)
    hooks.wrap(hooks.Layer.TURNS, wrappers)
    if (stack := stack_variable.get(None)) is not None:
        scope_stacks.note_new_stack(NewStack(stack, None, _runner()))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_waiting.clear)  # it is for the parent to end those


def count_waiting_scopes() -> int:
    return len(_waiting)


def end_waiting_scopes() -> None:
    """Has Relay end the scopes that wait for a turn above them. Such a turn has to end first, and does so as failed."""
    pop = hooks.wrapped_within(hooks.Layer.TURNS, "pop_scope")
    for scope in [*_waiting]:
        with locked(scope):
            for above in _above(scope):
                if not above.has_ended:
                    _cut_short.add(above.uuid)
                    _end_later(above, pop, None, _CUT_SHORT, None)
            with scope_stacks.on_stack_of(scope, scope_stacks.top()):
                _end_from(scope_stacks.top())


def _push(
    proceed: Function,
    name: str,
    scope_type: Any,
    *,  # spelled out, since passing on `**options` would cost half as much again as all the rest
    handle: Any,
    attributes: Any,
    data: Any,
    metadata: Any,
    input: Any,
    timestamp: Any,
) -> Any:
    if _generator_visits:
        _resume_generator()
    outer = _visit.get()
    top = None if handle else _plain_top(outer)
    lock = (top or scope_stacks.top()).home.lock  # not `locked`, which would add half to our cost
    is_locked = lock.acquire(True, LOCK_SECONDS)
    try:
        if top is None or top.above or top.has_ended:  # another thread may have come first
            push = partial(proceed, attributes=attributes, data=data, metadata=metadata, input=input)
            return _push_beside(partial(push, name, scope_type, timestamp=timestamp), scope_type, handle)
        pushed = proceed(
            name,
            scope_type,
            handle=None,
            attributes=attributes,
            data=data,
            metadata=metadata,
            input=input,
            timestamp=timestamp,
        )
        _note_push(pushed, top, top, outer)
        return pushed
    finally:
        if is_locked:
            lock.release()


def _push_beside(push: Function, scope_type: Any, named: Any) -> Any:
    """Pushes a scope where another task's may be on top."""
    outer, top = _current_visit(), scope_stacks.top()
    current = _current(top, outer, named, is_push=True)
    parent = current.original
    # Relay's ATIF exporter starts a new trajectory at an agent whose parent is the root of a propagation context.
    types = installed_relay().ScopeType
    would_split = parent.enclosing is parent.home and scope_type in (types.Agent, types.Custom)
    entered = None
    if current is not top or (would_split and top is not parent):
        entered = scope_stacks.enter_fork(parent, top, names_trace=not would_split)
    below, way_back = entered or (top, None)
    try:
        handle = push(handle=_parent_handle(named, parent, below))
    except BaseException:
        if way_back:
            scope_stacks.restore(way_back)
        raise
    visit = _note_push(handle, below, parent, outer)
    visit.way_back = entered
    if way_back and would_split and (further := scope_stacks.enter_fork(visit.scope, visit.scope)):
        visit.way_back = further[0], way_back
    if below.is_on_fork and (generator := next(_running_generators(), None)):
        _generator_visits.setdefault(generator, []).append((visit, scope_stacks.current_binding()))
        _generator_of[visit.scope] = generator
    return handle


def _note_push(handle: Any, below: Scope, parent: Scope, outer: _Visit | None) -> _Visit:
    scope = _Turn(handle, stack_variable.get(None) or below.stack, below.home, below.is_on_fork)
    scope.below, scope.enclosing, below.above = below, parent, scope
    open_scopes[scope.uuid] = scope
    if len(open_scopes) > _MOST_OPEN_SCOPES:
        _forget_generator(open_scopes.pop(next(iter(open_scopes))))
    visit = _Visit(scope, outer, _tie(below, outer))
    scope.visit = ref(visit)
    _visit.set(visit)
    return visit


def _pop(proceed: Function, handle: Any, *, output: Any, metadata: Any, timestamp: Any) -> None:
    uuid = getattr(handle, "uuid", "")
    scope = open_scopes.get(uuid)
    if scope is None:
        if uuid not in _cut_short:
            proceed(handle, output=output, metadata=metadata, timestamp=timestamp)
            scope_stacks.note_unknown_pop(uuid)
        _cut_short.discard(uuid)
        return
    if _generator_of:
        _forget_generator(scope)
    lock = scope.home.lock
    is_locked = lock.acquire(True, LOCK_SECONDS)
    try:
        if scope.above and _is_overlapped(scope):
            _end_later(scope, proceed, output, metadata, timestamp)
        elif stack_variable.get(None) is scope.stack or (here := scope_stacks.top()).home is not scope.home:
            proceed(handle, output=output, metadata=metadata, timestamp=timestamp)
            _note_pop(scope)
        else:
            with scope_stacks.on_stack_of(scope, here):
                proceed(handle, output=output, metadata=metadata, timestamp=timestamp)
                _note_pop(scope)
    finally:
        if is_locked:
            lock.release()
    _current_visit()


def _note_pop(scope: Scope, *, ends_those_below: bool = True) -> None:
    """Forgets a scope that Relay has ended."""
    scope.has_ended = True
    open_scopes.pop(scope.uuid, None)
    if scope.below:
        scope.below.above = None
    if _waiting and ends_those_below:
        _end_from(scope.below)


def _end_later(scope: Scope, pop: Function, output: Any, metadata: Any, timestamp: Any) -> None:
    output, metadata = copy.deepcopy((output, metadata))
    timestamp = timestamp or datetime.now(UTC)
    _waiting[scope] = partial(pop, scope.handle, output=output, metadata=metadata, timestamp=timestamp)
    scope.has_ended = True


def _end_from(top: Scope | None) -> None:
    """Ends the scopes that waited, from the top of the current stack down."""
    while top and (end := _waiting.pop(top, None)):
        try:
            end()
        except (TypeError, ValueError):  # whoever ends it now is not to blame
            logging.getLogger("relay_compat").warning("the output of a scope isn't JSON, and was left out")
            end(output=None, metadata=None)
        _note_pop(top, ends_those_below=False)
        top = top.below


def _get_handle(_proceed: Function) -> Any:
    if _generator_visits:
        _resume_generator()
    if top := _plain_top(_visit.get()):
        return top.handle
    visit = _current_visit()
    with locked(scope_stacks.top()):
        return _current(scope_stacks.top(), visit, None, is_push=False).original.handle


def _perform(operation: str, proceed: Function, *arguments: Any, **options: Any) -> Any:
    """Performs a mark or a call under the current scope. A managed call keeps the stack on which it began."""
    if _generator_visits:
        _resume_generator()
    top = None if options.get("handle") else _plain_top(_visit.get())
    if operation not in _WITH_PARENT:  # it may run the program's guardrails, which must hold up no other thread
        return proceed(*arguments, **options) if top else _perform_beside(operation, proceed, arguments, options)
    with locked(top or scope_stacks.top()):
        if top is None or top.above or top.has_ended:
            return _perform_beside(operation, proceed, arguments, options)
        return proceed(*arguments, **options)


def _perform_beside(operation: str, proceed: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Performs an operation where another task's scope may be on top."""
    visit, top, named = _current_visit(), scope_stacks.top(), options.get("handle")
    current = _current(top, visit, named, is_push=False)
    parent = current.original
    entered = None if current is top else scope_stacks.enter_fork(parent, top)
    here, way_back = entered or (top, None)
    try:
        if operation in _WITH_PARENT:
            options["handle"] = _parent_handle(named, parent, here)
        if operation in _SENDING_REQUESTS and here.is_on_fork:
            name, request, *rest = arguments
            arguments = (name, _with_session_headers(request, parent), *rest)
        return proceed(*arguments, **options)
    finally:
        if way_back:
            scope_stacks.restore(way_back)


def _create_stack(proceed: Function, context: Any = None) -> Any:
    stack = proceed() if context is None else proceed(context)
    scope_stacks.note_new_stack(NewStack(stack, context, _runner()))
    return stack


def _running_generators() -> Iterator[FrameType]:
    """Yields the frames of those that the caller is in, innermost first. A context manager's is in no steps."""
    frame = sys._getframe(1)
    while caller := frame.f_back:
        if frame.f_code.co_flags & _GENERATOR_FLAGS and caller.f_globals.get("__name__") != "contextlib":
            yield frame
        frame = caller


def _resume_generator() -> None:
    """Puts this context back inside the scope that the running generator has opened in another."""
    for generator in _running_generators():
        if visits := _generator_visits.get(generator):
            (visit, binding), own = visits[-1], _current_visit()
            if own is not visit and (own is None or own in _outward(visit)):
                scope_stacks.restore(binding)
                visit.runner = _runner()
                _visit.set(visit)
            return


def _forget_generator(scope: Scope) -> None:
    if generator := _generator_of.pop(scope, None):
        others = [each for each in _generator_visits.pop(generator, ()) if each[0].scope is not scope]
        if others:
            _generator_visits[generator] = others


def _current_visit() -> _Visit | None:
    """The innermost open scope of this context. It first leaves those that have ended, here or in another context."""
    visit = _visit.get()
    while visit and visit.scope.has_ended:
        if visit.way_back:
            fork, binding = visit.way_back
            if stack_variable.get(None) is fork.stack:
                scope_stacks.restore(binding)
        visit = visit.outer
        _visit.set(visit)
    return visit


def _plain_top(visit: _Visit | None) -> Scope | None:
    """The top of the stack in the usual case, in which it is this context's own scope or floor. Relay is right then."""
    own = visit.scope if visit else scope_stacks.floor_variable.get()
    if own is None or own.above or own.has_ended or own.is_on_fork:
        return None
    return own if own.stack is stack_variable.get(None) is not None else None


def _current(top: Scope, visit: _Visit | None, handle: Any, *, is_push: bool) -> Scope:
    """The entry that an operation belongs under: the topmost one that no other task is inside."""
    named = open_scopes.get(getattr(handle, "uuid", ""))
    if named and named.home is not top.home:
        named = None
    visits = [*_outward(visit)]
    own = {each.scope for each in visits} | {*(named.lineage() if named else ())}
    related = {_runner()}
    if not is_push:  # a worker's calls stay under the scope that the task which started it has opened since
        related |= {each.runner for each in visits} | ({made.maker} if (made := scope_stacks.own_stack()) else set())
    is_inside = any(each.scope.home is top.home for each in visits)
    tie = _Tie.MADE if is_inside else _tie(top, None)

    def is_passed_over(scope: _Turn) -> bool:
        inside = _who_is_inside(scope)
        if scope.has_ended or inside is None or scope in own or inside.runner in related or _is_handed_on(scope):
            return scope.has_ended
        return inside.tie >= tie

    current = top
    while isinstance(current, _Turn) and current.below and is_passed_over(current):
        current = current.below
    return named if named and named not in current.lineage() else current


def _is_handed_on(scope: _Turn) -> bool:
    """Whether Relay has copied it from one callback's stack to this one's, as an intercept's `next` does from 0.7."""
    here = stack_variable.get(None)
    return here is not None and scope.stack is not here and scope.stack is not scope.home.stack


def _tie(top: Scope, visit: _Visit | None) -> _Tie:
    while visit:
        if visit.scope.home is top.home:
            return visit.tie
        visit = visit.outer
    if scope_stacks.own_stack():
        return _Tie.MADE
    return _Tie.HANDED_TO_THREAD if stack_variable.get(None) is None else _Tie.HANDED_TO_CONTEXT


def _is_overlapped(scope: Scope) -> bool:
    """Whether what is above a scope is another turn, and not a scope of its own that the program has failed to pop."""
    own_visit = scope.visit() if isinstance(scope, _Turn) else None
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
    if loop := asyncio._get_running_loop():
        return asyncio.current_task(loop) or threading.get_ident()
    if "trio" in sys.modules:
        with suppress(RuntimeError, AttributeError):  # it isn't running, or is still being imported
            return sys.modules["trio"].lowlevel.current_task()
    return threading.get_ident()


def _parent_handle(named: Any, parent: Scope, top: Scope) -> Any:
    """What to pass as `handle`, given the one that the program named. The fork of a floor is a floor itself."""
    if top.is_on_fork and getattr(named or parent.handle, "uuid", None) == parent.home.uuid:
        return None
    return named if named is not None or parent is top else parent.handle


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
