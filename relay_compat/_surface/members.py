"""Makes Relay's native classes give each reader its line's attributes, as `modules` does for a module's names."""

from typing import Any

from relay_compat._changes import CONTEXT, is_member
from relay_compat._releases import Line
from relay_compat._surface.api import INSTALLED, MISSING
from relay_compat._surface.lines import seen_by
from relay_compat._surface.patches import AS_INSTALLED, value_for
from relay_compat._surface.readers import line_of_reader


def adapt_for(line: Line) -> None:
    for name in filter(is_member, seen_by(line).adapted):
        place, _, last = name.rpartition(".")
        owner = INSTALLED[place]
        if place != CONTEXT and owner is not MISSING and not isinstance(vars(owner).get(last), _Member):
            setattr(owner, last, _Member(name))


class _Member:
    """A descriptor that hands over to the reader's own."""

    def __init__(self, name: str) -> None:
        self._name, self._installed = name, INSTALLED[name]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._chosen(line_of_reader()).__get__(instance, owner)

    def __set__(self, instance: object, value: Any) -> None:
        self._chosen(line_of_reader()).__set__(instance, value)

    def _chosen(self, line: Line | None) -> Any:
        member = value_for(line, self._name)
        if member is AS_INSTALLED:
            member = self._installed
        if member is MISSING:
            owner, _, attribute = self._name.rpartition(".")
            raise AttributeError(f"{owner!r} object has no attribute {attribute!r}")
        return member
