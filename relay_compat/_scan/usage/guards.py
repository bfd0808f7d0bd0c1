"""Tells which code a release runs. A guard counts for the code that it keeps from running, and for no other."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from relay_compat._scan.python.codebase import Function, Variable, last_name
from relay_compat._scan.python.flow import decorators
from relay_compat._scan.usage.conditions import Answer, Conditions, Releases, all_of, any_of
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.references import is_annotation
from relay_compat._scan.usage.rules import Use

_SWALLOWERS = ("suppress", "raises")
_MOST_CALLERS = 3


class Guards:
    """Tells which of a program's nodes one release runs."""

    def __init__(self, releases: Releases, program: Program) -> None:
        self._flow, self._code, self._seen = program.flow, program.code, releases.seen
        self._names_near_guards = program.probes.names_near_guards
        self._depth = 0
        self.conditions = Conditions(releases, program.probes, self.runs)
        self._answers: dict[ast.AST, Answer] = {}
        self._entries: dict[ast.AST, Answer] = {}  # whether control gets from a node's parent to it
        self._calls: dict[ast.AST, Answer] = {}  # by function
        self._passed: dict[tuple[ast.AST, str], list[Answer]] = {}  # by block, for each statement so far
        self._attempts: dict[ast.AST, list[Use]] = defaultdict(list)  # by `try`, and by each statement of its body
        for use in program.uses:
            for node in self.catcher(use) or ():
                self._attempts[node].append(use)
        self._failures = {statement: self._failure_among(uses) for statement, uses in self._attempts.items()}

    def runs(self, node: ast.AST) -> Answer:
        """As `reaches`, but NO also for an import that fails, since that binds nothing."""
        if isinstance(node, ast.alias) and self._fails(self._code.parents[node]) is Answer.YES:
            return Answer.NO
        return self.reaches(node)

    def reaches(self, node: ast.AST) -> Answer:
        """Whether the guards around a node let the release get to it."""
        if node not in self._answers:
            self._answers[node] = Answer.EITHER  # for a function that calls itself
            self._answers[node] = all_of(self._entry(*pair) for pair in self._code.above(node))
        return self._answers[node]

    def _entry(self, parent: ast.AST, child: ast.AST) -> Answer:
        if child not in self._entries:
            self._entries[child] = all_of(self._enters(parent, child))
        return self._entries[child]

    def _enters(self, parent: ast.AST, child: ast.AST) -> Iterator[Answer]:
        holds, (field, index) = self.conditions.holds, self._code.slots[child]
        match parent:
            case ast.If(test) | ast.IfExp(test) if child is not test:
                yield holds(test) if field == "body" else holds(test).negated()
            case ast.BoolOp(joint, values):
                self._code.spend(child, index)
                before = [holds(value) for value in values[:index]]
                yield all_of(before) if isinstance(joint, ast.And) else any_of(before).negated()
            case ast.Match(subject) if child is not subject and holds(subject) is not Answer.EITHER:
                yield Answer.UNKNOWN
            case ast.Try() if isinstance(child, ast.ExceptHandler) and self._is_fallback(child, parent):
                yield self._fails(parent)
            case ast.Try() if field == "orelse":
                yield self._fails(parent).negated()
            case _ if is_annotation(parent, child) and self._defers_annotations(parent):
                yield Answer.NO
        if isinstance(parent, Function) and self._code.scopes[child] is parent:
            yield self._is_called(parent)
        if isinstance(child, ast.stmt):
            yield self._passes(parent, field, index)

    def _passes(self, parent: ast.AST, field: str, count: int | None = None) -> Answer:
        """Whether control gets past a block, or past its first statements.

        A `raise` doesn't count: code that refuses a release hasn't adapted to it.
        """
        block, answers = getattr(parent, field), self._passed.setdefault((parent, field), [Answer.YES])
        count = len(block) if count is None else count
        while (known := len(answers)) <= count:
            answer = all_of([answers[-1], *self._gets_past(block[known - 1])])
            answers[known:] = [answer]  # a test in that statement may have asked about later ones meanwhile
        return answers[count]

    def _gets_past(self, statement: ast.stmt) -> Iterator[Answer]:
        match statement:
            case ast.Return() | ast.Continue() | ast.Break():
                yield Answer.NO
            case ast.If(test):
                yield self._either(test, self._passes(statement, "body"), self._passes(statement, "orelse"))
            case ast.Try(handlers=handlers) if statement in self._attempts:
                handled = any_of(self._passes(handler, "body") for handler in handlers)
                unhandled = all_of(self._passes(statement, field) for field in ("body", "orelse"))
                yield self._choose(self._fails(statement), handled, unhandled)
                return
        if statement in self._attempts and not isinstance(statement, ast.With | ast.If):
            yield self._fails(statement).negated()

    def _either(self, test: ast.expr, body: Answer, orelse: Answer) -> Answer:
        return body if body is orelse else self._choose(self.conditions.holds(test), body, orelse)

    @staticmethod
    def _choose(test: Answer, if_so: Answer, if_not: Answer) -> Answer:
        return any_of([all_of([test, if_so]), all_of([test.negated(), if_not])])

    def _fails(self, statement: ast.AST) -> Answer:
        """Whether a use in it raises an error that is caught."""
        return self._failures.get(statement, Answer.EITHER)

    def _failure_among(self, uses: list[Use]) -> Answer:
        broken = [use for use in uses if use.rule.breaks(self._seen)]
        return any_of(Answer.UNKNOWN if use.evidence.uncertainty else Answer.YES for use in broken)

    def _is_fallback(self, handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
        """Whether it is there only for a release that lacks what is tried."""
        caught = _names_in(handler.type)
        if caught & {"Exception", "BaseException"}:
            return not any(isinstance(node, ast.Call) for each in attempt.body for node in self._code.nodes_in(each))
        self._code.spend(handler, len(self._attempts.get(attempt, ())))
        return any(caught.intersection(use.raises) for use in self._attempts.get(attempt, ()))

    def _is_called(self, function: Function) -> Answer:
        """Whether a function runs. It does unless a guard is around each of its uses."""
        # Only if a file with a guard names it is it worth reading many files to find all of its uses.
        is_near_a_guard = getattr(function, "name", "") in self._names_near_guards
        if decorators(function) or self._depth >= _MOST_CALLERS or not is_near_a_guard:
            return Answer.EITHER
        if function not in self._calls:
            self._depth += 1
            references = self._flow.references(function)
            answers = {Answer.EITHER if each.node is function else self.reaches(each.node) for each in references}
            self._depth -= 1
            self._calls[function] = max(answers, key=lambda answer: answer.value, default=Answer.EITHER)
        return self._calls[function]

    def catcher(self, use: Use) -> tuple[ast.AST, ast.AST] | None:
        """Finds the `try` or `suppress` that takes the use's failure and goes on, and its statement with the use."""
        for parent, child in self._code.above(use.node):
            caught: list[ast.expr | None] = []
            if isinstance(parent, Function):
                break
            if isinstance(parent, ast.Try) and self._code.is_in("body", child):
                caught = [each.type for each in parent.handlers if not gives_up(each.body)]
            elif isinstance(parent, ast.With) and self._code.is_in("body", child):
                caught = [item.context_expr for item in parent.items if last_name(item.context_expr) in _SWALLOWERS]
            self._code.spend(parent, len(caught) // 8)
            if any(_names_in(each).intersection(use.raises) for each in caught):
                return parent, child
        return None

    def _defers_annotations(self, node: ast.AST) -> bool:
        return Variable(self._code.module_of(node), "annotations") in self._code.bindings


def _names_in(errors: ast.expr | None) -> set[str]:
    return set(map(last_name, ast.walk(errors))) if errors else {"BaseException"}


def gives_up(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    return isinstance(last, ast.Raise) or last_name(getattr(last, "value", None)) in ("exit", "_exit")
