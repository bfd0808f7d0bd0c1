"""What `atexit` is to a normal exit, for the calls by which a program ends its process at once."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from types import ModuleType
from typing import Any


def _is_fatal(number: int) -> bool:
    return number == signal.SIGTERM and signal.getsignal(number) is signal.SIG_DFL


# Each call, and whether it ends this process, given its arguments.
_ENDS: tuple[tuple[ModuleType, str, Callable[..., bool]], ...] = (
    (os, "_exit", lambda status: True),
    (os, "abort", lambda: True),
    (os, "kill", lambda process, number: process == os.getpid() and _is_fatal(number)),
    (signal, "raise_signal", _is_fatal),
)


def precede(close: Callable[[], object]) -> ExitStack:
    """Has `close` called before any of them, until the result is closed."""
    undo = ExitStack()
    for module, name, ends_process in _ENDS:
        _wrap(module, name, ends_process, close, undo)
    return undo


def _wrap(
    module: ModuleType, name: str, ends_process: Callable[..., bool], close: Callable[[], object], undo: ExitStack
) -> None:
    original = getattr(module, name)

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if ends_process(*arguments, **keywords):
            close()
        return original(*arguments, **keywords)

    @undo.callback
    def unwrap() -> None:
        if getattr(module, name) is wrapper:  # else another library has wrapped ours since
            setattr(module, name, original)

    setattr(module, name, wrapper)
