"""The variables and the working directory as Relay's native code sees them, changed for as long as it reads them."""

import ctypes
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from itertools import count, takewhile

_lock = threading.Lock()
_undo = ExitStack()
_holders = 0


def native_environ() -> dict[str, str]:
    """`os.environ` misses what `os.putenv` has changed, as `activate` does."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    pairs = (os.fsdecode(entry).partition("=") for entry in takewhile(bool, (entries[index] for index in count())))
    return {name: value for name, _, value in pairs}


@contextmanager
def changed(variables: Mapping[str, str | None], folder: str | None) -> Iterator[None]:
    """Where two overlap, the later one to end undoes both, so that neither meets the real settings."""
    global _holders
    with _lock:
        before = native_environ()
        for name, value in variables.items():
            _undo.callback(_set, name, before.get(name))
            _set(name, value)
        if folder:
            _undo.enter_context(chdir(folder))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _undo.close()


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.unsetenv(name)
    else:
        os.putenv(name, value)
