"""What a forked child may still do with Relay, whose native threads don't survive a fork.

    the async runtime   starts with the plugin or the first managed call. Whatever needs it would hang, and so raises.
    the dispatcher      starts with the first event, and calls the subscribers. From 0.7 Relay restarts it in a child,
                        where scopes and manual calls can then still be exported.

`import relay_compat` runs this module, which therefore imports next to nothing.
"""

import os
import sys
from _thread import RLock, get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CAUSE = "this process was forked from one that had started Relay, whose threads don't survive a fork"
HINT = "use Relay only after forking (in gunicorn, from post_fork on), or use multiprocessing's spawn method"
REMEDY = f"{CAUSE}; {HINT}"
_PROBE_SECONDS = 2.0
_SETTLE_SECONDS = 0.25
_BACKLOG_SECONDS = 5
_STARTS = ("initialize", "initialize_plugins", "initialize_with_dynamic_plugins", "clear_plugin_configuration_async")

# For each kind of thread: whether the parent had it, or None where only asking Relay can tell.
_lost_runtime: bool | None = False
_lost_dispatcher: bool | None = False
_at_fork: tuple[bool | None, bool | None] = (False, False)  # the same for the child that is about to be made
_has_started = False

_lock = RLock()
_resumes: "list[Callable[[], None]]" = []  # of what this process has open
_inherited: "list[Callable[[], None]]" = []  # of what its parent had open, until the first event
_pauses: "dict[int, list[Callable[[], None]]]" = {}  # how to end each one, by the thread that is forking
_is_guarded = _exports_on = False


def note_started() -> None:
    """Records that Relay's runtime is about to start, or raises if it can't."""
    global _has_started
    if _has_lost_runtime():
        _refuse()
    _has_started = True


def refuse_in_child() -> None:
    """Raises if Relay can't be started in this process."""
    if _has_lost_runtime() or has_lost_dispatcher():
        _refuse()


def refuse_unless_exporting() -> None:
    """Raises in a child whose events would go nowhere, with no activation to say so."""
    if not _exports_on:
        refuse_in_child()


def in_child() -> bool:
    """Whether this process is known to have lost Relay's runtime."""
    return bool(_lost_runtime)


def has_lost_dispatcher() -> bool:
    global _lost_dispatcher
    if _lost_dispatcher is None:
        from relay_compat._runtime import hooks

        _lost_dispatcher = not _returns(hooks.unhooked("flush_subscribers"))
    return _lost_dispatcher


def resume_in_children(resume: "Callable[[], None]") -> None:
    """Has `resume` called before the first event of each child that is forked from now on."""
    _resumes.append(resume)


def cancel(resume: "Callable[[], None]") -> None:
    if resume in _resumes:
        _resumes.remove(resume)


def _refuse() -> None:
    from relay_compat._errors import RelayCompatError

    raise RelayCompatError(REMEDY)


def _has_lost_runtime() -> bool:
    global _lost_runtime, _has_started
    if _lost_runtime is None:
        import asyncio

        from relay_compat._registry import installed_relay

        async def await_relay() -> None:  # to no effect
            await installed_relay().adaptive.AdaptiveRuntime({}).shutdown()

        _lost_runtime, _has_started = not _returns(lambda: asyncio.run(await_relay())), True
    return _lost_runtime


def _returns(call: "Callable[[], object]") -> bool:
    """Makes a call that would wait for ever for a thread of the parent's."""
    from relay_compat._runtime.threads import Worker, block_for

    worker = Worker("relay-compat-probe")
    answer = worker.submit(call)
    worker.retire()
    return block_for(answer, _PROBE_SECONDS)


def _restarts_dispatcher() -> bool:
    return hasattr(sys.modules.get("nemo_relay._native"), "subscriber_dispatcher_after_fork_child")


def _before_fork() -> None:
    """Notes which of Relay's threads the child will lack. The program may have started them without us."""
    global _at_fork
    if "nemo_relay" not in sys.modules:
        return
    from relay_compat._runtime import relay_threads

    may_be_locked = bool(_resumes) and not _let_exporters_finish()
    runtime, dispatcher = _has_started or _lost_runtime, may_be_locked or _lost_dispatcher
    if runtime is False and relay_threads.exist(relay_threads.RUNTIME):
        runtime = None
    if not (dispatcher or _restarts_dispatcher()):
        # A thread that has only just started has no name yet.
        dispatcher = relay_threads.exist(relay_threads.DISPATCHER) or (None if _has_started else dispatcher)
    _at_fork = runtime, dispatcher


def _let_exporters_finish() -> bool:
    """Holds up new events, and says whether Relay's backlog was dealt with in time.

    An exporter that is at work would stay locked in the child, whose dispatcher would then be as good as lost.
    """
    from relay_compat._deadline import Deadline
    from relay_compat._runtime import hooks, relay_threads

    deadline = Deadline(_BACKLOG_SECONDS)

    def wait(operation: str) -> None:
        if forking.acquire(timeout=deadline.left() + _SETTLE_SECONDS):
            forking.release()

    forking = RLock()
    forking.acquire()
    _pauses[get_ident()] = [hooks.before(wait), forking.release]
    while not relay_threads.go_idle(_SETTLE_SECONDS) and relay_threads.is_dispatching():
        if deadline.has_passed():
            return False
    return True


def _end_pause() -> None:
    for undo in _pauses.pop(get_ident(), ()):
        undo()


def _after_fork_in_child() -> None:
    global _lost_runtime, _lost_dispatcher, _lock, _exports_on
    _end_pause()
    (_lost_runtime, _lost_dispatcher), _lock = _at_fork, RLock()
    if _at_fork == (False, False):
        return
    from relay_compat._errors import RelayCompatError

    try:
        _guard()
    except RelayCompatError:  # a release that we don't support is left as it is
        return
    if _resumes:
        _inherited.extend(_resumes)
        _resumes.clear()
        _exports_on = True
        _await_event()


def _guard() -> None:
    """Turns each wait for a lost thread into an error, in the program's own calls of Relay too."""
    global _is_guarded
    from relay_compat._runtime import hooks
    from relay_compat._runtime.threads import is_on_a_loop

    def needs_runtime(operation: str) -> None:
        if operation not in hooks.MIDDLEWARE_RUNS or (_restarts_dispatcher() and is_on_a_loop()):
            note_started()

    def needs_dispatcher(operation: str) -> None:
        if has_lost_dispatcher():
            _refuse()

    def flush(proceed: "Callable[[], None]") -> None:
        if not has_lost_dispatcher():
            proceed()

    if not _is_guarded:
        hooks.before(needs_runtime, (*hooks.MANAGED_CALLS, *hooks.MIDDLEWARE_RUNS, *_STARTS))
        hooks.before(needs_dispatcher, ["clear_plugin_configuration"])
        hooks.wrap(hooks.Layer.ADAPTER, {"flush_subscribers": flush})
        _is_guarded = True


def _await_event() -> None:
    from relay_compat._runtime import hooks, threads

    def resume_all(operation: str) -> None:
        if not threads.is_on_a_worker():
            with _lock:
                while _inherited:
                    _inherited.pop(0)()
                stop_awaiting()

    stop_awaiting = hooks.before(resume_all)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_end_pause, after_in_child=_after_fork_in_child)
