"""Relay's native threads don't survive a fork, and a child that waits for them hangs. This turns that into an error."""

import os
import sys

REMEDY = (
    "this process was forked from one that had started Relay, whose threads don't survive a fork; "
    "activate only after forking (in gunicorn, in post_fork), or use multiprocessing's spawn method"
)
_started = False
_inherited = False
_had_native_threads = False  # at the last fork
_is_suspect = False  # the parent had threads that may have been Relay's
_PROBE_SECONDS = 2.0


def note_started() -> None:
    """Call this before anything that starts Relay's native threads."""
    global _started
    refuse_in_child()
    _started = True


def in_child() -> bool:
    return _inherited


def refuse_in_child() -> None:
    global _started, _inherited, _is_suspect
    if _is_suspect and not _inherited:
        _inherited = not _relay_answers()
        _started, _is_suspect = True, False
    if _inherited:
        from relay_compat._errors import RelayCompatError

        raise RelayCompatError(REMEDY)


def _relay_answers() -> bool:
    """Awaits something of Relay's that has no effect. With the parent's threads gone, it would never be done."""
    import asyncio

    from relay_compat import _registry
    from relay_compat._runtime.threads import Worker, block_for

    relay = _registry.installed_relay()

    async def ask() -> None:
        await asyncio.wait_for(relay.adaptive.AdaptiveRuntime({}).shutdown(), _PROBE_SECONDS)

    worker = Worker("relay-compat-probe")  # the caller may be on a loop already
    answer = worker.submit(lambda: asyncio.run(ask()))
    worker.retire()
    block_for(answer, 2 * _PROBE_SECONDS)
    return answer.done() and not isinstance(answer.exception(), TimeoutError)


def _notice_native_threads() -> None:
    """The application may have started Relay without us; on Linux its threads show."""
    global _had_native_threads
    if not _started and "nemo_relay" in sys.modules:
        from relay_compat._runtime import threads

        _had_native_threads = _is_suspect or threads.exist(threads.RUNTIME)


def _mark_child() -> None:
    global _inherited, _is_suspect
    _inherited, _is_suspect = _started, _had_native_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_notice_native_threads, after_in_child=_mark_child)
