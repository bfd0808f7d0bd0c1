"""Finds the step across a change. A line writes those that need thought; the rest follow from the table's row."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from relay_compat._changes import Change
from relay_compat._surface import parameters, refusals
from relay_compat._surface.api import MISSING, Api, Direction, Step

# Supplies for what a line added, which any table may name.
_COMMON: dict[str, Step] = {
    "typed_dict": lambda _below, _name: dict,
    "never_set": lambda _below, _name: property(lambda _: None),
}


class Steps(NamedTuple):
    """One line's steps, by the key of their change."""

    up: Mapping[str, Step]
    down: Mapping[str, Step]
    # By key and direction: what to change in the document that a program passes, once it is read.
    documents: Mapping[tuple[str, Direction], Callable[[Any], None]] = MappingProxyType({})

    def find(self, change: Change, direction: Direction) -> Step:
        written: Mapping[str, Step] = getattr(self, direction)
        if change.key in written:
            return written[change.key]
        if (change.sort, direction) in (("added", "up"), ("removed", "down")):
            return _hidden
        if change.sort == "parameters":
            return partial(parameters.without if direction == "up" else parameters.accepting, change)
        if change.sort != "changed" and getattr(change, direction) == "refused":
            return partial(refusals.stand_in, change)
        return _COMMON[change.key]


def _hidden(_below: Api, _name: str) -> Any:
    return MISSING
