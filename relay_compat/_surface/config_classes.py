"""Relay's config classes with other fields or defaults. Each is a new dataclass that has the one below it write."""

import dataclasses
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from relay_compat._surface.refusals import is_refusal

Fields = dict[str, Any]  # each field's `dataclasses.field()`, in order


def with_defaults(below: Any, **defaults: Any) -> Any:
    if is_refusal(below):
        return below
    return _remade(below, _fields_of(below) | {name: _field(default) for name, default in defaults.items()})


def without_fields(below: Any, *names: str) -> Any:
    return _remade(below, {name: field for name, field in _fields_of(below).items() if name not in names})


def with_fields(
    below: Any, defaults: Mapping[str, Any], position: int | None, asked_for: Callable[[str], None] = lambda _: None
) -> Any:
    """A new field is written only where it isn't at its default, and `asked_for` hears of that first."""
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
    """Plain data, as Relay's config classes write it: with no nulls."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, list):
        return [to_settings(item) for item in value]
    if isinstance(value, dict):
        return {key: to_settings(item) for key, item in value.items() if item is not None}
    return value


def _remade(below: Any, fields: Fields, new_settings: Callable[[Any], dict[str, Any]] = lambda _: {}) -> Any:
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
