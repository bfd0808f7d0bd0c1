"""One profile applied to JSON: its action, at its paths."""

from collections.abc import Callable, Iterator
from typing import Any

from relay_compat._components.actions import action_of
from relay_compat._components.policy import Profile

Path = tuple[str, ...]
Selector = tuple[str | None, ...]  # None is any one key or index
GONE: Any = object()


class Rule:
    def __init__(self, profile: Profile) -> None:
        builtin = profile.builtin
        self.action = action_of(profile)
        globs = (tuple(None if step == "*" else step for step in _steps(each)) for each in builtin.target_path_globs)
        self.selectors: list[Selector] = [*map(_steps, builtin.target_paths), *globs]

    def apply(self, value: Any, at: Path = ()) -> Any:
        """`at` is where `value` lies in its payload. With no paths, the action is for every string."""
        if self.selectors:
            selectors = self.selectors
            for key in at:
                selectors = _below(selectors, key)
            result = self._at(selectors, value)
        else:
            result = self._everywhere(value)
        return None if result is GONE else result

    def selected(self, value: Any) -> dict[Path, Any]:
        return dict(_selected(self.selectors, value, ()))

    def _at(self, selectors: list[Selector], value: Any) -> Any:
        if () in selectors:
            if self.action is None:
                return GONE
            if isinstance(value, str):
                return self.action(value)
        if not selectors:
            return value
        return rebuilt(value, lambda key, item: self._at(_below(selectors, key), item))

    def _everywhere(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.action(value) if self.action else GONE
        return rebuilt(value, lambda _, item: self._everywhere(item))


def rebuilt(value: Any, change: Callable[[str, Any], Any]) -> Any:
    """`value` with each child changed. One that is `GONE` loses its key, or leaves a null in its list."""
    if isinstance(value, dict):
        return {key: new for key, item in value.items() if (new := change(key, item)) is not GONE}
    if isinstance(value, list):
        changed = (change(str(index), item) for index, item in enumerate(value))
        return [None if new is GONE else new for new in changed]
    return value


def _steps(pointer: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def _below(selectors: list[Selector], key: str) -> list[Selector]:
    return [each[1:] for each in selectors if each and each[0] in (key, None)]


def _selected(selectors: list[Selector], value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if () in selectors:
        yield path, value
    if selectors and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _selected(_below(selectors, str(key)), item, (*path, str(key)))
