"""Acts as soon as a module has been imported: Relay, or a library that tells its version."""

import os
import sys

TYPE_CHECKING = False  # `import relay_compat` runs this module, which therefore imports next to nothing
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PACKAGE = "relay_compat"
_is_for_verify = "RELAY_COMPAT_VERIFY" in os.environ  # whose hook imports the package before the program can
_is_watching = False


def watch() -> None:
    """Lets the installed release's adapter act once both Relay and relay-compat are imported, in either order.

    Programs register their sanitizers before they activate, and Relay has no way to list them afterwards.
    """
    global _is_watching
    if _is_for_verify:
        return
    _is_watching = True
    from relay_compat._runtime import forks  # noqa: F401 - it must be watching before the first fork

    after_import("nemo_relay", lambda _: _tell_adapter())


def for_verify(act: "Callable[[], Any]") -> "Any":
    """Runs verify's own code in a program, which is to meet Relay as it is until it imports the package itself."""
    global _is_for_verify
    _is_for_verify = True
    try:
        return act()
    finally:
        _is_for_verify = False
        if not _is_watching and (package := sys.modules.pop(_PACKAGE, None)):
            from importlib.machinery import PathFinder

            sys.meta_path.insert(sys.meta_path.index(PathFinder), _SameCopy(package.__spec__))


class _SameCopy:
    """Finds the package where its loaded modules are from, though the program may put another copy first."""

    def __init__(self, spec: "ModuleSpec | None") -> None:
        self._spec = spec

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        return self._spec if name == _PACKAGE else None


def after_import(name: str, act: "Callable[[ModuleType], None]") -> None:
    """Acts on a module now if it is there, and otherwise once it has been imported."""
    if module := sys.modules.get(name):
        act(module)
    else:
        sys.meta_path.insert(0, _Finder(name, act))


class _Finder:
    """Leaves the finding to the other finders."""

    def __init__(self, name: str, act: "Callable[[ModuleType], None]") -> None:
        self._name, self.act = name, act

    def find_spec(self, name: str, *place: "Any") -> "ModuleSpec | None":
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, *place) if hasattr(finder, "find_spec") else None
            if spec:
                spec.loader = spec.loader and _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Stands in for a module's loader until it loads, since a program may look it up without importing it."""

    def __init__(self, loader: "Any", finder: _Finder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        if self._finder in sys.meta_path:
            sys.meta_path.remove(self._finder)
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._finder.act(module)


def _tell_adapter() -> None:
    from contextlib import suppress

    from relay_compat._errors import RelayCompatError

    # An import must not fail over us: whatever needs the adapter raises the same error later.
    with suppress(RelayCompatError, ImportError):
        from relay_compat._registry import installed_adapter

        installed_adapter().relay_imported()
