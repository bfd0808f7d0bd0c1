"""What stands in for a feature that the installed release lacks: it imports, and raises when it is used."""

import logging
from functools import cache
from types import ModuleType
from typing import Any, NoReturn

from relay_compat._changes import CONTEXT, Change, is_member
from relay_compat._errors import RelayCompatError
from relay_compat._registry import installed


class UnsupportedError(RelayCompatError, NotImplementedError):
    """The installed release can't do what a program asks, and nothing of ours can do it instead."""


class _UnsupportedMemberError(UnsupportedError, AttributeError):
    """The same for an attribute, so that `getattr` with a default, and debuggers, get past it."""


def unsupported(what: str, feature: str, since: str) -> UnsupportedError:
    return UnsupportedError(f"{what} ({feature}) needs Relay {since} or later, and {installed()} is installed")


def refusal(change: Change, what: str) -> UnsupportedError:
    if change.sort == "removed":
        cause = f"needs a Relay before {change.since}, and {installed()} is installed"
        return UnsupportedError(f"nemo_relay.{what} ({change.summary}) {cause}")
    return unsupported(f"nemo_relay.{what}", change.summary, change.since)


@cache
def warn_once(message: str) -> None:
    logging.getLogger("relay_compat").warning("%s", message)


def stand_in(change: Change, _below: object, name: str) -> Any:
    """Makes the module, attribute, class or function that refuses in a name's place."""
    if change.are_modules:
        return _module(change, name)
    if is_member(name) and not name.startswith(CONTEXT):
        return _member(change, name)
    return _class_or_function(change, name)


def is_refusal(value: object) -> bool:
    return isinstance(value, _Refusing)


class _Refusing(type):
    """Makes classes that raise their docstring when used. As classes, they serve in annotations and `isinstance`."""

    def __call__(cls, *_arguments: object, **_keywords: object) -> NoReturn:
        raise UnsupportedError(cls.__doc__)

    def __getattr__(cls, attribute: str) -> NoReturn:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise _UnsupportedMemberError(cls.__doc__)

    def __getitem__(cls, _parameters: object) -> type:
        return cls


def _class_or_function(change: Change, name: str) -> type:
    return _Refusing(name.rpartition(".")[2], (), {"__doc__": str(refusal(change, name))})


def _member(change: Change, name: str) -> property:
    def refuse(*_: object) -> NoReturn:
        raise _UnsupportedMemberError(*refusal(change, name).args)

    return property(refuse, refuse)


def _module(change: Change, name: str) -> ModuleType:
    """Makes a module that refuses every public name, since what the real one holds isn't known."""
    module = ModuleType(f"nemo_relay.{name}", str(refusal(change, name)))

    def lookup(attribute: str) -> type:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return _class_or_function(change, f"{name}.{attribute}")

    vars(module)["__getattr__"] = cache(lookup)
    return module
