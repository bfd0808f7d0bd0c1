"""What each line changed inside Relay's outputs. The rows are in the adapters; docs/spans.md is made from them.

A row is plain data, so that planning loads nothing more. The code for it is the adapter's `Edit` with the same key.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from relay_compat import _registry
from relay_compat._releases import LINES

SPANS = ("full", "openinference", "gen_ai")


class Difference(NamedTuple):
    """One change in spans, trajectories or events."""

    since: str  # the first release that has it
    key: str
    outputs: tuple[str, ...]
    what: str
    before: str
    after: str
    needs_events: bool = False  # an earlier release's spans don't hold what it takes
    needs_pricing: bool = False  # it shows only under a `pricing` component
    gives_error_types: bool = False  # an endpoint without content needs it too, since the status text is taken away
    adds_content: Mapping[str, str] = {}  # by projection: content that an earlier release's spans have nowhere
    renames: Mapping[str, str] = {}  # the old name of each attribute that only got a new one, by the new one
    remains: str | None = None  # what still differs once the edit has run


@cache
def differences() -> tuple[Difference, ...]:
    """Lists every change, oldest first."""
    adapters = dict.fromkeys(map(_registry.adapter_of, LINES.values()))
    return tuple(row for adapter in adapters for row in adapter.span_changes())
