"""The form of the adapters' tables of what each line changed in Relay's Python API. Reading them needs no Relay.

Going *up* is an older program on a Relay that has the change; going *down* is a newer program on one that lacks it.
"""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from relay_compat._registry import adapter_of
from relay_compat._releases import LINES, Line, resolve

# What `written_for` does about a change. "dropped": with a warning. "left": the program meets the installed behaviour.
Handling = Literal["adapted", "refused", "dropped", "left"]
CONTEXT = "plugin.PluginContext"  # what a plugin registers its callbacks with


class Change(NamedTuple):
    sort: Literal["added", "removed", "parameters", "changed"]
    names: tuple[str, ...]  # dotted, below nemo_relay
    summary: str  # for "changed" a sentence; otherwise the feature's name
    key: str = ""  # stable; a step that is written by hand is found by it
    up: Handling = "adapted"
    down: Handling = "adapted"
    since: str = ""  # the first release that has it; `changes` fills in the line's first
    parameters: Mapping[str, Any] = MappingProxyType({})  # the new ones, with their defaults
    position: int | None = None  # of the new parameter, unless it comes last
    arguments: tuple[int, int] | None = None  # how many a callback gets, before and after
    are_modules: bool = False
    keeps_form: bool = False  # a function takes and gives the same on both sides, so one wrapper of it suits both


@cache
def changes(line: Line) -> tuple[Change, ...]:
    """Lists what differs from the line before."""
    rows = adapter_of(line).api_changes(line)
    return tuple(row._replace(since=row.since or line.name) for row in rows)


def find_change(key: str) -> tuple[Line, Change]:
    return next((line, change) for line in LINES.values() for change in changes(line) if change.key == key)


def has_change(line: Line, key: str) -> bool:
    """Whether that change came with this line or an earlier one."""
    return resolve(line.name).since(find_change(key)[1].since)


def has_name(line: Line, name: str) -> bool:
    """Whether a line has a name: no later line added it, and neither this nor an earlier one removed it."""
    rows = (change for each in LINES.values() for change in changes(each) if name in change.names)
    return all(
        resolve(line.name).since(row.since) == (row.sort == "added") for row in rows if row.sort in ("added", "removed")
    )


def is_member(name: str) -> bool:
    """Whether a name is that of a class's attribute, such as "OpenTelemetryConfig.tls"."""
    return name.rpartition(".")[0].rpartition(".")[2][:1].isupper()


def added(names: str, feature: str, key: str = "", **more: Any) -> Change:
    """Makes the row of new names, which are hidden from older programs.

    On an older Relay the step `key` supplies them; with no step they are refused.
    """
    return Change("added", tuple(names.split()), feature, key, down="adapted" if key else "refused", **more)


def removed(names: str, feature: str, key: str = "") -> Change:
    """Makes the row of names that are gone: the reverse of `added`."""
    return Change("removed", tuple(names.split()), feature, key, up="adapted" if key else "refused")


def gained(names: str, feature: str, parameters: Mapping[str, Any], down: Handling = "refused", **more: Any) -> Change:
    """Makes the row of new parameters. An adapted config class writes them for `activate` to judge."""
    return Change("parameters", tuple(names.split()), feature, down=down, parameters=parameters, **more)


def changed(key: str, names: str, summary: str, **more: Any) -> Change:
    """Makes the row of names that behave differently."""
    return Change("changed", tuple(names.split()), summary, key, **more)


def guardrail_registrations(*kinds: str) -> str:
    """Names the functions that register each kind of guardrail: for the process, within a scope, and in a plugin."""
    return _registrations("guardrails", "guardrail", kinds)


def intercept_registrations(*kinds: str) -> str:
    """Names the functions that register each kind of intercept."""
    return _registrations("intercepts", "intercept", kinds)


def _registrations(module: str, noun: str, kinds: tuple[str, ...]) -> str:
    return " ".join(
        f"{module}.register_{kind} scope_local.register_{kind} {CONTEXT}.register_{kind}_{noun}" for kind in kinds
    )
