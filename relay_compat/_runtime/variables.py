"""Changes the environment that native code sees. `os.environ`, and so all Python code, sees no change."""

import os
from collections.abc import Iterable, Mapping


def apply(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.unsetenv(name)
        else:
            os.putenv(name, value)


def restore(names: Iterable[str]) -> None:
    apply({name: os.environ.get(name) for name in names})
