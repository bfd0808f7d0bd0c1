"""Makes Relay's own modules give each reader its line's value, at the moment that a name is read.

The modules stay where they are, with their contents. So it doesn't matter how a program got hold of one, and Relay's
own code, which expects the installed API, goes on getting it.
"""

from functools import partial
from types import ModuleType
from typing import Any

from relay_compat._releases import Line
from relay_compat._surface import patches
from relay_compat._surface.api import INSTALLED, MISSING
from relay_compat._surface.lines import adaptable
from relay_compat._surface.patches import AS_INSTALLED, value_for
from relay_compat._surface.readers import line_of_reader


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


class _Module(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        namespace = super().__getattribute__("__dict__")
        place = namespace["__name__"].partition(".")[2]
        if name in adaptable().get(place, ()):
            value = value_for(line_of_reader(), _dotted(place, name))
            if value is MISSING:
                raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
            if value is not AS_INSTALLED:
                return value
        # These two serve `vars`, `dir`, `mock.patch` and `import *`.
        elif name == "__dict__" and (differing := _differing(line_of_reader(), place)):
            return {each: value for each, value in (namespace | differing).items() if value is not MISSING}
        elif name == "__all__" and name in namespace:
            differing = _differing(line_of_reader(), place)
            return [
                each for each in dict.fromkeys([*namespace[name], *differing]) if differing.get(each) is not MISSING
            ]
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        patches.put(line_of_reader(), _dotted(_place_of(self), name), value, partial(super().__setattr__, name))
        if _needs_adapting(value):
            adapt(value)

    def __delattr__(self, name: str) -> None:
        delete = super().__delattr__
        patches.put(line_of_reader(), _dotted(_place_of(self), name), MISSING, lambda _: delete(name))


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
