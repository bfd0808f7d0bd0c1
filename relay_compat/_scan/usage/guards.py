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
        self._guarded_modules = program.probes.modules
        self._depth = 0
        self.conditions = Conditions(releases, program.probes, self.runs)
        self._answers: dict[ast.AST, Answer] = {}
        self._attempts: dict[ast.AST, list[Use]] = defaultdict(list)  # by `try`, and by each statement of its body
        for use in program.uses:
            if caught := self.catcher(use):
                for node in caught:
                    self._attempts[node].append(use)

    def runs(self, node: ast.AST) -> Answer:
        """As `reaches`, but NO also for an import that fails, since that binds nothing."""
        if isinstance(node, ast.alias) and self._fails(self._code.parents[node]) is Answer.YES:
            return Answer.NO
        return self.reaches(node)

    def reaches(self, node: ast.AST) -> Answer:
        """Whether the guards around a node let the release get to it."""
        if node not in self._answers:
            self._answers[node] = Answer.EITHER  # for a function that calls itself
            self._answers[node] = all_of(each for pair in self._code.above(node) for each in self._enters(*pair))
        return self._answers[node]

    def _enters(self, parent: ast.AST, child: ast.AST) -> Iterator[Answer]:
        holds = self.conditions.holds
        match parent:
            case ast.If(test) | ast.IfExp(test) if child is not test:
                is_in_body = child in parent.body if isinstance(parent, ast.If) else child is parent.body
                yield holds(test) if is_in_body else holds(test).negated()
            case ast.BoolOp(joint, values):
                before = [holds(value) for value in values[: list[ast.AST](values).index(child)]]
                yield all_of(before) if isinstance(joint, ast.And) else any_of(before).negated()
            case ast.Match(subject) if child is not subject and holds(subject) is not Answer.EITHER:
                yield Answer.UNKNOWN
            case ast.Try() if isinstance(child, ast.ExceptHandler) and self._is_fallback(child, parent):
                yield self._fails(parent)
            case ast.Try(orelse=orelse) if child in orelse:
                yield self._fails(parent).negated()
            case _ if is_annotation(parent, child) and self._defers_annotations(parent):
                yield Answer.NO
        if isinstance(parent, Function) and self._code.scopes[child] is parent:
            yield self._is_called(parent)
        for block in (getattr(parent, field, None) for field in ("body", "orelse", "finalbody")):
            if isinstance(block, list) and child in block:
                yield self._passes(block[: block.index(child)])

    def _passes(self, statements: list[ast.stmt]) -> Answer:
        """Whether control gets past them. A `raise` doesn't count: code that refuses a release hasn't adapted to it."""
        return all_of(each for statement in statements for each in self._gets_past(statement))

    def _gets_past(self, statement: ast.stmt) -> Iterator[Answer]:
        match statement:
            case ast.Return() | ast.Continue() | ast.Break():
                yield Answer.NO
            case ast.If(test, body, orelse):
                yield self._either(test, self._passes(body), self._passes(orelse))
            case ast.Try(body, handlers, orelse) if statement in self._attempts:
                handled = any_of(self._passes(handler.body) for handler in handlers)
                yield self._choose(self._fails(statement), handled, self._passes([*body, *orelse]))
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
        if statement not in self._attempts:
            return Answer.EITHER
        broken = [use for use in self._attempts[statement] if use.rule.breaks(self._seen)]
        return any_of(Answer.UNKNOWN if use.evidence.uncertainty else Answer.YES for use in broken)

    def _is_fallback(self, handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
        """Whether it is there only for a release that lacks what is tried."""
        caught = _names_in(handler.type)
        if caught & {"Exception", "BaseException"}:
            return not any(isinstance(node, ast.Call) for statement in attempt.body for node in ast.walk(statement))
        return any(caught.intersection(use.raises) for use in self._attempts.get(attempt, ()))

    def _is_called(self, function: Function) -> Answer:
        """Whether a function runs. It does unless a guard is around each of its uses."""
        if decorators(function) or self._depth >= _MOST_CALLERS or not self._is_named_near_a_guard(function):
            return Answer.EITHER
        self._depth += 1
        references = self._flow.references(function)
        answers = {Answer.EITHER if each.node is function else self.reaches(each.node) for each in references}
        self._depth -= 1
        return max(answers, key=lambda answer: answer.value, default=Answer.EITHER)

    def _is_named_near_a_guard(self, function: Function) -> bool:
        """Whether a file with a guard names it. Only then is it worth reading many files to find all of its uses."""
        name = getattr(function, "name", "")
        modules = map(self._code.module_of, self._code.attributes.get(name, ()))
        is_read = any(Variable(module, name) in self._code.reads for module in self._guarded_modules)
        return is_read or not self._guarded_modules.isdisjoint(modules)

    def catcher(self, use: Use) -> tuple[ast.AST, ast.AST] | None:
        """Finds the `try` or `suppress` that takes the use's failure and goes on, and its statement with the use."""
        for parent, child in self._code.above(use.node):
            caught: list[ast.expr | None] = []
            if isinstance(parent, Function):
                break
            if isinstance(parent, ast.Try) and child in parent.body:
                caught = [each.type for each in parent.handlers if not gives_up(each.body)]
            elif isinstance(parent, ast.With) and child in parent.body:
                caught = [item.context_expr for item in parent.items if last_name(item.context_expr) in _SWALLOWERS]
            if any(_names_in(each).intersection(use.raises) for each in caught):
                return parent, child
        return None

    def _defers_annotations(self, node: ast.AST) -> bool:
        return any(alias.name == "annotations" for alias in self._code.imports[self._code.module_of(node)])


def _names_in(errors: ast.expr | None) -> set[str]:
    return set(map(last_name, ast.walk(errors))) if errors else {"BaseException"}


def gives_up(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    return isinstance(last, ast.Raise) or last_name(getattr(last, "value", None)) in ("exit", "_exit")
