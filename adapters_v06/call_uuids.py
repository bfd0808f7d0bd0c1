"""Tells a managed call's callback the call's uuid, which Relay 0.6 doesn't.

0.6 runs an event's sanitizers before the callback, and gives them the uuid. So a ticket goes in with the call's
metadata, and a sanitizer that runs ahead of all others takes it out of each event again.
"""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from relay_compat._registry import bind

relay = bind(__package__)

_KEY = "relay_compat.ticket"
_FIRST = -(2**31)


class _Ticket:
    uuid: str | None = None


_numbers = count()
_tickets: WeakValueDictionary[int, _Ticket] = WeakValueDictionary()  # each lives as long as its call's callback


def identify_call(options: dict[str, Any]) -> Callable[[], str | None]:
    """Adds a ticket to a call's options, and returns the function that reads it."""
    _register_sanitizers()
    number, metadata = next(_numbers), options["metadata"]
    ticket = _tickets[number] = _Ticket()
    options["metadata"] = metadata | {_KEY: [number, {}]} if type(metadata) is dict else {_KEY: [number, metadata]}
    return lambda: ticket.uuid


@cache
def _register_sanitizers() -> None:
    """A guardrail's scope and the mark of a rejection have the call's metadata too."""
    name = f"!{_KEY}.{next(_numbers)}"  # names settle equal priorities, and two threads may both get here
    for kind in ("scope_sanitize_start", "scope_sanitize_end", "mark_sanitize"):
        getattr(relay.guardrails, f"register_{kind}")(name, _FIRST, _take_ticket)


def _take_ticket(event: Any, fields: dict[str, Any]) -> dict[str, Any]:
    metadata = fields["metadata"]
    if type(metadata) is dict and _KEY in metadata:
        number, original = metadata.pop(_KEY)
        fields["metadata"] = original | metadata if type(original) is dict else metadata or original
        if event.category in ("tool", "llm") and (ticket := _tickets.get(number)):
            ticket.uuid = event.uuid
    return fields
