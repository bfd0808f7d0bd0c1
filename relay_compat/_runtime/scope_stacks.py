"""A mirror of Relay's scope stacks, and forks of them that keep what Relay's own forks forget.

Relay can neither list a stack nor copy one. So each scope and each scope-local registration is noted as it is made. A
fork is a new stack on which the registrations of the enclosing scopes are made again.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from uuid import UUID
from weakref import WeakSet, WeakValueDictionary

from relay_compat._registry import installed_relay
from relay_compat._runtime import hooks
from relay_compat._runtime.hooks import Function
from relay_compat._threads import RLock

_STAND_INS = ("propagated-root", "propagated-parent")  # Relay's names for the entries of a propagation context
LOCK_SECONDS = 1  # Relay 0.6 runs the program's sanitizers under a stack's lock, and they may wait for anything
_MOST_NEW_STACKS = 8  # of one context, besides its first and its current one


class Scope:
    """An entry of one of Relay's stacks."""

    # Every scope pays for these, and the time that it may cost is a few microseconds.
    __slots__ = (
        *("__weakref__", "above", "below", "enclosing", "forks", "handle"),
        *("has_ended", "home", "is_on_fork", "registrations", "stack", "uuid"),
    )

    def __init__(self, handle: Any, stack: Any, home: "Floor", is_on_fork: bool) -> None:
        """`stack` is Relay's, or None if only a thread is bound to it."""
        self.handle, self.uuid, self.stack = handle, handle.uuid, stack
        self.home, self.is_on_fork = home, is_on_fork
        self.has_ended = False  # for the program; Relay may not know yet
        self.below: Scope | None = None  # on the same stack
        self.above: Scope | None = None
        self.enclosing: Scope | None = None  # the next one whose registrations apply, which may be on another stack
        self.registrations: dict[tuple[str, str], tuple[Any, ...]] | None = None  # arguments, by operation and name
        self.forks: WeakSet[Fork] | None = None  # those that repeat its registrations

    @property
    def original(self) -> "Scope":
        """The scope that the program knows it as."""
        return self

    def lineage(self) -> Iterator["Scope"]:
        """Itself and the scopes that enclose it, innermost first, down to the floor."""
        scope: Scope | None = self.original
        while scope:
            yield scope
            scope = scope.enclosing


class Floor(Scope):
    """The lowest known entry of a stack that the program made: its root, or a scope from before the hooks."""

    def __init__(self, handle: Any, stack: Any, context: Any) -> None:
        """`context` is the propagation context that the stack was made from, if it was."""
        super().__init__(handle, stack, self, is_on_fork=False)
        self.context = context
        self.lock = RLock()  # makes looking at the stack or its forks, and changing it, one step

    @property
    def can_fork(self) -> bool:
        """False if what is below is unknown or older than the hooks, since a fork might then skip its guardrails."""
        if self.context is not None:
            return True
        is_root = self.handle.name == "root" and self.handle.parent_uuid is None
        return is_root and int.from_bytes(UUID(self.uuid).bytes[:6]) >= _loaded_at  # a version 7 UUID has its time


class Fork(Scope):
    """The lowest entry of a stack of ours, which stands in for a scope on another stack."""

    def __init__(self, handle: Any, stack: Any, original: Scope) -> None:
        super().__init__(handle, stack, original.home, is_on_fork=True)
        self._original = original
        self._names: dict[tuple[Scope, str, str], str] = {}

    @property
    def original(self) -> Scope:
        return self._original

    def register(self, scope: Scope, operation: str, name: str, arguments: tuple[Any, ...]) -> None:
        """Repeats a scope's registration on this stack, which must be the current one."""
        taken = {own_name for (_, kind, _), own_name in self._names.items() if kind == operation}
        own_name = f"{name}.{scope.uuid}" if name in taken else name  # two scopes may use the same name
        hooks.unhooked(operation)(self.uuid, own_name, *arguments)
        self._names[scope, operation, name] = own_name

    def deregister(self, scope: Scope, operation: str, name: str) -> None:
        """Undoes `register`."""
        if (own_name := self._names.pop((scope, operation, name), None)) is not None:
            hooks.unhooked(_deregistration(operation))(self.uuid, own_name)


class Binding(NamedTuple):
    """What ties the running code to a stack."""

    context_stack: Any
    thread_stack: Any
    floor: Scope | None


class NewStack(NamedTuple):
    """A stack that the program has made, and the task or thread that did."""

    stack: Any
    context: Any
    maker: object


stack_variable: ContextVar[Any] = installed_relay()._scope_stack_var
# Keeps a floor alive while a context uses it.
floor_variable: ContextVar[Scope | None] = ContextVar("relay_compat.floor", default=None)
open_scopes: dict[str, Scope] = {}  # by uuid, of all threads and tasks

_new_stacks: ContextVar[tuple[NewStack, ...]] = ContextVar("relay_compat.new_stacks", default=())
_loaded_at = time.time_ns() // 1_000_000
_native_top = hooks.unhooked("get_handle")
_bind_thread = hooks.unhooked("sync_thread_scope_stack")
_floors: WeakValueDictionary[object, Scope] = WeakValueDictionary()
_floors_with_registrations: set[Scope] = set()  # kept for good, since the end of a stack can't be seen


def top() -> Scope:
    """The top entry of the current stack."""
    floor, stack = floor_variable.get(), stack_variable.get(None)
    awaited = None
    while True:
        handle = _native_top()
        uuid = handle.uuid
        if (scope := open_scopes.get(uuid)) and handle.name not in _STAND_INS:
            return scope
        if floor and floor.uuid == uuid and (floor.is_on_fork or floor.stack is stack):
            return floor
        if known := _floors.get(_key(handle, stack)):
            return _keep(known)
        if uuid == awaited or handle.parent_uuid is None or handle.name in _STAND_INS:
            made = own_stack()
            return _keep(Floor(handle, stack, made and made.context))
        awaited = uuid  # either it is older than the hooks, or another thread is just pushing or popping it
        for each in _all_floors():
            with locked(each):
                pass


@contextmanager
def locked(scope: Scope) -> Iterator[None]:
    """Keeps other threads from changing a scope's stack and its forks, unless one of them takes too long."""
    lock = scope.home.lock
    is_locked = lock.acquire(True, LOCK_SECONDS)
    try:
        yield
    finally:
        if is_locked:
            lock.release()


def note_new_stack(made: NewStack) -> None:
    """Records a stack for this context, and for those that will be copied from it."""
    earlier, current = _new_stacks.get(), stack_variable.get(None)
    older, latest = earlier[:-_MOST_NEW_STACKS], earlier[-_MOST_NEW_STACKS:]
    _new_stacks.set((*(each for each in older if each is older[0] or each.stack is current), *latest, made))


def own_stack() -> NewStack | None:
    """Returns how the current stack was made, if that was in this context or in one that it was copied from."""
    current = stack_variable.get(None)
    for made in _new_stacks.get():
        if made.stack is current:
            return made
    return None


def note_unknown_pop(uuid: str) -> None:
    """Records the end of a scope from before the hooks, which may have served as a floor."""
    if floor := _floors.get(uuid):
        floor.has_ended = True
        _floors_with_registrations.discard(floor)


def bind(stack: Any, floor: Scope | None, leaving: Scope) -> Binding:
    """Makes a stack the current one, in place of that of `leaving`, and returns what `restore` needs."""
    previous = stack_variable.get(None)
    binding = Binding(previous, previous or leaving.stack, floor_variable.get())
    restore(Binding(stack, stack, floor))
    return binding


def current_binding() -> Binding:
    """Returns what `restore` needs to put another context on this one's stack."""
    return Binding(stack := stack_variable.get(None), stack, floor_variable.get())


def restore(binding: Binding) -> None:
    """Goes back to the stack that was current before `bind`."""
    stack_variable.set(binding.context_stack)
    floor_variable.set(binding.floor)
    if binding.thread_stack is not None:
        _bind_thread(binding.thread_stack)


@contextmanager
def on_stack_of(scope: Scope, leaving: Scope) -> Iterator[None]:
    """Makes a scope's stack the current one for a block."""
    if scope.stack is None:
        yield
        return
    binding = bind(scope.stack, floor_variable.get(), leaving)
    try:
        yield
    finally:
        restore(binding)


def enter_fork(parent: Scope, leaving: Scope, *, names_trace: bool = True) -> tuple[Fork, Binding] | None:
    """Makes a fork below `parent` the current stack, or returns None if that can't be done safely.

    With `names_trace`, Relay's `traceparent` and propagation contexts on the fork name the parent's trace.
    """
    if leaving.stack is None or not parent.home.can_fork:
        return None
    stack = _new_stack(parent, names_trace)
    before = _native_top()
    binding = bind(stack, None, leaving)
    handle = _native_top()
    if handle.uuid == before.uuid and handle.name not in _STAND_INS:
        restore(binding)  # Relay 0.6 runs a plain callback on its call's stack, whatever is bound
        return None
    fork = Fork(handle, stack, parent)
    _keep(fork)
    for scope in reversed([*parent.lineage()]):
        if scope.forks is None:
            scope.forks = WeakSet()
        scope.forks.add(fork)
        for (operation, name), arguments in [*(scope.registrations or {}).items()]:
            fork.register(scope, operation, name, arguments)
    return fork, binding


def register(operation: str, proceed: Function, uuid: str, name: str, *arguments: Any) -> Any:
    """Makes a scope-local registration on the scope's own stack, and on its forks."""
    here = top()
    if (scope := _find(uuid, here)) is None:
        return proceed(uuid, name, *arguments)
    with on_stack_of(scope if scope.forks or scope.is_on_fork else here, here):
        result = proceed(uuid, name, *arguments)
    if scope.registrations is None:
        scope.registrations = {}
    scope.registrations[operation, name] = arguments
    if scope is scope.home and uuid in _floors:
        _floors_with_registrations.add(scope)
    for fork in [*(scope.forks or ())]:
        with on_stack_of(fork, here):
            fork.register(scope, operation, name, arguments)
    return result


def deregister(operation: str, proceed: Function, uuid: str, name: str) -> Any:
    """Undoes what `register` did for that operation."""
    here = top()
    if (scope := _find(uuid, here)) is None:
        return proceed(uuid, name)
    with on_stack_of(scope if scope.forks or scope.is_on_fork else here, here):
        was_registered = proceed(uuid, name)
    if scope.registrations:
        scope.registrations.pop((operation, name), None)
    if not scope.registrations:
        _floors_with_registrations.discard(scope)
    for fork in [*(scope.forks or ())]:
        with on_stack_of(fork, here):
            fork.deregister(scope, operation, name)
    return was_registered


def registration_operations() -> dict[str, str]:
    """Each operation that makes a scope-local registration, and the one that undoes it."""
    return {name: _deregistration(name) for name in hooks.operations() if name.startswith("scope_register_")}


def _deregistration(operation: str) -> str:
    return operation.replace("_register_", "_deregister_")


def _find(uuid: str, here: Scope) -> Scope | None:
    """The scope with that uuid, if the program takes it to be on the current stack."""
    if uuid == here.home.uuid:
        return here.home
    scope = open_scopes.get(uuid)
    return scope if scope and scope.home is here.home else None


def _keep(floor: Scope) -> Scope:
    """Returns the one entry for that floor, which another thread may just have made."""
    floor = _floors.setdefault(_key(floor.handle, floor.stack), floor)
    floor_variable.set(floor)
    return floor


def _all_floors() -> set[Floor]:
    return {floor.home for reference in _floors.valuerefs() if (floor := reference())}  # safe beside other threads


def _key(floor: Any, stack: Any) -> object:
    """Stacks that are made from one propagation context have the same uuid at the bottom."""
    return (floor.uuid, id(stack)) if floor.name in _STAND_INS else floor.uuid


def _new_stack(parent: Scope, names_trace: bool) -> Any:
    context = parent.home.context
    if parent is not parent.home:
        context = _context_below(parent) if names_trace and "capture_traceparent" in hooks.operations() else None
    if context is None:
        return hooks.unhooked("create_scope_stack")()
    return hooks.unhooked("create_scope_stack_from_propagation")(context)


def _context_below(parent: Scope) -> Any:
    """The propagation context that Relay would capture if `parent` were on top."""
    *_, outermost, _floor = parent.lineage()
    remote, w3c = parent.home.context, {}
    if traceparent := getattr(remote, "traceparent", None):
        version, trace_id, _, flags = traceparent.split("-")[:4]
        span_id = parent.uuid.replace("-", "")[16:]
        w3c = {"traceparent": f"{version}-{trace_id}-{span_id}-{flags}", "tracestate": remote.tracestate}
    root = remote.root_uuid if remote and remote.root_uuid else outermost.uuid
    return installed_relay()._native.PropagationContext(parent.uuid, root, **w3c)


def _renew_locks() -> None:
    """A forked child has none of the threads that may have held one."""
    for floor in _all_floors():
        floor.lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
