"""How the installed line takes calls. Each adapter declares its own."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from relay_compat._registry import installed_adapter
from relay_compat._runtime import exits, forks

Callback = Callable[..., Any]


class Calls(NamedTuple):
    relay: Any
    uses_callers_loop: bool  # for guardrails, which may then be async
    # Given the kind, makes a sanitizer that raises to omit its payload into one that the line can register.
    fit_sanitizer: Callable[[str, Callback], Callback] = lambda _kind, sanitizer: sanitizer
    # Keeps credential headers out of events, on a line that doesn't itself, and gives the undoing.
    strip_credentials: Callable[[], Callable[[], None]] = lambda: lambda: None
    # Given a managed call's options, which it may change, gives the function by which its callback learns its uuid.
    # None on a line that sets a context variable for that.
    identify_call: Callable[[dict[str, Any]], Callable[[], str | None]] | None = None


class SanitizerContext:
    """Stands in for a sanitizer's second argument, on a line that doesn't tell it the call's codec."""

    consulted = False

    @property
    def codec(self) -> SimpleNamespace:
        self.consulted = True
        return SimpleNamespace(kind="none", id=None)

    def resolve_codec(self) -> None:
        self.consulted = True


def calls() -> Calls:
    """The way to Relay for every call of ours: it may refuse in a forked child, and makes exit safe."""
    forks.refuse_unless_exporting()
    exits.guard()
    return _installed_calls()


@cache
def _installed_calls() -> Calls:
    return installed_adapter().calls()
