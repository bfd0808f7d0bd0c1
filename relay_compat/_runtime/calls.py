"""How the installed line takes calls. Each adapter's `calls` module declares its own."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from relay_compat._errors import DetectionError
from relay_compat._registry import bound
from relay_compat._runtime import exits, forks

Callback = Callable[..., Any]


class Calls(NamedTuple):
    relay: Any
    wraps_tool_results: bool  # in ToolExecutionResult
    takes_tool_call_id: bool  # in `tools.execute`
    uses_callers_loop: bool  # for guardrails, which may then be async
    # Given the kind, makes a sanitizer that raises to omit its payload into one that the line can register.
    fit_sanitizer: Callable[[str, Callback], Callback] = lambda _kind, sanitizer: sanitizer
    # Keeps credential headers out of events, on a line that doesn't itself, and gives the undoing.
    strip_credentials: Callable[[], Callable[[], None]] = lambda: lambda: None
    # In place of `_manual.native.SpanSession`.
    span_session: Callback | None = None


def calls() -> Calls:
    """The way to Relay for every call of ours: it refuses in a forked child, and makes exit safe."""
    forks.refuse_in_child()
    exits.guard()
    found: Calls = bound("calls").CALLS
    return found


def other_names(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a module of ours, which add the rest of Relay's module of the same name."""
    module = namespace["__name__"].rpartition(".")[2]

    def theirs() -> Any:
        return getattr(bound("calls").CALLS.relay, module)

    def names() -> list[str]:
        found = {name for name, value in namespace.items() if getattr(value, "__module__", "") == namespace["__name__"]}
        with suppress(DetectionError):  # `help` works without Relay
            found.update(theirs().__all__)
        return sorted(name for name in found if not name.startswith("_"))

    def lookup(name: str) -> Any:
        if name == "__all__":
            return names()
        if name.startswith("_"):
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        found = getattr(theirs(), name)
        return namespace.setdefault(name, _passed_on(found) if inspect.isfunction(found) else found)

    return lookup, names


def _passed_on(function: Callback) -> Callback:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        calls()
        return function(*arguments, **keywords)

    return call
