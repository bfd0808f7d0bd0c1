"""The scopes and calls that are still open at a close. Their spans are never sent, and Relay doesn't say so."""

import asyncio
from collections.abc import Callable
from typing import Any
from uuid import UUID

from relay_compat._findings import Finding, error
from relay_compat._runtime.worker import is_on_a_loop
from relay_compat._text import counted

_HINT = "end each scope and await each call before closing"


def seen_from_here(relay: Any, since: float, count_calls: Callable[[asyncio.AbstractEventLoop], int]) -> list[Finding]:
    """Those that only the closing thread can see: on its scope stack, if opened after `since`, and on its loop."""
    findings = []
    top = relay.scope.get_handle() if relay.scope_stack_active() else None
    if top and top.parent_uuid and _milliseconds(top.uuid) >= int(since * 1000):
        findings.append(finding(f"the scope {top.name[:60]!r}"))
    if is_on_a_loop() and (calls := count_calls(asyncio.get_running_loop())):
        findings.append(finding(counted(calls, "managed call")))
    return findings


def finding(what: str) -> Finding:
    return error("unfinished-scope", f"{what} had not ended at the close; a span is sent only for what has", hint=_HINT)


def _milliseconds(uuid: str) -> int:
    """A version 7 UUID begins with the time."""
    return int.from_bytes(UUID(uuid).bytes[:6])
