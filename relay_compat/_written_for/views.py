"""What the stand-in modules share. Each is a view of the installed API, in which some changes never show."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

from relay_compat._changes import find_change
from relay_compat._errors import DetectionError
from relay_compat._registry import installed, installed_adapter
from relay_compat._runtime.calls import Callback, calls
from relay_compat._written_for.api import INSTALLED, Api, across


class _Current(Api):
    """Looks a function up for each call, so that whoever wraps or mocks Relay's is heard."""

    def _build(self, name: str) -> Any:
        if "." not in name:  # a class
            return INSTALLED[name]
        current = attrgetter(name)
        return lambda *arguments, **keywords: current(INSTALLED[""])(*arguments, **keywords)


@functools.cache
def view(*, before: str, after: str) -> Api:
    """Gives the installed API as it was before one change, and as it is after another; both are named by their key."""
    api: Api = _Current()
    line, change = find_change(before)
    if installed().since(change.since):
        api = across(api, line, change, "up")
    line, change = find_change(after)
    if not installed().since(change.since):
        api = across(api, line, change, "down")
    return api


def other_names(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Makes `__getattr__` and `__dir__` for a module of ours, which add the rest of Relay's module of the same name."""
    module = namespace["__name__"].rpartition(".")[2]

    def theirs() -> Any:
        return getattr(installed_adapter().calls().relay, module)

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
