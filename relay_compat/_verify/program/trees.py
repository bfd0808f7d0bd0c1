"""The shape of what arrived: names, nesting and failures, with no payload.

Two runs are compared by paths. Given agent/step/search and agent/chat before, and agent/search and agent/plan after:
`search` has moved, `step` and `chat` are missing, and `plan` is new.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from relay_compat._verify.otlp import ERROR_STATUS, Span
from relay_compat._verify.program import relays_own
from relay_compat._verify.records import trajectory_name

Branch = tuple[str, ...]  # names, from the root down
# What changes from run to run: UUIDs, hex ids, long ids with a digit, times and process ids.
_VOLATILE = re.compile(
    r"(?i)(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{6,}|(?=[a-z]*\d)[a-z\d]{16,})(?![a-z\d])|\d{4,}"
)
_CHUNK = "llm.chunk"  # their number is the model's choice
_LONGEST_NAME = 80
_DEEPEST = 50


class Node(NamedTuple):
    id: object
    parent: object
    name: str
    start: Any = 0
    has_failed: bool = False
    trait: str | None = None  # one of `relays_own`


@dataclass
class Tree:
    counts: Counter[Branch] = field(default_factory=Counter)  # in order of start
    failures: Counter[Branch] = field(default_factory=Counter)
    traits: dict[Branch, str] = field(default_factory=dict)


class Difference(NamedTuple):
    missing: Counter[Branch]
    new: Counter[Branch]
    moved_from: Counter[Branch]
    moved_to: Counter[Branch]
    failing: Counter[Branch]


def steady(name: str) -> str:
    return _VOLATILE.sub("*", name)


def tree_of(kind: str, records: Sequence[Any]) -> Tree:
    nodes_of = _NODES.get(kind) or _of_spans
    nodes = sorted(nodes_of(kind, records), key=lambda node: node.start)
    by_id = {node.id: node for node in nodes if node.id is not None}
    tree = Tree()
    for node in nodes:
        line = [node]
        while line[-1].parent in by_id and len(line) < _DEEPEST:
            line.append(by_id[line[-1].parent])
        branch = tuple(steady(each.name[:1000])[:_LONGEST_NAME] for each in reversed(line))
        tree.counts[branch] += 1
        if node.has_failed:
            tree.failures[branch] += 1
        if node.trait:
            tree.traits[branch] = node.trait
    return tree


def difference(before: Tree, after: Tree) -> Difference:
    gone, come = before.counts - after.counts, after.counts - before.counts
    moved_from, moved_to = _named_alike(gone, come), _named_alike(come, gone)
    moved = {branch[-1] for branch in moved_to}
    # A failure that has only moved isn't a new one.
    failed_here, failed_there = after.failures - before.failures, before.failures - after.failures
    failing = failed_here - _named_alike(failed_here, failed_there)
    kept = Counter(
        {branch: count for branch, count in failing.items() if branch in before.counts or branch[-1] in moved}
    )
    return Difference(gone - moved_from, come - moved_to, moved_from, moved_to, kept)


def _named_alike(these: Counter[Branch], those: Counter[Branch]) -> Counter[Branch]:
    """As many of `these` as have a namesake among `those`."""
    namesakes = Counter(branch[-1] for branch in those.elements())
    paired: Counter[Branch] = Counter()
    for branch, count in these.items():
        paired[branch] = min(count, namesakes[branch[-1]])
        namesakes[branch[-1]] -= paired[branch]
    return +paired


def _of_spans(kind: str, spans: Sequence[Span]) -> Iterator[Node]:
    for span in spans:
        proto, trait = span.proto, relays_own.trait_of_span(kind, span)
        has_failed = proto.status.code == ERROR_STATUS
        yield Node(proto.span_id, proto.parent_span_id, span.name, proto.start_time_unix_nano, has_failed, trait)
        marks = (event for event in proto.events if event.name not in (_CHUNK, "exception"))
        yield from (Node(None, proto.span_id, mark.name, mark.time_unix_nano) for mark in marks)


def _of_events(_: str, events: Sequence[dict[str, Any]]) -> Iterator[Node]:
    """As with spans, a scope counts once it has ended."""
    starts = {event["uuid"]: event for event in events if event.get("scope_category") == "start"}
    for event in events:
        if event.get("scope_category") == "start" or event["name"] == _CHUNK:
            continue
        start = starts.get(event["uuid"], event)
        outcome = event["metadata"] if isinstance(event.get("metadata"), dict) else {}
        has_failed = outcome.get("otel.status_code") == "ERROR"
        trait = relays_own.trait_of_scope(start, outcome)
        yield Node(event["uuid"], event.get("parent_uuid"), event["name"], start["timestamp"], has_failed, trait)


def _of_metrics(_: str, metrics: Sequence[Any]) -> Iterator[Node]:
    """Each one once, since how often it is exported depends on how long the run takes."""
    return (Node(None, None, name) for name in sorted({metric.name for metric in metrics}))


_NODES: dict[str, Callable[[str, Sequence[Any]], Iterator[Node]]] = {
    "atof": _of_events,
    "atif": lambda _, trajectories: (Node(None, None, trajectory_name(each)) for each in trajectories),
    "logs": lambda _, records: (Node(None, None, "record") for _ in records),
    "metrics": _of_metrics,
}
