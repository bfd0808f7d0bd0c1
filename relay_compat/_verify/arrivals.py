"""What a destination got of the synthetic agent's run, keeping only what is safe to show."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Remote
from relay_compat._secrets import mask_urls
from relay_compat._verify import conformance, records, workload
from relay_compat._verify.canaries import Canary, found_in
from relay_compat._verify.places import Place
from relay_compat._verify.receivers import Request

_NAME_OF: dict[str, Callable[[Any], str]] = {
    "atof": lambda event: event["name"],
    "atif": records.trajectory_name,
    "logs": lambda _: "record",
    "metrics": lambda metric: metric.name,
}
_REQUIRED = {
    "atof": (*conformance.REQUIRED_SPANS, workload.STEP, workload.MARK),
    "atif": ("trajectory",),
    "logs": ("record",),
    "metrics": (workload.METRIC,),
}


@dataclass
class Arrival:
    destination: Destination
    names: Counter[str] | None  # of what arrived; None where it couldn't be watched
    services: set[str] = field(default_factory=set)
    scopes: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    missing_headers: set[str] = field(default_factory=set)
    canaries: set[Canary] = field(default_factory=set)
    faults: list[str] | None = None  # against its projection, if it has one

    @property
    def received(self) -> int | None:
        return None if self.names is None else self.names.total()

    @property
    def missing(self) -> list[str]:
        required = _REQUIRED.get(self.destination.kind, conformance.REQUIRED_SPANS)
        return [name for name in required if self.names is not None and name not in self.names]

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.destination.kind,
            "target": self.destination.target,
            "received": self.received,
            "service_name": min(self.services, default=None),
            "conforms": None if self.faults is None else not self.faults,
            "content": None if self.names is None else bool(self.canaries),
        }


def read(place: Place, requests: list[Request], planted: list[Canary]) -> Arrival:
    destination = place.real
    if not (place.folder or place.receiver):
        return Arrival(destination, None)
    bodies = records.bodies(place, requests)
    arrived = records.decoded(destination.kind, bodies)
    arrival = Arrival(destination, Counter(map(_NAME_OF.get(destination.kind, conformance.subject), arrived)))
    arrival.canaries = found_in(planted, bodies)
    if isinstance(table := destination.table, Remote):
        sent = [name.lower() for name in (*table.headers, *table.header_env, *table.header_file)]
        arrival.missing_headers = {name for name in sent for request in requests if name not in request.headers}
        arrival.paths = {request.path.partition("?")[0] for request in requests}
    if destination.kind in conformance.PROJECTIONS and arrived:
        arrival.services, arrival.scopes = (
            {mask_urls(span.service) for span in arrived},
            {span.scope for span in arrived},
        )
        arrival.attributes = {key for span in arrived for key in span.attributes}
        arrival.faults = [*conformance.faults(destination.kind, arrived)]
    return arrival
