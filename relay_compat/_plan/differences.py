"""What each line changed inside Relay's outputs. The rows are in the adapters; docs/spans.md is made from them."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from relay_compat import _registry
from relay_compat._releases import LINES

# What a rewrite is run on: a resource, an LLM call's span, a tool's, a failed one, or one that may name its session.
Subject = Literal["resource", "llm", "tool", "failed", "session"]
SPANS = ("full", "openinference", "gen_ai")


class Difference(NamedTuple):
    since: str  # the first release that has it
    outputs: tuple[str, ...]
    what: str
    before: str
    after: str
    # Edits of finished spans, which give an earlier release's the change.
    rewrite: Mapping[Subject, Callable[[Any], None]] = {}
    # Rules that give it to gen_ai that is made from events, by a scope's category and "start" or "end", or a mark's
    # name and "mark". Where there is neither a rule nor a reader, such spans are rewritten like any other.
    derive: Mapping[tuple[str, str], Callable[[Any, Any], None]] = {}
    # Given what has been decoded of an LLM call so far and the payload, these may amend it or give another.
    read_request: Callable[[Any, dict[str, Any]], Any] | None = None
    read_reply: Callable[[Any, dict[str, Any]], Any] | None = None
    needs_events: bool = False  # an earlier release's spans don't hold what it takes
    gives_error_types: bool = False  # an endpoint without content needs it too, since the status text is taken away
    adds_content: Mapping[str, str] = {}  # by projection: content that an earlier release's spans have nowhere
    remains: str | None = None  # what `spans_as` leaves of it

    @property
    def is_made_from_events(self) -> bool:
        return bool(self.derive or self.read_request or self.read_reply)


@cache
def differences() -> tuple[Difference, ...]:
    """Oldest first."""
    one_line_an_adapter = {line.adapter: line for line in LINES.values()}.values()
    return tuple(row for line in one_line_an_adapter for row in _registry.adapter_of(line).span_changes())
