"""The steps that follow from a table's row alone: hidden names, new parameters, and config classes with other fields.

Each line writes the steps that need thought, in its adapter's `steps_0_*` module.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple

from relay_compat._changes import Change
from relay_compat._registry import installed
from relay_compat._written_for import refusals
from relay_compat._written_for.api import MISSING, Api, Direction, Step
from relay_compat._written_for.wrapping import class_like, like

Fields = dict[str, Any]  # each field's `dataclasses.field()`, in order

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
        """Gives the step that is written for a change, or else the one that its row implies."""
        written: Mapping[str, Step] = getattr(self, direction)
        if change.key in written:
            return written[change.key]
        if (change.sort, direction) in (("added", "up"), ("removed", "down")):
            return _hidden
        if change.sort == "parameters":
            return partial(without_parameters if direction == "up" else accepting_parameters, change)
        if change.sort != "changed" and getattr(change, direction) == "refused":
            return partial(refusals.stand_in, change)
        return _COMMON[change.key]


def _hidden(_below: Api, _name: str) -> Any:
    return MISSING


def without_parameters(change: Change, below: Api, name: str) -> Any:
    """Takes a row's parameters away, for an older program.

    A native class stays itself: its new parameters come last, and its instances are Relay's to make.
    """
    found = below[name]
    if dataclasses.is_dataclass(found):
        return without_fields(found, *change.parameters)
    if isinstance(found, type):
        return found
    signature = inspect.signature(found)
    older = [parameter for parameter in signature.parameters.values() if parameter.name not in change.parameters]

    def call(*arguments: Any, **keywords: Any) -> Any:
        if later := keywords.keys() & change.parameters:
            raise TypeError(f"{found.__name__}() got an unexpected keyword argument {min(later)!r}")
        return found(*arguments, **keywords)

    return like(found, call, signature.replace(parameters=older))


def accepting_parameters(change: Change, below: Api, name: str) -> Any:
    """Accepts a row's parameters, for a newer program. One that is left at its default asks for nothing new."""
    found = below[name]

    def asked_for(parameter: str) -> None:
        if change.down == "refused":
            raise refusals.refusal(change, f"{name}({parameter}=)")
        if change.down == "dropped":
            refusals.warn_once(f"Relay {installed()} can't record the {parameter} of {name}; it is left out")

    if dataclasses.is_dataclass(found):
        return with_fields(found, change.parameters, change.position, asked_for)
    if refusals.is_refusal(found):
        return found
    return _taking(change, found, asked_for)


def _taking(change: Change, found: Any, asked_for: Callable[[str], None]) -> Any:
    signature = inspect.signature(found)
    older, by_position = signature.parameters, _is_all_positional(signature)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if by_position:
            keywords.update(zip(change.parameters, arguments[len(older) :], strict=False))
            arguments = arguments[: len(older)]
        for parameter, default in change.parameters.items():
            if keywords.pop(parameter, default) != default:
                asked_for(parameter)
        return found(*arguments, **keywords)

    wrap = class_like if isinstance(found, type) else like
    return wrap(found, call, with_parameters(signature, change.parameters))


def with_parameters(signature: inspect.Signature, defaults: Mapping[str, Any]) -> inspect.Signature:
    """Adds parameters after the named ones. They are keyword-only, unless all the others can go by position."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if _is_all_positional(signature) else inspect.Parameter.KEYWORD_ONLY
    newer = [inspect.Parameter(name, kind, default=default) for name, default in defaults.items()]
    return signature.replace(parameters=sorted([*signature.parameters.values(), *newer], key=attrgetter("kind")))


def _is_all_positional(signature: inspect.Signature) -> bool:
    return all(parameter.kind is parameter.POSITIONAL_OR_KEYWORD for parameter in signature.parameters.values())


def with_defaults(below: Any, **defaults: Any) -> Any:
    """Remakes a config class with other defaults."""
    if refusals.is_refusal(below):
        return below
    return _remade(below, _fields_of(below) | {name: _field(default) for name, default in defaults.items()})


def without_fields(below: Any, *names: str) -> Any:
    """Remakes a config class without some fields."""
    return _remade(below, {name: field for name, field in _fields_of(below).items() if name not in names})


def with_fields(
    below: Any, defaults: Mapping[str, Any], position: int | None, asked_for: Callable[[str], None] = lambda _: None
) -> Any:
    """Remakes a config class with more fields. Each is written only if it is set, and `asked_for` hears of it first."""
    fields = list(_fields_of(below).items())
    place = len(fields) if position is None else position
    fields[place:place] = [(name, _field(default)) for name, default in defaults.items()]

    def new_settings(config: Any) -> dict[str, Any]:
        given = {name: getattr(config, name) for name in defaults if getattr(config, name) != defaults[name]}
        for name in given:
            asked_for(name)
        return given

    return _remade(below, dict(fields), new_settings)


def to_settings(value: Any) -> Any:
    """Makes plain data, as Relay's config classes write it: with no nulls."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, list):
        return [to_settings(item) for item in value]
    if isinstance(value, dict):
        return {key: to_settings(item) for key, item in value.items() if item is not None}
    return value


def _remade(below: Any, fields: Fields, new_settings: Callable[[Any], dict[str, Any]] = lambda _: {}) -> Any:
    """Makes a dataclass with these fields, which has the class below it check and write those that both have."""
    theirs = _fields_of(below).keys()

    def counterpart(config: Any) -> Any:
        return below(**{name: getattr(config, name) for name in theirs & fields})

    def check(self: Any) -> None:
        counterpart(self)
        new_settings(self)

    def to_dict(self: Any) -> dict[str, Any]:
        kept = {key: value for key, value in counterpart(self).to_dict().items() if key not in theirs - fields}
        return kept | dict(to_settings(new_settings(self)))

    members = {"to_dict": to_dict, "__post_init__": check, "__doc__": below.__doc__}
    specs = [(name, Any, field) for name, field in fields.items()]
    remade = dataclasses.make_dataclass(below.__name__, specs, namespace=members, slots=True)
    remade.__module__ = below.__module__
    return remade


def _fields_of(config_class: Any) -> Fields:
    return {field.name: copy(field) for field in dataclasses.fields(config_class)}


def _field(default: Any) -> Any:
    if isinstance(default, list | dict):
        return dataclasses.field(default_factory=default.copy)
    return dataclasses.field(default=default)
