"""A line's API, built from the installed one by a step across each change that lies between them.

Each layer of the chain is one row of a table. 0.6's `tools.execute` on Relay 0.8 is, from the bottom: the real
function; that without `tool_call_id`; that with plain results. A name is built when it is first read.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

from relay_compat._changes import CONTEXT, Change, changes
from relay_compat._registry import adapter_of, installed, installed_relay
from relay_compat._releases import LINES, Line

Direction = Literal["up", "down"]
MISSING: Any = object()


class VersionStep(NamedTuple):
    """One of a line's changes, with the direction in which a program meets it."""

    line: Line
    change: Change
    direction: Direction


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
    """Builds a line's API. Lines share their lower layers, so that a class of ours is the same class in each."""
    neighbour, steps = _from_neighbour(line)
    api = api_of(neighbour) if neighbour else INSTALLED
    for step in steps:
        api = across(api, *step)
    return api


def changes_to(line: Line) -> list[VersionStep]:
    """Lists every change between the installed release and a line."""
    neighbour, steps = _from_neighbour(line)
    return [*changes_to(neighbour), *steps] if neighbour else steps


def _from_neighbour(line: Line) -> tuple[Line | None, list[VersionStep]]:
    """Gives the next line toward the installed release, or None for that release, and the changes in between."""
    release, order = installed(), list(LINES.values())
    place, installed_place = order.index(line), order.index(release.line)
    if place < installed_place:
        above = order[place + 1]
        undone = [VersionStep(above, each, "up") for each in reversed(changes(above)) if release.since(each.since)]
        return None if above == release.line else above, undone
    # The installed line too, since an early patch lacks what a later one brought.
    lacking = [VersionStep(line, each, "down") for each in changes(line) if not release.since(each.since)]
    return None if place == installed_place else order[place - 1], lacking


def across(api: Api, line: Line, change: Change, direction: Direction) -> Api:
    """Gives `api` as it is on the other side of one of a line's changes."""
    if getattr(change, direction) == "left":
        return api

    def step(below: Api, name: str) -> Any:
        if change.sort == "parameters" and below[name] is MISSING:  # of an integration that is yet to be imported
            return MISSING
        return adapter_of(line).api_steps(line).find(change, direction)(below, name)

    return Layer(api, change.names, step, keeps_form=change.keeps_form)
