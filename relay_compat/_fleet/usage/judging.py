"""Judges a program on one release: what breaks there, and what the scan can't tell."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relay_compat._findings import Finding, error
from relay_compat._fleet.doubts import doubt, is_doubt
from relay_compat._fleet.usage.answers import Answer, all_of
from relay_compat._fleet.usage.api import exists
from relay_compat._fleet.usage.calls import Sign
from relay_compat._fleet.usage.conditions import Setting
from relay_compat._fleet.usage.guards import Guards
from relay_compat._fleet.usage.program import Program
from relay_compat._fleet.usage.starts import Given
from relay_compat._fleet.usage.uses import Use
from relay_compat._fleet.usage.written_for import WrittenFor
from relay_compat._releases import Release

_UNKNOWN_GUARD = "the scan can't work out the test of Relay that guards it"


class Judge:
    def __init__(self, program: Program, release: Release, written_for: WrittenFor) -> None:
        self.program, self._release, self._written_for = program, release, written_for
        self._guards: dict[Release, Guards] = {}

    def findings(self, so_far: Sequence[Release], has_documents: bool) -> Iterator[Finding]:
        """Errors and doubts. `so_far` are the releases that the program may have run on until now."""
        by_place: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
        for finding in filter(None, (self.of_use(use, so_far) for use in self.program.uses)):
            by_place[finding.path, finding.line].append(finding)
        for found in by_place.values():  # a line's errors, or else one doubt
            yield from [finding for finding in found if not is_doubt(finding)] or found[:1]
        for given in self.program.given:
            yield from self._of_document(given, has_documents)
        for node, reason in self.program.lost:
            if self.runs(node) is not Answer.NO:
                yield doubt(reason, *self.program.code.place(node))

    def of_use(self, use: Use, so_far: Sequence[Release] = ()) -> Finding | None:
        form, change = use.rule.form, use.rule.change
        line = self._line_of(use.node)
        problem = form.problem.format(since=change.since) or f"differs from Relay {change.since} on"
        if form.side == "same":
            sides = {release.since(change.since) for release in (self._release, *([line] if line else so_far))}
            if len(sides) == 1 or (line and use.rule.is_bridged(line)):
                return None
        elif line and use.rule.breaks(line):
            if use.sign.doubt:  # the project has said which line it is for, and nothing shows otherwise
                return None
            problem += f", and this code is written_for {line.line.name}"
        elif not use.rule.breaks(self._release) or (line and use.rule.is_bridged(line)):
            return None
        elif line:
            problem += ", which written_for can't make up for"
        return self._unless_guarded(use, f"{use.name.partition('.')[2]} {problem}")

    def _unless_guarded(self, use: Use, message: str) -> Finding | None:
        form, place = use.rule.form, self.program.code.place(use.node)
        guards, runs = self.guards_of(use.node), self.runs(use.node, use.sign)
        is_missing = form.signs and not exists(use.name, self._line_of(use.node) or self._release)
        if runs is Answer.NO or is_missing:
            return None
        if catcher := guards.catcher(use):
            # A name that is missing may be optional; a call that is refused was meant to do something.
            is_made_good = not form.signs or self._has_fallback(catcher[0])
            return (
                None if is_made_good else doubt(f"{message}; that is caught, and nothing is done in its place", *place)
            )
        if form.side == "same":
            return doubt(message, *place, hint=use.rule.change.summary)
        if reason := use.sign.doubt or (runs is Answer.UNKNOWN and _UNKNOWN_GUARD):
            return doubt(f"{message}; {reason}", *place)
        return error(form.code, message, path=place[0], line=place[1], hint=form.hint)

    def _has_fallback(self, attempt: ast.AST) -> bool:
        handlers = getattr(attempt, "handlers", ())
        return any(node in self.program.references.named for handler in handlers for node in ast.walk(handler))

    def _of_document(self, given: Given, has_documents: bool) -> Iterator[Finding]:
        node = given.call.node
        path, line = self.program.code.place(node)
        is_converted = not given.goes_to_relay or self._written_for.is_used
        runs = self.runs(node, given.sign)
        if runs is Answer.NO:
            return
        if given.sign.doubt and not is_converted and not (given.is_from_a_file and has_documents):
            yield doubt(f"{given.call.name}: {given.sign.doubt}", path, line)
        if given.data:
            from relay_compat._fleet.usage.given_documents import faults_in_code  # pydantic is slow to load

            for fault in faults_in_code(given, self._release, is_converted):
                if runs is Answer.UNKNOWN:
                    yield doubt(f"{fault.message}; {_UNKNOWN_GUARD}", path, line)
                else:
                    yield replace(fault, path=path, line=line)

    def runs(self, node: ast.AST, sign: Sign | None = None) -> Answer:
        guards = self.guards_of(node)
        needed = [each for each in sign.needs if each is not node] if sign else []
        return all_of([guards.reaches(node), *map(guards.runs, needed)])

    def fails_quietly(self, function: ast.AST) -> bool:
        """Whether the release lacks it, or refuses the call, and the program goes on."""
        seen, nodes = self._line_of(function) or self._release, (function, self.program.code.call_of(function))
        own = [use for use in self.program.uses if use.node in nodes and use.rule.breaks(seen)]
        return any(map(self.guards_of(function).catcher, own))

    def _line_of(self, node: ast.AST) -> Release | None:
        return self._written_for.line_of(self.program.own_path(node)) if self._written_for.is_used else None

    def guards_of(self, node: ast.AST) -> Guards:
        seen = self._line_of(node) or self._release
        if seen not in self._guards:
            self._guards[seen] = Guards(Setting(self._release, seen), self.program)
        return self._guards[seen]
