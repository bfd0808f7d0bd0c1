"""Changes the environment that native code sees. `os.environ`, and so all Python code, sees no change."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Mapping

_holders: Counter[str] = Counter()  # an activation and any number of manual exporters may each hide a variable
_lock = threading.Lock()


def apply(variables: Mapping[str, str | None]) -> None:
    with _lock:
        for name, value in variables.items():
            _holders[name] += 1
            _set(name, value)


def restore(names: Iterable[str]) -> None:
    with _lock:
        for name in names:
            _holders[name] -= 1
            if not _holders[name]:
                _set(name, os.environ.get(name))


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.unsetenv(name)
    else:
        os.putenv(name, value)
