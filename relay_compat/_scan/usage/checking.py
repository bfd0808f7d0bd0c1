"""Checks a program on one release: what breaks there, and what the scan can't tell."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

from relay_compat._findings import Finding, error
from relay_compat._releases import Release, known_releases
from relay_compat._scan.findings import is_unchecked, unchecked
from relay_compat._scan.usage.calls import CodeEvidence
from relay_compat._scan.usage.conditions import Answer, Releases, all_of, any_of
from relay_compat._scan.usage.guards import Guards, gives_up
from relay_compat._scan.usage.inline_documents import InlineDocument, faults_in_code
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.references import EMITTERS, STARTERS, exists
from relay_compat._scan.usage.rules import Use
from relay_compat._scan.usage.written_for import WrittenFor

_UNKNOWN_GUARD = "the scan can't work out the test of Relay that guards it"
_EXPORTERS = (
    *STARTERS,
    *("AtofExporter", "AtifExporter", "OpenTelemetrySubscriber", "OpenInferenceSubscriber"),
    *("OpenTelemetryLogSubscriber", "OpenTelemetryMetricSubscriber", "activate", "open_exporter"),
)
_LISTENERS = ("subscribers.register", "scope_local.register_subscriber", "plugin.PluginContext.register_subscriber")


class Checker:
    """Checks one program on one release."""

    def __init__(self, program: Program, release: Release, written_for: WrittenFor) -> None:
        self.program, self._release, self._written_for = program, release, written_for
        self._guards: dict[Release, Guards] = {}

    def findings(self, current: Sequence[Release], has_documents: bool) -> Iterator[Finding]:
        """Yields errors and unchecked findings. `current` are the releases that the program may have run on so far."""
        by_place: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
        for finding in filter(None, (self.of_use(use, current) for use in self.program.uses)):
            by_place[finding.path, finding.line].append(finding)
        for found in by_place.values():  # a line's errors, or else one unchecked finding
            yield from [finding for finding in found if not is_unchecked(finding)] or found[:1]
        judged = set()  # a document's faults are told at the first call that meets them
        for given in self.program.given:
            call = given.call.node
            key = id(given.data), given.goes_to_relay, self._line_of(call), self.runs(call, given.evidence)
            yield from self._of_document(given._replace(data={}) if key in judged else given, current, has_documents)
            judged.add(key)
        for node, reason in self.program.lost:
            if self.runs(node) is not Answer.NO:
                yield unchecked(reason, *self.program.code.place(node))

    def of_use(self, use: Use, current: Sequence[Release] = ()) -> Finding | None:
        pattern, change = use.rule.pattern, use.rule.change
        line = self._line_of(use.node)
        problem = pattern.problem.format(since=change.since) or f"differs from Relay {change.since} on"
        if use.rule.only_differs:
            is_crossed = any(use.rule.is_crossed(old, self._release) for old in ([line] if line else current))
            if not is_crossed or (line and use.rule.is_bridged(line)):
                return None
        elif line and use.rule.breaks(line):
            if use.evidence.uncertainty:  # the project has said which line it is for, and nothing shows otherwise
                return None
            problem += f", and this code is written_for {line.line.name}"
        elif not use.rule.breaks(self._release) or (line and use.rule.is_bridged(line)):
            return None
        elif line:
            problem += ", which written_for can't make up for"
        return self._unless_guarded(use, f"{use.name.partition('.')[2]} {problem}")

    def _unless_guarded(self, use: Use, message: str) -> Finding | None:
        pattern, place = use.rule.pattern, self.program.code.place(use.node)
        guards, runs = self.guards_of(use.node), self.runs(use.node, use.evidence)
        is_missing = pattern.find_evidence and not exists(use.name, self._line_of(use.node) or self._release)
        if runs is Answer.NO or is_missing:
            return None
        if catcher := guards.catcher(use):
            # A name that is missing may be optional; a call that is refused was meant to do something.
            is_made_good = not pattern.find_evidence or self._has_fallback(catcher[0])
            return (
                None
                if is_made_good
                else unchecked(f"{message}; that is caught, and nothing is done in its place", *place)
            )
        if use.rule.only_differs:
            return unchecked(message, *place, hint=use.rule.change.summary)
        if reason := use.evidence.uncertainty or (runs is Answer.UNKNOWN and _UNKNOWN_GUARD):
            return unchecked(f"{message}; {reason}", *place)
        return error(pattern.code, message, path=place[0], line=place[1], hint=pattern.hint)

    def _has_fallback(self, attempt: ast.AST) -> bool:
        handlers, nodes_in = getattr(attempt, "handlers", ()), self.program.code.nodes_in
        return any(node in self.program.references.named for each in handlers for node in nodes_in(each))

    def _of_document(self, given: InlineDocument, current: Sequence[Release], has_documents: bool) -> Iterator[Finding]:
        node = given.call.node
        path, line = self.program.code.place(node)
        is_converted = not given.goes_to_relay or self._written_for.is_used
        runs = self.runs(node, given.evidence)
        if runs is Answer.NO:
            return
        if given.evidence.uncertainty and not is_converted and not (given.is_from_a_file and has_documents):
            yield unchecked(f"{given.call.name}: {given.evidence.uncertainty}", path, line)
        if given.data:
            for fault in faults_in_code(given, current, self._release, is_converted, self._line_of(node)):
                if runs is Answer.UNKNOWN:
                    yield unchecked(f"{fault.message}; {_UNKNOWN_GUARD}", path, line)
                else:
                    yield replace(fault, path=path, line=line)

    def runs(self, node: ast.AST, evidence: CodeEvidence | None = None) -> Answer:
        guards = self.guards_of(node)
        needed = [each for each in evidence.needs if each is not node] if evidence else []
        return all_of([guards.reaches(node), *map(guards.runs, needed)])

    def fails_quietly(self, function: ast.AST) -> bool:
        """Whether the release lacks it, or refuses the call, and the program goes on."""
        seen, nodes = self._line_of(function) or self._release, (function, self.program.code.call_of(function))
        own = [use for node in nodes for use in self.program.uses_at.get(node, ()) if use.rule.breaks(seen)]
        return any(map(self.guards_of(function).catcher, own))

    def _line_of(self, node: ast.AST) -> Release | None:
        return self._written_for.line_of(self.program.own_path(node)) if self._written_for.is_used else None

    def guards_of(self, node: ast.AST) -> Guards:
        seen = self._line_of(node) or self._release
        if seen not in self._guards:
            self._guards[seen] = Guards(Releases(self._release, seen), self.program)
        return self._guards[seen]


def version_refusals(checker: Checker) -> Iterator[Finding]:
    """Finds where a program tests Relay and gives up, as in `if not hasattr(plugin, "clear"): raise ...`."""
    program = checker.program
    for test in program.probes.dependent:
        statement = program.code.parents[test]
        if getattr(statement, "test", None) is not test or program.is_test(test) or checker.runs(test) is Answer.NO:
            continue
        path, line = program.code.place(test)
        holds = checker.guards_of(test).conditions.holds(test)
        ends = _ends_the_run(statement, holds)
        if ends is Answer.YES:
            message = "tests Relay, and gives up on the target"
            yield error("code-excludes-target", message, path=path, line=line, hint="add a branch for that release")
        elif (holds is Answer.UNKNOWN or ends is not Answer.NO) and test in program.probes.versions:
            yield unchecked("goes by Relay's version, in a way that the scan can't work out", path, line)


def _ends_the_run(statement: ast.AST, holds: Answer) -> Answer:
    if isinstance(statement, ast.If):
        branches = ((statement.body, holds), (statement.orelse, holds.negated()))
        return any_of(is_taken for branch, is_taken in branches if gives_up(branch))
    return holds.negated() if isinstance(statement, ast.Assert) else Answer.NO


def unexported_emitter(program: Program) -> ast.AST | None:
    """Finds the first place that emits, if the whole program was followed and nothing in it listens."""
    if _places(program, (*_EXPORTERS, *_LISTENERS)) or program.lost or program.unread:
        return None
    emitters = (
        step.node
        for name, step in program.references.calls
        if name.removeprefix("nemo_relay.") in EMITTERS or name.startswith("nemo_relay.integrations.")
    )
    return next((node for node in emitters if not program.is_test(node)), None)


def skipped_telemetry(checker: Checker) -> Iterator[Finding]:
    """Finds guards that spare the program a crash by skipping all that emits, or all that exports."""
    for names, what in ((_EXPORTERS, "starts to export"), (EMITTERS, "emits events")):
        places = _places(checker.program, names)
        if places and all(checker.runs(place) is Answer.NO or checker.fails_quietly(place) for place in places):
            path, line = checker.program.code.place(places[0])
            message = f"its guards make the release skip each place where the project {what}"
            yield error("no-exporter", message, path=path, line=line, hint="add a branch for that release")


def _places(program: Program, names: Collection[str]) -> list[ast.AST]:
    references = (*program.references.calls, *program.references.handed_on)
    return [
        step.node for name, step in references if name.partition(".")[2] in names and not program.is_test(step.node)
    ]


def mixed_api(program: Program) -> Iterator[Finding]:
    """Finds, in each file, the first two uses that each work on some release, but on none together."""
    by_file: dict[str, list[Use]] = defaultdict(list)
    for use in program.uses:
        if not use.evidence.uncertainty:
            by_file[program.code.place(use.node)[0]].append(use)
    checkers: list[Checker] = []
    for uses in by_file.values():
        if {"before", "from"} <= {use.rule.pattern.side for use in uses}:
            checkers = checkers or [Checker(program, release, WrittenFor()) for release in known_releases()]
            olds, news = (_by_where_they_work(uses, side, checkers) for side in ("before", "from"))
            pairs = (pair for pair in product(olds, news) if pair[0] and pair[1] and pair[0].isdisjoint(pair[1]))
            if pair := next(pairs, None):
                yield _mixed_api_error(olds[pair[0]], news[pair[1]], program)


def _by_where_they_work(uses: list[Use], side: str, checkers: list[Checker]) -> dict[frozenset[Checker], Use]:
    firsts: dict[frozenset[Checker], Use] = {}
    for use in uses:
        if use.rule.pattern.side == side:
            firsts.setdefault(frozenset(checker for checker in checkers if not _is_error(checker.of_use(use))), use)
    return firsts


def _is_error(finding: Finding | None) -> bool:
    return finding is not None and finding.severity == "error"


def _mixed_api_error(old: Use, new: Use, program: Program) -> Finding:
    (path, old_line), (_, new_line) = program.code.place(old.node), program.code.place(new.node)
    message = (
        f"no release runs this file: {old.name.partition('.')[2]} is used as before {old.rule.change.since} "
        f"(line {old_line}), and {new.name.partition('.')[2]} as from {new.rule.change.since} on (line {new_line})"
    )
    return error("mixed-api", message, path=path, line=max(old_line or 0, new_line or 0), hint=old.rule.pattern.hint)
