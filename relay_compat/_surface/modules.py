"""Makes Relay's own modules and classes give each reader its line's value, at the moment that a name is read.

The modules stay where they are, with their contents. So it doesn't matter how a program got hold of one, and Relay's
own code, which expects the installed API, goes on getting it.
"""

from types import ModuleType
from typing import Any

from relay_compat._changes import CONTEXT, is_member
from relay_compat._releases import Line
from relay_compat._surface.api import INSTALLED, MISSING
from relay_compat._surface.lines import adaptable, seen_by
from relay_compat._surface.readers import line_of_reader, lines_in_use

_AS_INSTALLED: Any = object()
# What programs have put in place of adapted names. It has their line's form, so no other line gets it.
_patches: dict[tuple[Line, str], Any] = {}


def adapt(module: ModuleType) -> None:
    """Also adapts the submodules that it has now; those imported later are adapted as they arrive."""
    place = _place_of(module)
    for name in adaptable().get(place, ()):
        if not isinstance(vars(module).get(name), ModuleType):
            INSTALLED[_dotted(place, name)]  # the steps build on what is there now, not on a later mock
    module.__class__ = _Module
    for value in list(vars(module).values()):
        if _needs_adapting(value):
            adapt(value)


def adapt_members(line: Line) -> None:
    for name in filter(is_member, seen_by(line).adapted):
        place, _, last = name.rpartition(".")
        owner = INSTALLED[place]
        if place != CONTEXT and owner is not MISSING and not isinstance(vars(owner).get(last), _Member):
            setattr(owner, last, _Member(name))


def _seen(line: Line | None, name: str) -> Any:
    if line is None or name not in (api := seen_by(line)).adapted:
        return _AS_INSTALLED
    return _patches.get((line, name), api[name])


class _Module(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        namespace = super().__getattribute__("__dict__")
        place = namespace["__name__"].partition(".")[2]
        if name in adaptable().get(place, ()):
            value = _seen(line_of_reader(), _dotted(place, name))
            if value is MISSING:
                raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
            if value is not _AS_INSTALLED:
                return value
        elif name in ("__dict__", "__all__") and (line := line_of_reader()):
            return _whole(line, place, namespace) if name == "__dict__" else _exports(line, place, super())
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        line, dotted = line_of_reader(), _dotted(_place_of(self), name)
        if _needs_adapting(value):
            super().__setattr__(name, value)
            adapt(value)
        # Known by its value, since pytest undoes a patch from other code than made it.
        elif undone := [each for each in lines_in_use() if _is_undoing(each, dotted, value)]:
            for each in undone:
                del _patches[each, dotted]
            if dotted not in seen_by(undone[0]).reshaped:
                super().__setattr__(name, INSTALLED[dotted])
        elif line and dotted in seen_by(line).adapted:
            _patches[line, dotted] = value
            if dotted not in seen_by(line).reshaped:  # Relay's own code can call it too, as it would at home
                super().__setattr__(name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        line, dotted = line_of_reader(), _dotted(_place_of(self), name)
        if line and dotted in seen_by(line).adapted:
            _patches[line, dotted] = MISSING
        else:
            super().__delattr__(name)


def _is_undoing(line: Line, name: str, value: Any) -> bool:
    return (line, name) in _patches and seen_by(line)[name] is value


def _whole(line: Line, place: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """For `vars`, `dir` and `mock.patch`."""
    seen = {name: _seen(line, _dotted(place, name)) for name in adaptable().get(place, ())}
    differing = {name: value for name, value in seen.items() if value is not _AS_INSTALLED}
    if not differing:
        return namespace
    return {name: value for name, value in (namespace | differing).items() if value is not MISSING}


def _exports(line: Line, place: str, real: Any) -> list[str]:
    """For `import *`."""
    exported = real.__getattribute__("__all__")
    seen = {name: _seen(line, _dotted(place, name)) for name in sorted(adaptable().get(place, ()))}
    supplied = [name for name, value in seen.items() if value is not _AS_INSTALLED and name not in exported]
    return [name for name in (*exported, *supplied) if seen.get(name) is not MISSING]


class _Member:
    """The same for an attribute of one of Relay's classes."""

    def __init__(self, name: str) -> None:
        self._name, self._installed = name, INSTALLED[name]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._chosen(line_of_reader()).__get__(instance, owner)

    def __set__(self, instance: object, value: Any) -> None:
        self._chosen(line_of_reader()).__set__(instance, value)

    def _chosen(self, line: Line | None) -> Any:
        member = _seen(line, self._name)
        if member is _AS_INSTALLED:
            member = self._installed
        if member is MISSING:
            raise AttributeError("'{}' object has no attribute '{}'".format(*self._name.rsplit(".", 1)))
        return member


def _needs_adapting(value: object) -> bool:
    if type(value) is not ModuleType or not value.__name__.startswith("nemo_relay."):
        return False
    return _place_of(value) in adaptable()


def _place_of(module: ModuleType) -> str:
    return module.__name__.partition(".")[2]


def _dotted(place: str, name: str) -> str:
    return f"{place}.{name}" if place else name
