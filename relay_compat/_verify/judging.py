"""Judges the runs: is everything there, and is it the same on every release?"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from relay_compat._findings import Finding, Severity
from relay_compat._verify import leaks, workload
from relay_compat._verify.arrivals import Arrival
from relay_compat._verify.runs import Run
from relay_compat._verify.wording import listed

Row = dict[str, Arrival]  # one destination, by release


def _counted_alike(arrival: Arrival) -> dict[str, int]:
    """One release's gen_ai has no span for a plain scope, which is listed as known; and only some can emit a metric."""
    exempt = {"gen_ai": workload.STEP, "atof": workload.METRIC}.get(arrival.destination.kind)
    return {name: count for name, count in (arrival.names or {}).items() if name != exempt}


_ALIKE: Mapping[str, Callable[[Arrival], list[str]]] = {
    "what arrived": lambda arrival: [f"{count} {name}" for name, count in sorted(_counted_alike(arrival).items())],
    "the service name": lambda arrival: sorted(arrival.services),
    "the scope name": lambda arrival: sorted(arrival.scopes),
    "the URL path": lambda arrival: sorted(arrival.paths),
}


def rows(runs: Sequence[Run]) -> list[Row]:
    table: dict[tuple[object, ...], Row] = {}
    for run in runs:
        seen: Counter[tuple[str, ...]] = Counter()
        for arrival in run.arrivals:
            identity = arrival.destination.identity
            seen[identity] += 1
            table.setdefault((identity, seen[identity]), {})[run.release.version] = arrival
    return list(table.values())


def judge(runs: Sequence[Run], allow_loss: bool) -> list[Finding]:
    said = [finding for run in runs for finding in run.findings]
    return list(dict.fromkeys([*said, *_of_destinations(runs, allow_loss), *leaks.judge(runs)]))


def reservation(runs: Sequence[Run]) -> str:
    """What the last line must add to "verified"."""
    names = list(dict.fromkeys(name for run in runs for name in run.not_started))
    return f"without {listed(names)}" if names else ""


def _of_destinations(runs: Sequence[Run], allow_loss: bool) -> Iterator[Finding]:
    performed = [run.release.version for run in runs if run.arrivals]
    for row in rows(runs):
        destination = next(iter(row.values())).destination
        origin = destination.table.origin
        verdicts = [*_each_alone(row), *_side_by_side(row)]
        if absent := [release for release in performed if release not in row]:
            verdicts.append(("warning" if allow_loss else "error", "releases-differ", f"is unused on {listed(absent)}"))
        for severity, code, message in verdicts:
            subject = f"{destination.kind} to {destination.target}"
            yield Finding(code, f"{subject} {message}", severity, origin.field, origin.path)


def _each_alone(row: Row) -> Iterator[tuple[Severity, str, str]]:
    for release, arrival in row.items():
        if arrival.received == 0:
            yield "error", "telemetry-missing", f"got nothing on Relay {release}"
        elif lacking := [*arrival.missing, *(f"the {name} header" for name in sorted(arrival.missing_headers))]:
            yield "error", "telemetry-missing", f"didn't get {listed(lacking)} on Relay {release}"
        if arrival.faults:
            yield "error", "nonconforming-spans", f"on Relay {release}: {'; '.join(arrival.faults[:3])}"


def _side_by_side(row: Row) -> Iterator[tuple[Severity, str, str]]:
    whole = {release: arrival for release, arrival in row.items() if arrival.received}
    for aspect, value_of in _ALIKE.items():
        values = {release: ", ".join(value_of(arrival)) for release, arrival in whole.items()}
        if len(set(values.values())) > 1:
            each = "; ".join(f"{release}: {value}" for release, value in values.items())
            yield "error", "releases-differ", f"differs in {aspect} ({each})"
    details = {release: set(arrival.attributes) for release, arrival in whole.items()}
    for release, arrival in whole.items():
        if workload.STEP in (arrival.names or ()):
            details[release].add("a span for a plain scope")
    groups: dict[tuple[str, ...], list[str]] = {}
    for detail in sorted(set().union(*details.values())):
        groups.setdefault(tuple(release for release in details if detail in details[release]), []).append(detail)
    for releases, only in groups.items():
        if len(releases) < len(whole):
            yield "info", "known-difference", f"has {listed(only)} only on {listed(releases)}"
