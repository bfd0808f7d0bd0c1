"""The code that gives an older release's output a later change. The adapters have one `Edit` for each key of a row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from relay_compat import _registry
from relay_compat._plan.differences import Difference
from relay_compat._releases import resolve

# What a rewrite is run on: a resource, an LLM call's span, a tool's, a failed one, or one that may name its session.
Subject = Literal["resource", "llm", "tool", "failed", "session"]


class Edit(NamedTuple):
    # Changes of the finished spans that Relay made.
    rewrite: Mapping[Subject, Callable[[Any], None]] = {}
    # Rules for gen_ai that is made from events, by a scope's category and "start" or "end", or a mark's name and
    # "mark". Where there is neither a rule nor a reader, such spans are rewritten like any other.
    derive: Mapping[tuple[str, str], Callable[[Any, Any], None]] = {}
    # Given what has been decoded of an LLM call so far and the payload, these may amend it or give another.
    read_request: Callable[[Any, dict[str, Any]], Any] | None = None
    read_reply: Callable[[Any, dict[str, Any]], Any] | None = None
    # A change of a whole trajectory.
    mend: Callable[[Any], None] | None = None

    @property
    def works_on_events(self) -> bool:
        return bool(self.derive or self.read_request or self.read_reply)


def edits_of(rows: Iterable[Difference]) -> list[Edit]:
    """Loads the edits of those rows that have one, in the rows' order."""
    found = (_registry.adapter_of(resolve(row.since).line).span_edits().get(row.key) for row in rows)
    return [edit for edit in found if edit is not None]
