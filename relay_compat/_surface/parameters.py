"""The steps across a row of new parameters: of a function, of a config class, or of a native class."""

import dataclasses
import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from relay_compat._changes import Change
from relay_compat._registry import installed
from relay_compat._surface import refusals
from relay_compat._surface.api import Api
from relay_compat._surface.config_classes import with_fields, without_fields
from relay_compat._surface.wrapping import class_like, like


def without(change: Change, below: Api, name: str) -> Any:
    """Going up. A native class stays itself: its new parameters come last, and its instances are Relay's to make."""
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


def accepting(change: Change, below: Api, name: str) -> Any:
    """Going down. A parameter that is left at its default asks for nothing new."""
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
    older = list(signature.parameters.values())
    by_position = all(parameter.kind is parameter.POSITIONAL_OR_KEYWORD for parameter in older)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if by_position:
            keywords.update(zip(change.parameters, arguments[len(older) :], strict=False))
            arguments = arguments[: len(older)]
        for parameter, default in change.parameters.items():
            if keywords.pop(parameter, default) != default:
                asked_for(parameter)
        return found(*arguments, **keywords)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if by_position else inspect.Parameter.KEYWORD_ONLY
    newer = [inspect.Parameter(parameter, kind, default=default) for parameter, default in change.parameters.items()]
    wrap = class_like if isinstance(found, type) else like
    return wrap(found, call, signature.replace(parameters=sorted([*older, *newer], key=attrgetter("kind"))))
