"""Lets `import nemo_relay.x` agree with `nemo_relay.x`, for the submodules that only some lines have."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from relay_compat._changes import changes
from relay_compat._releases import LINES, Line
from relay_compat._surface.api import INSTALLED, MISSING
from relay_compat._surface.lines import seen_by
from relay_compat._surface.readers import line_of_reader

_NAMES = {
    f"nemo_relay.{name}": name
    for line in LINES.values()
    for change in changes(line)
    for name in change.names
    if change.are_modules
}


class _Finder(MetaPathFinder, Loader):
    """Python asks no finder for what `sys.modules` holds. So once any code has imported one of them, all code can."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (name := _NAMES.get(fullname)) is None:
            return None
        line = line_of_reader()
        if line and name in seen_by(line).adapted:
            return ModuleSpec(fullname, self, loader_state=seen_by(line)[name])
        loaded = INSTALLED[name]
        return None if loaded is MISSING else ModuleSpec(fullname, self, loader_state=loaded)

    def exec_module(self, module: ModuleType) -> None:
        wanted = module.__spec__ and module.__spec__.loader_state
        if wanted is MISSING:
            raise ModuleNotFoundError(f"No module named {module.__name__!r}", name=module.__name__)
        sys.modules[module.__name__] = wanted  # type: ignore[assignment]


_FINDER = _Finder()


def hide_from(line: Line) -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    for fullname, name in _NAMES.items():
        if name in seen_by(line).adapted:
            sys.modules.pop(fullname, None)
