"""The scopes and calls that are still open at a close. Their spans are never sent, and Relay doesn't say so."""

from typing import Any
from uuid import UUID

from relay_compat._findings import Finding, error

CODE = "unfinished-scope"
_HINT = "end each scope and await each call before closing"


def on_this_stack(relay: Any, since: float) -> list[Finding]:
    """The caller's own scopes, if they were opened after `since`."""
    top = relay.scope.get_handle() if relay.scope_stack_active() else None
    if top is None or top.parent_uuid is None or _milliseconds(top.uuid) < int(since * 1000):
        return []
    return [finding(f"the scope {top.name[:60]!r}")]


def finding(what: str) -> Finding:
    return error(CODE, f"{what} had not ended at the close; a span is sent only for what has", hint=_HINT)


def _milliseconds(uuid: str) -> int:
    """A version 7 UUID begins with the time."""
    return int.from_bytes(UUID(uuid).bytes[:6])
