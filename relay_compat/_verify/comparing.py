"""Judges the runs: did each destination get something, and on the later releases what it got on the first?"""

import signal
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from math import isclose
from typing import NamedTuple, TypeVar

from relay_compat._findings import Finding, Severity, error, info, warning
from relay_compat._plan.content import Content
from relay_compat._text import listed
from relay_compat._verify import contents, deliveries, trees
from relay_compat._verify.deliveries import Delivery, Row, first
from relay_compat._verify.running import Program, Run
from relay_compat._verify.trees import Branch, Tree
from relay_compat._written_for.callers import AUTO

_OFTEN_UNUSED = ("atif", "logs", "metrics")  # a program may well have no agent scope, mark or metric
_CRASHES = (-signal.SIGABRT, -signal.SIGSEGV)
_LISTED_NAMES = 6
_Held = TypeVar("_Held")


class Change(Enum):
    MISSING = auto()
    FAILING = auto()
    NO_LONGER_FAILING = auto()
    MOVED = auto()
    NEW = auto()
    USAGE_LOST = auto()
    USAGE_LOWER = auto()
    USAGE_HIGHER = auto()
    CONTENT_LOST = auto()
    CONTENT_NEW = auto()
    ATTRIBUTES_LOST = auto()
    ATTRIBUTES_NEW = auto()
    ADDRESSING = auto()
    DESTINATION_LOST = auto()
    DESTINATION_NEW = auto()
    DESTINATION_UNUSED = auto()


Rules = Mapping[Change, tuple[Severity, str]]

# The first run is today's, and the others are tomorrow's.
PROGRAM_RULES: Rules = {
    Change.MISSING: ("error", "spans-missing"),
    Change.FAILING: ("error", "spans-failing"),
    Change.NO_LONGER_FAILING: ("error", "status-missing"),
    Change.MOVED: ("warning", "spans-moved"),
    Change.NEW: ("info", "spans-new"),
    Change.USAGE_LOST: ("error", "usage-missing"),
    Change.USAGE_LOWER: ("error", "usage-changed"),
    Change.USAGE_HIGHER: ("warning", "usage-changed"),
    Change.CONTENT_LOST: ("error", "content-missing"),
    Change.CONTENT_NEW: ("error", "content-added"),
    Change.ATTRIBUTES_LOST: ("error", "attributes-missing"),
    Change.ATTRIBUTES_NEW: ("info", "attributes-new"),
    Change.ADDRESSING: ("warning", "releases-differ"),
    Change.DESTINATION_LOST: ("error", "telemetry-missing"),
    Change.DESTINATION_NEW: ("warning", "releases-differ"),
    Change.DESTINATION_UNUSED: ("warning", "telemetry-missing"),
}


def document_rules(allow_loss: bool) -> Rules:
    """Under the synthetic agent the releases are peers, and an attribute that only some have is Relay's own doing."""
    is_unequal: tuple[Severity, str] = ("error", "releases-differ")
    is_left_out: tuple[Severity, str] = ("warning", "releases-differ") if allow_loss else is_unequal
    return {
        **dict.fromkeys(Change, is_unequal),
        **dict.fromkeys((Change.DESTINATION_LOST, Change.DESTINATION_NEW), is_left_out),
        **dict.fromkeys((Change.ATTRIBUTES_LOST, Change.ATTRIBUTES_NEW), ("info", "known-difference")),
        Change.CONTENT_LOST: ("warning", "content-missing"),
        Change.CONTENT_NEW: ("warning", "content-added"),
        Change.DESTINATION_UNUSED: ("error", "telemetry-missing"),
    }


class Verdict(NamedTuple):
    runs: list[Run]
    findings: list[Finding]
    reservation: str  # what a green result leaves unchecked, for the last line


def judge_program(program: Program, runs: list[Run]) -> Verdict:
    """Judges a user's program. One that has no destination today is judged by its events."""
    findings, reservation = [finding for run in runs for finding in run.findings], ""
    today = runs[0]
    if today.is_baseline and today.exit_code in _CRASHES and any(each.received for each in today.deliveries):
        findings = [_excused(each) if each in today.findings else each for each in findings]
    has_none = not any(run.deliveries for run in runs)
    if has_none or (today.is_baseline and not today.deliveries):
        for run in runs:
            run.deliveries[:0] = [run.events] if run.events and run.events.received else []
    if has_none and any(run.deliveries for run in runs):
        reservation = "for its events only: the program has no destination"
        message = "the program starts no exporter, so its events were compared, but not where they go"
        findings = [each for each in findings if each.code != "exports-nothing"]
        findings.append(warning("exports-nothing", message, hint="name the document that it is to run under, as FILE"))
        # The events don't show that its own plugin never started.
        findings = [replace(each, severity="error") if each.code == "relay-refused" else each for each in findings]
    hint = "--show-output may show the cause"
    if not (program.launch and program.launch.is_adapted):
        hint += ", and --written-for LINE gives the program the API of its own line"
    elif program.launch.line == AUTO:
        hint += ", and --written-for LINE helps where a package's range allows more than its code can take"
    findings += judge(runs, PROGRAM_RULES, hint)
    unchecked = "the values of attributes, whether the real destinations take the data, and code that no run reached"
    return Verdict(runs, list(dict.fromkeys([*findings, info("not-checked", unchecked)])), reservation)


def _excused(finding: Finding) -> Finding:
    """By itself, Relay now and then crashes as the interpreter ends. That is no fault of the move."""
    return replace(finding, severity="warning") if finding.code == "run-failed" else finding


def rows_of(runs: Sequence[Run]) -> list[Row]:
    return deliveries.rows({run.name: run.deliveries for run in runs})


def judge(runs: Sequence[Run], rules: Rules, hint: str | None = None) -> Iterator[Finding]:
    """Judges what arrived. `hint` is the remedy for spans that are lost."""
    heard = [run for run in runs if any(each.received or not each.is_counted for each in run.deliveries)]
    for run in runs:
        if run.was_run and all(run is not each for each in heard):
            make = warning if run.is_baseline and heard else error
            yield make("telemetry-missing", f"nothing arrived anywhere on Relay {run.name}", hint=hint)
    for row in rows_of(runs):
        yield from _each_alone(row, heard, rules, hint)
        today, *later = [run for run in runs if run.name in row and row[run.name].received] or [runs[0]]
        for run in later:
            before, after = row[today.name], row[run.name]
            where = f"on Relay {run.name} against {today.name}"
            changes, known = trees.compare(before.tree, after.tree, today.release, run.release)
            found = (*_of_shape(changes), *_inside(before.tree, after.tree), *_of_addressing(before, after))
            for change, what in found:
                remedy = _REMEDIES.get(change) or (hint if change in (Change.MISSING, Change.FAILING) else None)
                yield first(row).finding(*rules[change], f"{where}: {what}", remedy)
            for cause, branches in known.items():
                yield first(row).finding("info", "known-difference", f"{where}: {_names(branches)}: {cause}")


_REMEDIES = {
    Change.USAGE_LOWER: "if a real model's usage differs from run to run, add --ignore usage-changed",
    Change.CONTENT_NEW: "`capture_content = false` keeps content from an endpoint",
}


def _each_alone(row: Row, runs: Sequence[Run], rules: Rules, hint: str | None) -> Iterator[Finding]:
    subject = first(row)
    is_unused = not any(each.received for each in row.values())
    has_delivered = False
    for run in runs:
        delivery, where = row.get(run.name), f"on Relay {run.name}"
        if delivery and (delivery.received or not delivery.is_counted):
            has_delivered = True
            if delivery.has_content and getattr(delivery.destination.table, "capture_content", None) is False:
                yield subject.finding("error", "content-leaked", f"got content {where}, but asked for none")
        elif is_unused and subject.kind in _OFTEN_UNUSED:
            yield subject.finding(*rules[Change.DESTINATION_UNUSED], "got nothing on any release, so it is unchecked")
        elif delivery:
            severity: Severity = "warning" if run.is_baseline else "error"  # the later runs have findings of their own
            yield subject.finding(severity, "telemetry-missing", f"got nothing {where}", hint)
        elif has_delivered:
            yield subject.finding(*rules[Change.DESTINATION_LOST], f"is no destination {where}, and got nothing", hint)
        else:
            yield subject.finding(*rules[Change.DESTINATION_NEW], f"is no destination {where}, but is on another")


def _of_shape(changes: trees.Changes) -> Iterator[tuple[Change, str]]:
    for change, words, branches in (
        (Change.MISSING, "missing", changes.missing),
        (Change.FAILING, "failing only here:", changes.failing),
        (Change.NO_LONGER_FAILING, "no longer marked as failed:", changes.no_longer_failing),
        (Change.MOVED, "under another parent:", changes.moved_to),
        (Change.NEW, "new:", changes.new),
    ):
        if branches:
            yield change, f"{words} {_names(branches)}"


_INSIDE = {
    Change.USAGE_LOST: "lost token counts or cost:",
    Change.USAGE_LOWER: "lower token counts or cost:",
    Change.USAGE_HIGHER: "higher token counts or cost:",
    Change.CONTENT_LOST: "lost content:",
    Change.ATTRIBUTES_LOST: "lost attributes:",
    Change.ATTRIBUTES_NEW: "new attributes:",
    Change.CONTENT_NEW: "new content:",
}


def _inside(before: Tree, after: Tree) -> Iterator[tuple[Change, str]]:
    """Compares the spans of each name. One that is new may hold the kinds of content that any other did."""
    found: dict[Change, tuple[dict[str, None], dict[str, None]]] = {}  # what has changed, and in which spans
    unheard = contents.beyond(before.content, after.content)
    for key, new in after.contents.items():
        changes = [*_of_contents(before.contents[key], new)] if key in before.contents else []
        changes += [(Change.CONTENT_NEW, contents.in_words(kind)) for kind in new.content if kind in unheard]
        for change, what in changes:
            things, spans = found.setdefault(change, ({}, {}))
            things[what] = spans[key[0]] = None
    for change, words in _INSIDE.items():
        if change in found:
            things, spans = found[change]
            yield change, f"{words} {listed(list(things))} (in {listed(list(spans), _LISTED_NAMES)})"


def _of_contents(old: contents.Contents, new: contents.Contents) -> Iterator[tuple[Change, str]]:
    absent = max(old.count - new.count, 0)  # whole spans, which are told of as missing
    extra = max(new.count - old.count, 0)

    def lost(before: Counter[_Held], after: Counter[_Held]) -> list[_Held]:
        return [each for each, count in before.items() if after[each] < count - absent]

    yield from ((Change.USAGE_LOST, name) for name in lost(old.usage, new.usage))
    for name, total in old.totals.items():
        now = new.totals.get(name, 0)
        more = new.usage[name] - old.usage[name]  # more calls explain a higher total, and fewer a lower one
        if (more >= 0 if now < total else more == 0) and not isclose(total, now):
            yield Change.USAGE_LOWER if now < total else Change.USAGE_HIGHER, f"{name} {now:.10g} for {total:.10g}"
    kinds: list[Content] = lost(old.content, new.content)
    yield from ((Change.CONTENT_LOST, contents.in_words(kind)) for kind in kinds)
    for kind, count in new.content.items():
        if count > old.covered[kind] + (extra if old.covered[kind] else 0):
            yield Change.CONTENT_NEW, contents.in_words(kind)
    yield from ((Change.ATTRIBUTES_LOST, contents.safe_to_show(name)) for name in sorted(lost(old.names, new.names)))
    added = sorted({*new.names, *new.usage} - {*old.names, *old.usage})
    yield from ((Change.ATTRIBUTES_NEW, contents.safe_to_show(name)) for name in added)


def _of_addressing(before: Delivery, after: Delivery) -> Iterator[tuple[Change, str]]:
    for (aspect, old), new in zip(before.addressing.items(), after.addressing.values(), strict=True):
        if old != new:
            yield Change.ADDRESSING, f"the {aspect} is {listed(new)}, not {listed(old)}"


def _names(branches: Counter[Branch]) -> str:
    counts = Counter(branch[-1] for branch in branches.elements())
    return listed([name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()], _LISTED_NAMES)
