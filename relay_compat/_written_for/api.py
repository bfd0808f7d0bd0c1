"""A line's API, built from the installed one by crossing each change that lies between them.

Each layer of the chain is one row of a table. 0.6's `tools.execute` on Relay 0.8 is, from the bottom: the real
function; that without `tool_call_id`; that with plain results. A name is built when it is first read.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from relay_compat._changes import CONTEXT, Change, changes
from relay_compat._registry import adapter_of, installed, installed_relay
from relay_compat._releases import LINES, Line

Direction = Literal["up", "down"]
Crossing = tuple[Line, Change, Direction]
MISSING: Any = object()


class Api:
    """Gives the value of a dotted name below `nemo_relay`, or MISSING. By itself, this is the installed release's."""

    adapted: frozenset[str] = frozenset()  # the names that may differ from the installed release's
    reshaped: frozenset[str] = frozenset()  # those of them that may take or give something else

    def __init__(self) -> None:
        self._built: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self._built:
            return self._built[name]
        value = self._build(name)
        # What is missing may be a submodule that is yet to be imported. Of two threads, both get the first one's value.
        return value if value is MISSING else self._built.setdefault(name, value)

    def _build(self, name: str) -> Any:
        if not name:
            return installed_relay()
        place, _, last = name.rpartition(".")
        found = getattr(self[place], "__dict__", {}).get(last, MISSING)
        if place == CONTEXT and found is not MISSING:  # only a protocol; the real context is a native object
            return lambda context, *arguments, **keywords: getattr(context, last)(*arguments, **keywords)
        return found


# Given the API on the other side of a change, and one of the change's names, gives that name's value on this side.
Step = Callable[[Api, str], Any]


class Layer(Api):
    """An API in which `step` makes some names anew."""

    def __init__(self, below: Api, names: tuple[str, ...], step: Step, *, keeps_form: bool = False) -> None:
        super().__init__()
        self._below, self._names, self._step = below, frozenset(names), step
        self.adapted = below.adapted | self._names
        self.reshaped = below.reshaped if keeps_form else below.reshaped | self._names

    def _build(self, name: str) -> Any:
        return self._step(self._below, name) if name in self._names else self._below[name]


INSTALLED = Api()


@cache
def api_of(line: Line) -> Api:
    """Lines share their lower layers, so that a class of ours is the same class in each."""
    neighbour, crossings = _last_step_to(line)
    api = api_of(neighbour) if neighbour else INSTALLED
    for crossing in crossings:
        api = across(api, *crossing)
    return api


def crossings_to(line: Line) -> list[Crossing]:
    """Every change between the installed release and a line."""
    neighbour, crossings = _last_step_to(line)
    return [*crossings_to(neighbour), *crossings] if neighbour else crossings


def _last_step_to(line: Line) -> tuple[Line | None, list[Crossing]]:
    """The line that it starts from, or None for the installed release, and the changes that it crosses."""
    release, order = installed(), list(LINES.values())
    place, installed_place = order.index(line), order.index(release.line)
    if place < installed_place:
        above = order[place + 1]
        undone = [change for change in reversed(changes(above)) if release.since(change.since)]
        return None if above == release.line else above, [(above, change, "up") for change in undone]
    # The installed line too, since an early patch lacks what a later one brought.
    lacking = [change for change in changes(line) if not release.since(change.since)]
    return None if place == installed_place else order[place - 1], [(line, change, "down") for change in lacking]


def across(api: Api, line: Line, change: Change, direction: Direction) -> Api:
    """`api`, as it is on the other side of one of a line's changes."""
    if getattr(change, direction) == "left":
        return api

    def step(below: Api, name: str) -> Any:
        return adapter_of(line).api_steps(line).find(change, direction)(below, name)

    return Layer(api, change.names, step, keeps_form=change.keeps_form)
