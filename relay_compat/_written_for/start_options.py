"""The keywords of `activate` that `written_for` keeps until the program starts Relay."""

from typing import Any

from relay_compat._deadline import checked_timeout
from relay_compat._errors import RelayCompatError
from relay_compat._releases import resolve

chosen: dict[str, Any] = {}


def check(keywords: dict[str, Any]) -> None:
    """Now, since a program may swallow the error of its own start."""
    if not keywords:
        return
    from relay_compat._runtime.owner import activate  # late, as it loads pydantic

    known = activate.__kwdefaults__ or {}
    if unknown := sorted(keywords.keys() - known):
        raise RelayCompatError(f"written_for has no keyword {unknown[0]}; it takes packages, {', '.join(known)}")
    checked_timeout(keywords.get("close_timeout", 0))
    if keywords.get("spans_as") is not None:
        resolve(keywords["spans_as"])
