"""The shape of what arrived: names, nesting and failures, with no payload.

Two runs are compared by paths. Given agent/step/search and agent/chat before, and agent/search and agent/plan after:
`search` has moved, `step` and `chat` are missing, and `plan` is new.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from relay_compat._plan.content import Content
from relay_compat._releases import Release
from relay_compat._spans.values import Json, table
from relay_compat._verify import agent, contents, otlp
from relay_compat._verify.contents import Contents, Facts

Branch = tuple[str, ...]  # names, from the root down
_DATE, _AFTER_SECONDS = r"\d{4}(?:[-_/.]\d\d){2}", r"(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)?"
_TIMES = (
    rf"(?:{_DATE}|\d{{8}})T\d{{4,6}}{_AFTER_SECONDS}",
    rf"{_DATE}(?:[-_T ]\d\d(?:[-_:.]\d\d){{1,2}}{_AFTER_SECONDS})?",
    rf"\d\d?(?::\d\d){{1,2}}{_AFTER_SECONDS}",
    r"\d\d(?:-\d\d){2,5}",
    r"\d{10}\.\d+",
)
_IDS = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{6,}|(?=[a-z]*\d)[a-z\d]{16,}"
# What changes from run to run: dates and times, UUIDs, hex ids, long ids with a digit, and process ids.
_VOLATILE = re.compile(rf"(?i)(?:(?<!\d)(?:{'|'.join(_TIMES)})|(?<![a-z\d])(?:{_IDS}))(?![a-z\d])|\d{{4,}}")
# The number of chunks is the model's choice, and only some releases can emit the synthetic agent's metric.
_UNCOUNTED = ("llm.chunk", "exception", agent.METRIC)
_LONGEST_NAME = 80
_DEEPEST = 50
_PAYLOADS = Content.INPUT_PAYLOADS | Content.OUTPUT_PAYLOADS

# What comes and goes with the release, whatever the program does; and the releases that lack it.
_PLAIN_SCOPE = "gen_ai has no span for a plain scope on 0.7.0"
_GRAPH_NODE = "Relay's deepagents integration opens no scope for a graph's node from 0.8"
_CANCELLED_CALL = "a cancelled call ends only from 0.7"
_CANCELLED_SCOPE = "a cancelled scope is marked as failed only from 0.7"
_TOOL_TURN = "the turn that hands in tool results is a step of its own only on 0.6"
_LACKS: dict[str, Callable[[Release], bool]] = {
    _PLAIN_SCOPE: lambda release: release.since("0.7") and not release.since("0.7.1"),
    _GRAPH_NODE: lambda release: release.since("0.8"),
    _CANCELLED_CALL: lambda release: not release.since("0.7"),
    _CANCELLED_SCOPE: lambda release: not release.since("0.7"),
    _TOOL_TURN: lambda release: True,  # our own trajectories leave it out on 0.6 too
}
Causes = Mapping[str, str]  # one of those, by the id of the scope's span
_SAYS_CANCELLED = re.compile(r"^(?:tool|LLM) execution cancelled$|\bRelayCallCancelled\b")  # Relay's words, or ours


class Node(NamedTuple):
    id: object
    parent: object
    name: str
    start: Any = 0
    has_failed: bool = False
    cause: str | None = None  # why another release may lack it
    facts: Facts = Facts()


@dataclass
class Tree:
    counts: Counter[Branch] = field(default_factory=Counter)  # in order of start
    failures: Counter[Branch] = field(default_factory=Counter)
    causes: Counter[tuple[Branch, str]] = field(default_factory=Counter)
    contents: dict[tuple[str, bool], Contents] = field(default_factory=dict)  # by name, and by whether they failed

    @property
    def content(self) -> Content:
        kinds: list[Content] = [kind for each in self.contents.values() for kind in each.content]
        return reduce(or_, kinds, Content.NONE)


class Changes(NamedTuple):
    missing: Counter[Branch]
    new: Counter[Branch]
    moved_from: Counter[Branch]
    moved_to: Counter[Branch]
    failing: Counter[Branch]
    no_longer_failing: Counter[Branch]


def steady(name: str) -> str:
    """Replaces what changes from run to run."""
    return _VOLATILE.sub("*", name)


def tree_of(kind: str, records: Sequence[Any], causes: Causes) -> Tree:
    nodes_of = _NODES.get(kind) or _of_spans
    nodes = sorted(nodes_of(kind, records, causes), key=lambda node: node.start)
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
        if node.cause:
            tree.causes[branch, node.cause] += 1
        facts = node.facts._replace(names=frozenset(map(steady, node.facts.names)))
        tree.contents.setdefault((branch[-1], node.has_failed), Contents()).add(facts)
    return tree


def difference(before: Tree, after: Tree) -> Changes:
    gone, come = before.counts - after.counts, after.counts - before.counts
    moved_from, moved_to = _named_alike(gone, come), _named_alike(come, gone)
    missing, new = gone - moved_from, come - moved_to
    here, there = after.failures - before.failures, before.failures - after.failures
    # A failure that has only moved is no change, and one of a span that is new or missing is told with that span.
    failing, no_longer_failing = here - _named_alike(here, there) - new, there - _named_alike(there, here) - missing
    return Changes(missing, new, moved_from, moved_to, failing, no_longer_failing)


def compare(before: Tree, after: Tree, old: Release, new: Release) -> tuple[Changes, dict[str, Counter[Branch]]]:
    """Gives the program's own changes, and Relay's by their cause."""
    changes = difference(before, after)
    known: dict[str, Counter[Branch]] = {}
    # A missing span is explained by the run that has it, and a missing failure by the run that lacks it.
    for branches, tree, lacking, is_status in (
        (changes.missing, before, new, False),
        (changes.new, after, old, False),
        (changes.failing, before, old, True),
        (changes.no_longer_failing, after, new, True),
    ):
        for (branch, cause), count in tree.causes.items():
            if branches[branch] and _LACKS[cause](lacking) and (cause == _CANCELLED_SCOPE) == is_status:
                explained = Counter({branch: min(count, branches[branch])})
                known.setdefault(cause, Counter()).update(explained)
                branches -= explained
    # What was below a scope that one release lacks has moved up for the same cause.
    parents = {branch for branches in known.values() for branch in branches}
    moved = (*changes.moved_from, *changes.moved_to)
    lifted = {branch[-1] for branch in moved if any(branch[:end] in parents for end in range(1, len(branch)))}
    for branch in moved:
        if branch[-1] in lifted:
            del changes.moved_from[branch], changes.moved_to[branch]
    return changes, known


def _named_alike(these: Counter[Branch], those: Counter[Branch]) -> Counter[Branch]:
    """Gives as many of `these` as have a namesake among `those`."""
    namesakes = Counter(branch[-1] for branch in those.elements())
    paired: Counter[Branch] = Counter()
    for branch, count in these.items():
        paired[branch] = min(count, namesakes[branch[-1]])
        namesakes[branch[-1]] -= paired[branch]
    return +paired


def causes_in(events: Sequence[Json]) -> Causes:
    """Finds the scopes that Relay itself adds or drops. Only events show that, so it is known for every output."""
    causes = {}
    for event in events:
        metadata = table(event.get("metadata"))
        if _SAYS_CANCELLED.search(str(metadata.get("otel.status_description"))):
            causes[_span_id(event["uuid"])] = _CANCELLED_CALL
        elif metadata.get("otel.status_code") == "UNSET":  # neither its end nor an Exception has closed the scope
            causes.setdefault(_span_id(event["uuid"]), _CANCELLED_SCOPE)
        elif event.get("category") == "agent" and "langchain_run_id" in metadata and "deepagents" in str(metadata):
            causes.setdefault(_span_id(event["uuid"]), _GRAPH_NODE)
    return causes


def _span_id(uuid: object) -> str:
    return str(uuid).replace("-", "")[-16:]


# The nodes of each kind of output


def _of_spans(kind: str, spans: Sequence[otlp.Span], causes: Causes) -> Iterator[Node]:
    for span in spans:
        proto, status = span.proto, span.proto.status
        cause = causes.get(_span_id(span.attributes.get("nemo_relay.uuid") or proto.span_id.hex()))
        if kind == "gen_ai" and "gen_ai.operation.name" not in span.attributes:
            cause = cause or _PLAIN_SCOPE
        attributes = span.attributes | {f"resource {key}": value for key, value in span.resource.items()}
        if status.code == otlp.OK_STATUS:
            attributes["the status OK"] = True
        facts = contents.of_attributes(attributes, has_error_text=bool(status.message))
        has_failed = status.code == otlp.ERROR_STATUS
        yield Node(proto.span_id, proto.parent_span_id, span.name, proto.start_time_unix_nano, has_failed, cause, facts)
        for mark in proto.events:
            if mark.name not in _UNCOUNTED:
                facts = contents.of_attributes(otlp.attributes(mark.attributes))
                yield Node(None, proto.span_id, mark.name, mark.time_unix_nano, facts=facts)


def _of_events(_: str, events: Sequence[Json], causes: Causes) -> Iterator[Node]:
    """As with spans, a scope counts once it has ended."""
    starts = {event["uuid"]: event for event in events if event.get("scope_category") == "start"}
    for event in events:
        if event.get("scope_category") == "start" or event["name"] in _UNCOUNTED:
            continue
        uuid, start = event["uuid"], starts.get(event["uuid"], event)
        has_failed = table(event.get("metadata")).get("otel.status_code") == "ERROR"
        cause, facts = causes.get(_span_id(uuid)), contents.of_events(start, event)
        yield Node(uuid, event.get("parent_uuid"), event["name"], start["timestamp"], has_failed, cause, facts)


def _of_trajectories(_: str, files: Sequence[Json], causes: Causes) -> Iterator[Node]:
    """Each file is a root. Its subagents' steps count as its own, since releases nest them differently."""
    for file in files:
        root, subagents = object(), list(_subagents(file))
        name = "trajectory" if file.get("steps") else "empty trajectory"
        facts = Facts(content=_PAYLOADS if table(file.get("extra")).get("observed_events") else Content.NONE)
        yield Node(root, None, name, cause=_cause(file, causes), facts=facts)
        for cause in (_cause(each, causes) for each in subagents):
            yield Node(None, root, "graph node" if cause == _GRAPH_NODE else "subagent", cause=cause)
        steps = [step for each in (file, *subagents) for step in each.get("steps") or ()]
        yield from _of_steps(sorted(steps, key=lambda step: str(step.get("timestamp"))), root, causes)


def _subagents(trajectory: Json) -> Iterator[Json]:
    for each in trajectory.get("subagent_trajectories") or ():
        yield each
        yield from _subagents(each)


def _cause(trajectory: Json, causes: Causes) -> str | None:
    return causes.get(_span_id(trajectory.get("trajectory_id") or trajectory.get("session_id")))


def _of_steps(steps: Sequence[Json], root: object, causes: Causes) -> Iterator[Node]:
    """Tool calls and results count apart from their steps, since releases differ in which step holds them."""
    follows_tools = False
    for step in steps:
        source, calls = step.get("source"), step.get("tool_calls") or ()
        results = table(step.get("observation")).get("results") or ()
        if any(each.get("subagent_trajectory_ref") for each in results) and not step.get("message"):
            continue  # it stands for a subagent
        cause = causes.get(_span_id(table(table(step.get("extra")).get("ancestry")).get("function_id")))
        if follows_tools and source == "user":
            yield Node(None, root, "user step after tools", cause=_TOOL_TURN, facts=contents.of_step(step))
        elif source != "system" or not results:
            yield Node(None, root, f"{source} step", cause=cause, facts=contents.of_step(step))
        for call in calls:
            facts = Facts(content=Content.TOOL_ARGUMENTS if call.get("arguments") else Content.NONE)
            yield Node(None, root, f"call of {call.get('function_name')}", cause=cause, facts=facts)
        for result in results:
            cause = causes.get(_span_id(table(result.get("extra")).get("event_uuid")))
            has_content = result.get("content") or table(result.get("extra")).get("tool_result")
            facts = Facts(content=Content.TOOL_RESULTS if has_content else Content.NONE)
            yield Node(None, root, "tool result", cause=cause, facts=facts)
        follows_tools = bool(calls or results)


def _of_log_records(_: str, records: Sequence[Any], _causes: Causes) -> Iterator[Node]:
    """A log record is a mark, and its body is the mark's data."""
    for record in records:
        data = {"nemo_relay.mark.data": True} if record.body.HasField("kvlist_value") else {}
        yield Node(None, None, "record", facts=contents.of_attributes(otlp.attributes(record.attributes) | data))


def _of_metrics(_: str, metrics: Sequence[Any], _causes: Causes) -> Iterator[Node]:
    """Each one counts once, since how often it is exported depends on how long the run takes."""
    return (Node(None, None, name) for name in sorted({metric.name for metric in metrics}))


_NODES: dict[str, Callable[[str, Sequence[Any], Causes], Iterator[Node]]] = {
    "atof": _of_events,
    "atif": _of_trajectories,
    "logs": _of_log_records,
    "metrics": _of_metrics,
}
