"""Judges the canaries: does one release let through what another removes, or a destination get what it declined?"""

from collections.abc import Iterable, Iterator, Sequence

from relay_compat._findings import Finding, error, info, warning
from relay_compat._verify.canaries import SPOTS, Canary
from relay_compat._verify.runs import Run
from relay_compat._verify.wording import listed


def judge(runs: Sequence[Run]) -> Iterator[Finding]:
    performed = [run for run in runs if run.in_events is not None]
    for run in performed:
        yield from _unwanted_content(run)
        for untested in run.planted.untested:
            yield warning("not-checked", "got no canary: verify can't make up a text that it catches", field=untested)
    for profile in dict.fromkeys(each.profile for run in performed for each in run.planted.canaries if each.profile):
        yield from _redaction(profile, performed)


def _unwanted_content(run: Run) -> Iterator[Finding]:
    for arrival in run.arrivals:
        destination, origin = arrival.destination, arrival.destination.table.origin
        if arrival.canaries and getattr(destination.table, "capture_content", None) is False:
            got = f"got the {_spots(arrival.canaries)} on Relay {run.release}"
            message = f"{destination.kind} to {destination.target} asks for no content, but {got}"
            yield error("content-leaked", message, field=origin.field, path=origin.path)


def _redaction(profile: str, runs: Sequence[Run]) -> Iterator[Finding]:
    removed = {run.release.version: _of(profile, run.removed) for run in runs}
    removable, unremoved = set().union(*removed.values()), set[Canary]()
    for run in runs:
        leaked = _of(profile, (canary for arrival in run.arrivals for canary in arrival.canaries))
        unremoved |= leaked - removable
        if differing := leaked & removable:
            others = listed([version for version in removed if removed[version] & differing])
            message = f"Relay {run.release} lets a canary through in the {_spots(differing)}; {others} removed it"
            yield error("redaction-differs", message, field=profile)
    if unremoved:
        yield warning(
            "canary-not-removed", f"no release tried removes a canary from the {_spots(unremoved)}", field=profile
        )
    kept_in = {each.spot for run in runs for each in _of(profile, run.in_events or ())}
    if everywhere := [each for each in removable if each.spot not in kept_in]:
        yield info(
            "canaries-removed", f"each release removes the canaries from the {_spots(everywhere)}", field=profile
        )


def _of(profile: str, canaries: Iterable[Canary]) -> set[Canary]:
    return {each for each in canaries if each.profile == profile}


def _spots(canaries: Iterable[Canary]) -> str:
    names = {each.spot for each in canaries}
    return listed([spot for spot in SPOTS if spot in names], most=len(SPOTS))
