"""Lays the runs out side by side, one column a release."""

from collections.abc import Sequence

from relay_compat._releases import Release
from relay_compat._verify import judging, runs
from relay_compat._verify.arrivals import Arrival
from relay_compat._verify.program import deliveries, running
from relay_compat._verify.program.comparing import compare
from relay_compat._verify.program.deliveries import Delivery
from relay_compat._verify.program.trees import Branch, Difference, Tree
from relay_compat._verify.records import amount

Table = list[list[str]]
_MOST_BRANCHES = 60


def document_tables(done: Sequence[runs.Run]) -> list[Table]:
    """What arrived, and whether content was among it."""
    versions = [run.release.version for run in done]
    arrived, content = [_heading("Destination", versions)], [_heading("Did content arrive?", versions)]
    for row in judging.rows(done):
        destination = next(iter(row.values())).destination
        label = f"{destination.kind} {destination.target}"
        arrived.append([label, *(_arrival(row.get(version)) for version in versions)])
        content.append([label, *(_content(row.get(version)) for version in versions)])
    return [arrived, content] if len(arrived) > 1 else []


def program_tables(done: Sequence[running.Run], rows: Sequence[deliveries.Row]) -> list[Table]:
    """A summary, then the trees. Destinations that got the same trees share one table."""
    releases = [run.release for run in done]
    versions = [release.version for release in releases]
    summary = [_heading("", versions), ["exit code", *(_exit_code(run) for run in done)]]
    trees: dict[str, Table] = {}
    for row in rows:
        kind, target = deliveries.first(row).kind, deliveries.first(row).target
        summary.append([f"{kind} {target}", *(_delivery(row.get(version)) for version in versions)])
        lines = _tree_lines([row[version].tree if version in row else Tree() for version in versions], releases)
        if lines and kind not in ("atif", "logs"):
            heading = trees.setdefault(repr(lines), [_heading("", versions), *lines])[0]
            heading[0] = f"{heading[0]}, {kind}" if heading[0] else kind
    return [summary, *trees.values()]


def _heading(corner: str, versions: Sequence[str]) -> list[str]:
    return [corner, *(f"Relay {version}" for version in versions)]


def _exit_code(run: running.Run) -> str:
    if not run.was_run:
        return "not run"
    return "timed out" if run.exit_code is None else str(run.exit_code)


def _arrival(arrival: Arrival | None) -> str:
    if arrival is None:
        return "-"
    if arrival.received is None:
        return "sent, not counted"
    parts = [amount(arrival.received, arrival.destination.kind), *sorted(arrival.services)]
    if arrival.faults is not None:
        parts.append("NOT conforming" if arrival.faults else "conforming")
    return ", ".join(parts)


def _content(arrival: Arrival | None) -> str:
    if arrival is None or not arrival.received:
        return "-"
    return "yes" if arrival.canaries else "no"


def _delivery(delivery: Delivery | None) -> str:
    if delivery is None:
        return "-"
    if not delivery.received:
        return "nothing"
    return f"{amount(delivery.received, delivery.kind)}, {'content' if delivery.has_content else 'no content'}"


def _tree_lines(trees: Sequence[Tree], releases: Sequence[Release]) -> Table:
    """Each tree is held against the first. Of a long one, what differs is kept."""
    differences = [
        compare(trees[0], tree, releases[0], release)[0] for tree, release in zip(trees, releases, strict=True)
    ]
    cells = {
        branch: [_branch(branch, tree, found) for tree, found in zip(trees, differences, strict=True)]
        for branch in _parents_first(trees)
    }
    differing = [branch for branch, row in cells.items() if len(set(row)) > 1]
    wanted = dict.fromkeys(branch[:end] for branch in (*differing, *cells) for end in range(1, len(branch) + 1))
    shown = set(list(wanted)[:_MOST_BRANCHES])
    lines = [["  " * len(branch) + branch[-1], *row] for branch, row in cells.items() if branch in shown]
    if len(lines) < len(cells):
        lines.append([f"  and {len(cells) - len(lines)} more; --format json has all", *("" for _ in trees)])
    return lines


def _parents_first(trees: Sequence[Tree]) -> list[Branch]:
    branches = dict.fromkeys(branch for tree in trees for branch in tree.counts)
    rank = {branch: index for index, branch in enumerate(branches)}
    return sorted(rank, key=lambda branch: [rank.get(branch[: end + 1], 0) for end in range(len(branch))])


def _branch(branch: Branch, tree: Tree, found: Difference) -> str:
    count = tree.counts[branch]
    notes = {
        "MISSING": found.missing[branch],
        "moved away": found.moved_from[branch],
        "moved here": found.moved_to[branch],
        "new": found.new[branch],
        "FAILED" if found.failing[branch] else "failed": tree.failures[branch],
    }
    said = [note if number == count or not count else f"{number} {note}" for note, number in notes.items() if number]
    return ", ".join([str(count), *said] if count else said) or "-"
