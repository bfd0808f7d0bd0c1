"""What each destination got in one run, and which destinations of different runs are the same."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from google.protobuf.message import DecodeError

from relay_compat._document.destinations import Destination
from relay_compat._document.models import AtofFile, Otlp, SpanFile
from relay_compat._findings import Finding, Severity
from relay_compat._secrets import mask_urls
from relay_compat._verify import otlp
from relay_compat._verify.capture import Capture, Target
from relay_compat._verify.receivers import Request
from relay_compat._verify.redirecting import described
from relay_compat._verify.trees import Causes, Tree, causes_in, steady, tree_of

_DECODERS: dict[str, Callable[[bytes], Iterable[Any]]] = {
    "atof": lambda body: (json.loads(line) for line in body.splitlines() if line.strip()),
    "atif": lambda body: [json.loads(body)],
    "logs": otlp.log_records,
    "metrics": otlp.metrics,
    **dict.fromkeys(otlp.PROJECTIONS, lambda body: otlp.spans([body])),
}


@dataclass
class Delivery:
    """What one destination got in one run."""

    destination: Destination
    target: str  # as it is shown
    records: list[Any]  # events, trajectories, spans, log records or metrics
    tree: Tree
    has_content: bool
    bodies: list[bytes] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    is_counted: bool = True  # false for one that Relay has sent to itself
    conforms: bool | None = None  # known only of the synthetic agent's spans

    @property
    def kind(self) -> str:
        return self.destination.kind

    @property
    def received(self) -> int:
        return len(self.records)

    @property
    def addressing(self) -> dict[str, list[str]]:
        """What a backend files its spans under."""
        is_spans = self.kind in otlp.PROJECTIONS
        spans, requests = (self.records, self.requests) if is_spans else ([], [])
        return {
            "target": [self.target],
            "service name": sorted({mask_urls(span.service) for span in spans}),
            "scope name": sorted({span.scope for span in spans}),
            "URL path": sorted({mask_urls(request.path.partition("?")[0]) for request in requests}),
        }

    def finding(self, severity: Severity, code: str, message: str, hint: str | None = None) -> Finding:
        origin = self.destination.table.origin
        return Finding(code, f"{self.kind} to {self.target} {message}", severity, origin.field, origin.path, hint=hint)

    def to_dict(self) -> dict[str, Any]:
        counts, failures = self.tree.counts, self.tree.failures
        return {
            "kind": self.kind,
            "target": self.target,
            "received": self.received if self.is_counted else None,
            "service_name": min(self.addressing["service name"], default=None),
            "conforms": self.conforms,
            "content": self.has_content if self.is_counted else None,
            "tree": [{"path": path, "count": count, "failed": failures[path]} for path, count in counts.items()],
        }


def collect(capture: Capture, *, is_synthetic: bool) -> tuple[Delivery, list[Delivery]]:
    """Reads all the events of a run, and what each of its destinations got."""
    events = _read("(no destination)", [Target(described("atof", AtofFile, {}), capture.events_folder)], None)
    causes, order = causes_in(events.records), list(capture.expected)
    groups: dict[tuple[str, ...], list[Target]] = {}
    for target in capture.targets:
        destination = target.destination
        is_made_up = destination.file is not None and not is_synthetic
        key = (destination.kind, _steady_path(destination)) if is_made_up else destination.identity
        groups.setdefault(key, []).append(target)
    ranked = []
    for group in groups.values():
        destination = group[0].destination
        name = destination.target if is_synthetic or destination.file is None else _steady_path(destination)
        ranks = [order.index(each.destination.identity) for each in group if each.destination.identity in order]
        if (delivery := _read(name, group, causes)).received or ranks:
            ranked.append((min(ranks, default=len(order)), delivery))
    return events, [delivery for _, delivery in sorted(ranked, key=lambda pair: pair[0])]


def _steady_path(destination: Destination) -> str:
    """Spells a file alike whether `activate` has made it absolute or not, and whatever id or time is in its name."""
    return steady(_relative(destination))


def _relative(destination: Destination) -> str:
    return destination.target.removeprefix(f"{Path.cwd()}/").removeprefix("./")


def _read(name: str, targets: Sequence[Target], causes: Causes | None) -> Delivery:
    destination = targets[0].destination
    requests = [request for target in targets for request in target.requests]
    bodies = [*(body for target in targets for body in _files(target))]
    bodies += [_as_protobuf(request, destination) for request in requests]
    records = [record for body in bodies for record in _whole(_DECODERS[destination.kind], body)]
    tree = tree_of(destination.kind, records, causes_in(records) if causes is None else causes)
    is_counted = bool(targets[0].folder or targets[0].receiver)
    return Delivery(destination, name, records, tree, bool(tree.content), bodies, requests, is_counted)


def _files(target: Target) -> Iterator[bytes]:
    """Reads each file, or of a span file each request."""
    table = target.destination.table
    for path in sorted(target.folder.rglob("*")) if target.folder else ():
        if path.is_file() and isinstance(table, SpanFile):
            yield from _whole(lambda body: otlp.requests_in_file(body, table.format), path.read_bytes())
        elif path.is_file():
            yield path.read_bytes()


def _as_protobuf(request: Request, destination: Destination) -> bytes:
    if isinstance(destination.table, Otlp) and "json" in request.headers.get("content-type", ""):
        return otlp.from_json(request.body, destination.kind)
    return request.body


def _whole(decode: Callable[[bytes], Iterable[Any]], body: bytes) -> Iterator[Any]:
    """Gives the records that are whole. A process that was killed leaves its last one cut off."""
    with suppress(ValueError, DecodeError):
        yield from decode(body)


Row = dict[str, Delivery]  # one destination, by the name of each run that has it


def rows(by_run: Mapping[str, Sequence[Delivery]]) -> list[Row]:
    """Pairs the runs' destinations. One whose folder, port or name is made up afresh pairs with a spare one like it."""
    table: list[Row] = []
    for run, deliveries in by_run.items():
        unpaired = list(deliveries)
        for key in (lambda each: (each.kind, each.target), _likeness, _form):
            for delivery in unpaired.copy():
                spare = (row for row in table if run not in row and key(first(row)) == key(delivery))
                if (row := next(spare, None)) is not None:
                    row[run] = delivery
                    unpaired = [each for each in unpaired if each is not delivery]
        table += [{run: delivery} for delivery in unpaired]
    return table


def first(row: Row) -> Delivery:
    return next(iter(row.values()))


def _likeness(delivery: Delivery) -> tuple[str, str]:
    target = delivery.target
    return delivery.kind, re.sub(r":\d+", "", target) if "://" in target else PurePath(target).name


def _form(delivery: Delivery) -> tuple[object, ...]:
    """A made-up name, such as a temporary file's, keeps its length and its suffix. A default in its place doesn't."""
    if delivery.destination.file is None:
        return _likeness(delivery)
    path = _relative(delivery.destination)
    return delivery.kind, len(path), PurePath(path).suffix
