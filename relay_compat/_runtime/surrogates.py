r"""Lets Relay record text that holds a lone surrogate, as an undecodable file name does.

Relay refuses such text with a ValueError. At the end of a scope, that error replaces the program's own and leaves the
scope open. So an operation that is refused is tried again with each surrogate written as an escape, such as `\udce9`.
What Relay passes on to the program, such as a managed call's arguments and result, is never changed.
"""

from functools import cache
from typing import Any

from relay_compat._runtime import hooks
from relay_compat._runtime.hooks import Function

_ONLY_RECORDING = ("push_scope", "pop_scope", *hooks.MARKS, *hooks.MANUAL_CALLS, *hooks.MANUAL_ENDS)


@cache
def install() -> None:
    """Puts the hooks in place for the life of the process."""
    wrappers = dict.fromkeys(_ONLY_RECORDING, _record) | dict.fromkeys(hooks.MANAGED_CALLS, _execute)
    hooks.wrap(hooks.Layer.SURROGATES, wrappers)


def _record(proceed: Function, *arguments: Any, **options: Any) -> Any:
    try:
        return proceed(*arguments, **options)
    except ValueError as refusal:
        if not _is_about_surrogates(refusal):
            raise
    return proceed(*_escaped(arguments), **_escaped(options))


def _execute(proceed: Function, name: str, *arguments: Any, **options: Any) -> Any:
    try:
        return proceed(name, *arguments, **options)
    except ValueError as refusal:
        if not _is_about_surrogates(refusal):
            raise
    return proceed(_escaped(name), *arguments, **_escaped(options))


def _is_about_surrogates(refusal: ValueError) -> bool:
    """Relay raises this while it reads its arguments, and so before it has done anything."""
    return "surrogates not allowed" in str(refusal)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    if type(value).__name__ == "ToolExecutionResult":
        return type(value)(_escaped(value.result), _escaped(value.annotation))
    return value
