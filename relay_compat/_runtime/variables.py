"""Changes the environment that native code sees. `os.environ`, and so all Python code, sees no change."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping

# An activation and any number of exporters may each hold a variable; the latest one's value counts.
_held: defaultdict[str, list[str | None]] = defaultdict(list)
_lock = threading.Lock()


def apply(variables: Mapping[str, str | None]) -> None:
    with _lock:
        for name, value in variables.items():
            _held[name].append(value)
            _set(name, value)


def restore(names: Iterable[str]) -> None:
    with _lock:
        for name in names:
            _held[name].pop()
            _set(name, _held[name][-1] if _held[name] else os.environ.get(name))


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.unsetenv(name)
    else:
        os.putenv(name, value)
