"""Judges a program's runs: did each destination get something, and on the later releases what it got on the first?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from relay_compat._findings import Finding, error, info, warning
from relay_compat._releases import Release
from relay_compat._verify.program import relays_own
from relay_compat._verify.program.deliveries import Delivery, Row, first
from relay_compat._verify.program.trees import Branch, Difference, Tree, difference
from relay_compat._verify.wording import listed

_OFTEN_UNUSED = ("atif", "logs", "metrics")  # a program may well have no agent scope, mark or metric
_LISTED_NAMES = 6


def judge(rows: Sequence[Row], releases: Sequence[Release], hint: str) -> Iterator[Finding]:
    """`hint` is the remedy for what is lost."""
    heard = [each for each in releases if any(_received(row, each) for row in rows)]
    for release in releases:
        if release not in heard:
            yield error("telemetry-missing", f"nothing arrived anywhere on Relay {release}", hint=hint)
    for row in rows:
        subject = f"{first(row).kind} to {first(row).target}"
        yield from _each_alone(subject, row, heard, hint)
        delivering = [each for each in releases if _received(row, each)]
        for base, other in product(delivering[:1], delivering[1:]):
            yield from _trees(subject, row, base, other, hint)
            yield from _addresses(subject, row[base.version], row[other.version], other)


def compare(before: Tree, after: Tree, base: Release, other: Release) -> tuple[Difference, dict[str, Counter[Branch]]]:
    """The program's own differences, and Relay's by their cause."""
    found = difference(before, after)
    by_cause: dict[str, Counter[Branch]] = {}
    for branches, tree, explains, release in (
        (found.missing, before, relays_own.explains_absence, other),
        (found.new, after, relays_own.explains_absence, base),
        (found.failing, after, relays_own.explains_failure, base),
    ):
        for branch in list(branches):
            if (trait := tree.traits.get(branch)) and explains(trait, release):
                by_cause.setdefault(trait, Counter())[branch] += branches.pop(branch)
    return found, by_cause


def _received(row: Row, release: Release) -> bool:
    return release.version in row and row[release.version].received > 0


def _each_alone(subject: str, row: Row, releases: Sequence[Release], hint: str) -> Iterator[Finding]:
    is_unused = first(row).kind in _OFTEN_UNUSED and not any(each.received for each in row.values())
    has_delivered = False
    for release in releases:
        delivery = row.get(release.version)
        if delivery and delivery.received:
            has_delivered = True
            if delivery.has_content and delivery.forbids_content:
                yield error("content-leaked", f"{subject} got content on Relay {release}, but asked for none")
        elif is_unused:
            yield warning("telemetry-missing", f"{subject} got nothing on Relay {release}, so it is unchecked")
        elif delivery or has_delivered:
            yield error("telemetry-missing", f"{subject} got nothing on Relay {release}", hint=hint)
        else:
            yield warning("releases-differ", f"{subject} is no destination on Relay {release}, but is on another")


def _trees(subject: str, row: Row, base: Release, other: Release, hint: str) -> Iterator[Finding]:
    found, by_cause = compare(row[base.version].tree, row[other.version].tree, base, other)
    where = f"{subject}, on Relay {other} against {base}"
    if found.missing:
        yield error("spans-missing", f"{where}: missing {_names(found.missing)}", hint=hint)
    if found.failing:
        yield error("spans-failing", f"{where}: failing only here: {_names(found.failing)}", hint=hint)
    if found.moved_to:
        yield warning("spans-moved", f"{where}: under another parent: {_names(found.moved_to)}")
    if found.new:
        yield info("spans-new", f"{where}: new: {_names(found.new)}")
    for cause, branches in by_cause.items():
        yield info("known-difference", f"{where}: {_names(branches)}: {cause}")


def _addresses(subject: str, before: Delivery, after: Delivery, release: Release) -> Iterator[Finding]:
    aspects = {
        "target": ([before.target], [after.target]),
        "service name": (before.services, after.services),
        "URL path": (before.paths, after.paths),
    }
    for aspect, (old, new) in aspects.items():
        if old != new:
            message = f"{subject}: the {aspect} is {listed(new)} on Relay {release}, not {listed(old)}"
            yield warning("releases-differ", message)


def _names(branches: Counter[Branch]) -> str:
    counts = Counter(branch[-1] for branch in branches.elements())
    return listed([name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()], _LISTED_NAMES)
