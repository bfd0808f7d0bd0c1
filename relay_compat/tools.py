"""`nemo_relay.tools`, with plain results on every release."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from relay_compat._registry import installed
from relay_compat._runtime import forks
from relay_compat._runtime.calls import calls, other_names

__getattr__, __dir__ = other_names(globals())


def execute(
    name: str, args: Any, func: Callable[[Any], Any], *, tool_call_id: str | None = None, **options: Any
) -> Awaitable[Any]:
    """Runs `func(args)`, sync or async, as a managed tool call, and gives what it returned. Options are Relay's."""
    line = calls()
    forks.note_started()
    if line.takes_tool_call_id:
        options["tool_call_id"] = tool_call_id
    elif tool_call_id is not None:
        _warn_of_lost_id()
    tool = partial(_run, line.relay, func) if line.wraps_tool_results else func
    running: asyncio.Future[Any] = line.relay.tools.execute(name, args, tool, **options)
    if not line.wraps_tool_results:
        return running
    # A future, as Relay gives: the call has begun, and cancelling reaches it even before the task's first step.
    plain = asyncio.ensure_future(_unwrapped(running))
    plain.add_done_callback(lambda _: running.cancel())
    return plain


def call_end(handle: Any, result: Any, **options: Any) -> None:
    """Ends the span that `call` began, with the tool's plain result. Options are Relay's."""
    line = calls()
    line.relay.tools.call_end(handle, _wrapped(line.relay, result) if line.wraps_tool_results else result, **options)


def _run(relay: Any, func: Callable[[Any], Any], args: Any) -> Any:
    result = func(args)
    return _wrapped_later(relay, result) if inspect.isawaitable(result) else _wrapped(relay, result)


def _wrapped(relay: Any, result: Any) -> Any:
    return result if isinstance(result, relay.ToolExecutionResult) else relay.ToolExecutionResult(result)


async def _wrapped_later(relay: Any, pending: Awaitable[Any]) -> Any:
    return _wrapped(relay, await pending)


async def _unwrapped(running: Awaitable[Any]) -> Any:
    return (await running).result


@cache
def _warn_of_lost_id() -> None:
    message = "Relay %s can't record the tool_call_id of tools.execute; tools.call can"
    logging.getLogger("relay_compat").warning(message, installed())
