"""Makes Relay's own modules and classes give each caller its line's value, at the moment that a name is read.

The modules stay where they are, with their contents. So it doesn't matter how a program got hold of one, and Relay's
own code, which expects the installed API, goes on getting it.
"""

import sys
from functools import cache, partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from relay_compat._changes import CONTEXT, changes, is_member
from relay_compat._releases import LINES, Line
from relay_compat._written_for import lines
from relay_compat._written_for.api import INSTALLED, MISSING
from relay_compat._written_for.callers import line_of_caller
from relay_compat._written_for.lines import AS_INSTALLED, adaptable, seen_by, value_for

# Those that only some lines have.
_SUBMODULES = {
    f"nemo_relay.{name}": name
    for line in LINES.values()
    for change in changes(line)
    for name in change.names
    if change.are_modules
}
_MAY_DIFFER = {"__dict__", "__all__"}.union(*adaptable().values())


def adapt(relay: ModuleType) -> None:
    """Takes over Relay's modules. Code with no line goes on seeing them as they are."""
    sys.meta_path.insert(0, _Finder())
    _adapt_module(relay)


def _adapt_module(module: ModuleType) -> None:
    """Adapts a module and the submodules that it has now; those imported later are adapted as they arrive."""
    place = _place_of(module)
    for name in adaptable().get(place, ()):
        if not isinstance(vars(module).get(name), ModuleType):
            INSTALLED[_dotted(place, name)]  # the steps build on what is there now, not on a later mock
    module.__class__ = _Module
    for value in list(vars(module).values()):
        if _needs_adapting(value):
            _adapt_module(value)


class _Module(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if name not in _MAY_DIFFER:
            return ModuleType.__getattribute__(self, name)
        namespace = super().__getattribute__("__dict__")
        place = namespace["__name__"].partition(".")[2]
        if name in adaptable().get(place, ()):
            value = value_for(line_of_caller(), _dotted(place, name))
            if value is MISSING:
                raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
            if value is not AS_INSTALLED:
                return value
        # These two serve `vars`, `dir`, `mock.patch` and `import *`.
        elif name == "__dict__" and (differing := _differing(line_of_caller(), place)):
            return {each: value for each, value in (namespace | differing).items() if value is not MISSING}
        elif name == "__all__" and name in namespace:
            differing = _differing(line_of_caller(), place)
            return [
                each for each in dict.fromkeys([*namespace[name], *differing]) if differing.get(each) is not MISSING
            ]
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        lines.put(line_of_caller(), _dotted(_place_of(self), name), value, partial(super().__setattr__, name))
        if _needs_adapting(value):
            _adapt_module(value)

    def __delattr__(self, name: str) -> None:
        delete = super().__delattr__
        lines.put(line_of_caller(), _dotted(_place_of(self), name), MISSING, lambda _: delete(name))


def _differing(line: Line | None, place: str) -> dict[str, Any]:
    seen = {name: value_for(line, _dotted(place, name)) for name in sorted(adaptable().get(place, ()))}
    return {name: value for name, value in seen.items() if value is not AS_INSTALLED}


def _needs_adapting(value: object) -> bool:
    if type(value) is not ModuleType or not value.__name__.startswith("nemo_relay."):
        return False
    return _place_of(value) in adaptable()


def _place_of(module: ModuleType) -> str:
    return module.__name__.partition(".")[2]


def _dotted(place: str, name: str) -> str:
    return f"{place}.{name}" if place else name


@cache
def prepare_for(line: Line) -> None:
    """Adapts what can't wait until a name is read: the attributes of native classes, and submodules."""
    _adapt_classes_for(line)
    _hide_submodules_from(line)


def _adapt_classes_for(line: Line) -> None:
    for name in filter(is_member, seen_by(line).adapted):
        place, _, last = name.rpartition(".")
        owner = INSTALLED[place]
        if place != CONTEXT and owner is not MISSING and not isinstance(vars(owner).get(last), _Member):
            setattr(owner, last, _Member(name))


class _Member:
    """A descriptor that hands over to the caller's own."""

    def __init__(self, name: str) -> None:
        self._name, self._installed = name, INSTALLED[name]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._chosen(line_of_caller()).__get__(instance, owner)

    def __set__(self, instance: object, value: Any) -> None:
        self._chosen(line_of_caller()).__set__(instance, value)

    def _chosen(self, line: Line | None) -> Any:
        member = value_for(line, self._name)
        if member is AS_INSTALLED:
            member = self._installed
        if member is MISSING:
            owner, _, attribute = self._name.rpartition(".")
            raise AttributeError(f"{owner!r} object has no attribute {attribute!r}")
        return member


def _hide_submodules_from(line: Line) -> None:
    """Makes `import nemo_relay.x` agree with `nemo_relay.x`, where a line differs in having that submodule."""
    for fullname, name in _SUBMODULES.items():
        if name in seen_by(line).adapted:
            sys.modules.pop(fullname, None)


class _Finder(MetaPathFinder, Loader):
    """Finds the caller's own form of a submodule. Once any code has imported one, `sys.modules` gives it to all."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (name := _SUBMODULES.get(fullname)) is None:
            return None
        line = line_of_caller()
        if line and name in seen_by(line).adapted:
            return ModuleSpec(fullname, self, loader_state=seen_by(line)[name])
        loaded = INSTALLED[name]
        return None if loaded is MISSING else ModuleSpec(fullname, self, loader_state=loaded)

    def exec_module(self, module: ModuleType) -> None:
        wanted = module.__spec__ and module.__spec__.loader_state
        if wanted is MISSING:
            raise ModuleNotFoundError(f"No module named {module.__name__!r}", name=module.__name__)
        sys.modules[module.__name__] = wanted  # type: ignore[assignment]
