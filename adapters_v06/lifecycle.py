"""Starts and stops 0.6, and builds the manual subscribers that feed the sender.

Built on a Python thread, such a subscriber would post each span by itself and hold up every other output until it had
an answer. Relay gives it a queue and a thread only if it is built on a thread of Relay's async runtime.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from adapters_v06 import calls
from relay_compat._registry import bind
from relay_compat._runtime import exits, forks
from relay_compat._runtime.manual_exporters import Manual, Settings, configured
from relay_compat._runtime.session import GlobalSession


class Session(GlobalSession):
    relay = bind(__package__)

    def start(self) -> None:
        with ExitStack() as undo:
            if self.strip_credentials:
                undo.callback(calls.strip_credentials())
            super().start()
            self._undo = undo.pop_all()

    def stop(self, timeout: float) -> None:
        with self._undo:
            super().stop(timeout)

    def calls_left_behind(self, loop: asyncio.AbstractEventLoop) -> int:
        """A managed call's coroutine runs as a task, which tells Relay of its end by a callback of this class."""
        return sum("builtins.PyTaskCompleter" in repr(task) for task in asyncio.all_tasks(loop))


_CLASSES = {"full": "OpenTelemetry", "openinference": "OpenInference"}


def _spans(relay: Any, settings: Settings) -> Any:
    name = _CLASSES[settings.pop("type")]
    known = {key: value for key, value in settings.items() if not key.startswith("mark_")}
    config = configured(getattr(relay, f"{name}Config")(), known)
    return _on_runtime_thread(relay, lambda: getattr(relay, f"{name}Subscriber")(config))


def _on_runtime_thread(relay: Any, job: Callable[[], Any]) -> Any:
    """Any awaitable of Relay's wakes its loop from such a thread, and this one does nothing else."""
    if forks.in_child():  # it has no such thread, but only the sender's receiver has to answer
        return job()
    outcome: Future[Any] = Future()

    class Loop(asyncio.SelectorEventLoop):
        def call_soon_threadsafe(self, *call: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
            try:
                outcome.set_result(job())
            except BaseException as problem:  # the loop must be woken all the same
                outcome.set_exception(problem)
            return super().call_soon_threadsafe(*call, **options)

    async def await_relay() -> None:
        await relay.adaptive.AdaptiveRuntime({}).shutdown()

    forks.note_started()
    exits.guard()
    with asyncio.Runner(loop_factory=Loop) as runner:
        runner.run(await_relay())
    return outcome.result()


MANUAL = Manual({"traces": _spans}, sends_spans=False)
