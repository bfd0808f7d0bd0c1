"""`nemo_relay.tools`, with plain results on every release."""

from collections.abc import Awaitable, Callable
from typing import Any

from relay_compat._runtime import forks
from relay_compat._runtime.calls import calls
from relay_compat._written_for.views import other_names, view

__getattr__, __dir__ = other_names(globals())


def execute(
    name: str, args: Any, func: Callable[[Any], Any], *, tool_call_id: str | None = None, **options: Any
) -> Awaitable[Any]:
    """Runs `func(args)`, sync or async, as a managed tool call, and gives what it returned. Options are Relay's."""
    plain_execute = _plain("tools.execute")
    forks.note_started()
    running: Awaitable[Any] = plain_execute(name, args, func, tool_call_id=tool_call_id, **options)
    return running


def call_end(handle: Any, result: Any, **options: Any) -> None:
    """Ends the span that `call` began, with the tool's plain result. Options are Relay's."""
    _plain("tools.call_end")(handle, result, **options)


def _plain(name: str) -> Any:
    calls()
    return view(before="tool_result", after="tool_call_id")[name]
