"""What each of a program's destinations got in one run, and which ones of different runs are the same."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from relay_compat._document.destinations import Destination
from relay_compat._secrets import mask_urls
from relay_compat._verify import records
from relay_compat._verify.conformance import PROJECTIONS
from relay_compat._verify.places import Place
from relay_compat._verify.program.content import has_content
from relay_compat._verify.program.trees import Tree, steady, tree_of


@dataclass
class Delivery:
    kind: str
    target: str
    received: int
    tree: Tree
    services: list[str]
    paths: list[str]
    has_content: bool
    forbids_content: bool

    def to_dict(self) -> dict[str, Any]:
        tree = self.tree
        return {
            "kind": self.kind,
            "target": self.target,
            "received": self.received,
            "service_name": min(self.services, default=None),
            "conforms": None,
            "content": self.has_content,
            "tree": [
                {"path": path, "count": count, "failed": tree.failures[path]} for path, count in tree.counts.items()
            ],
        }


Row = dict[str, Delivery]  # one destination, by release


def collect(places: Iterable[Place], expected: Collection[tuple[str, ...]]) -> list[Delivery]:
    """Files that differ only by a process id or a time count as one."""
    groups: dict[tuple[str, str], list[Place]] = {}
    for place in places:
        groups.setdefault((place.real.kind, _target(place.real)), []).append(place)
    return [
        delivery
        for (kind, target), group in groups.items()
        if (delivery := read(kind, target, group)).received or any(each.real.identity in expected for each in group)
    ]


def read(kind: str, target: str, places: Sequence[Place]) -> Delivery:
    arrived, paths = [], set()
    for place in places:
        requests = records.requests_for(place)
        arrived += records.decoded(kind, records.bodies(place, requests))
        if kind in PROJECTIONS:
            paths |= {request.path.partition("?")[0] for request in requests}
    services = {mask_urls(span.service) for span in arrived} if kind in PROJECTIONS else set()
    forbids = any(getattr(place.real.table, "capture_content", None) is False for place in places)
    tree = tree_of(kind, arrived)
    return Delivery(
        kind, target, len(arrived), tree, sorted(services), sorted(paths), has_content(kind, arrived), forbids
    )


def rows(by_release: dict[str, list[Delivery]]) -> list[Row]:
    """A target whose folder or port is made up afresh in each run pairs with a spare one that is otherwise like it."""
    table: list[Row] = []
    for release, deliveries in by_release.items():
        known = {(each.kind, each.target): row for row in table for each in row.values()}
        strays = []
        for delivery in deliveries:
            row = known.get((delivery.kind, delivery.target))
            if row is None or release in row:
                strays.append(delivery)
            else:
                row[release] = delivery
        for delivery in strays:
            spare = (row for row in table if release not in row and _likeness(first(row)) == _likeness(delivery))
            if (row := next(spare, None)) is None:
                table.append(row := {})
            row[release] = delivery
    return table


def first(row: Row) -> Delivery:
    return next(iter(row.values()))


def _likeness(delivery: Delivery) -> tuple[str, str]:
    target = delivery.target
    return delivery.kind, re.sub(r":\d+", "", target) if "://" in target else PurePath(target).name


def _target(destination: Destination) -> str:
    """`activate` makes a file's path absolute, and Relay by itself doesn't."""
    if destination.file is None:
        return destination.target
    return steady(destination.target.removeprefix(f"{Path.cwd()}/").removeprefix("./"))
