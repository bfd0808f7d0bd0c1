"""Finds the scopes and calls that are still open at a close. Their spans are never sent, and Relay doesn't say so."""

from itertools import islice
from typing import Any
from uuid import UUID

from relay_compat._findings import Finding, error
from relay_compat._text import counted

CODE = "unfinished-scope"
_MOST_NAMED = 3
_MOST_TRACKED = 65_536
_HINT = "end each scope and await each call before closing"


class OpenScopes:
    """Sees those of every thread and task, at the price of a little Python for each event."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def take(self, event: Any) -> None:
        if event.kind != "scope":
            return
        if event.scope_category != "start":
            self._names.pop(event.uuid, None)
        elif len(self._names) < _MOST_TRACKED:
            self._names[event.uuid] = event.name

    def __len__(self) -> int:
        return len(self._names)

    def findings(self) -> list[Finding]:
        if not self._names:
            return []
        names = ", ".join(repr(name[:60]) for name in islice(self._names.values(), _MOST_NAMED))
        return [finding(f"{counted(len(self), 'scope or call', 'scopes or calls')}, such as {names},")]


def on_this_stack(relay: Any, since: float) -> list[Finding]:
    """What can be seen at no cost for each event: the caller's own scopes, if they were opened after `since`."""
    top = relay.scope.get_handle() if relay.scope_stack_active() else None
    if top is None or top.parent_uuid is None or _milliseconds(top.uuid) < int(since * 1000):
        return []
    return [finding(f"the scope {top.name[:60]!r}, with any around it,")]


def finding(what: str) -> Finding:
    return error(CODE, f"{what} had not ended at the close; no span is sent for what hasn't", hint=_HINT)


def _milliseconds(uuid: str) -> int:
    """A version 7 UUID begins with the time."""
    return int.from_bytes(UUID(uuid).bytes[:6])
