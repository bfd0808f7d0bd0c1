"""Tells which code a release runs. A guard counts for the code that it keeps from running, and for no other."""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from relay_compat._releases import Release
from relay_compat._scan.python.flow import Step, decorators, earlier
from relay_compat._scan.python.names import Names
from relay_compat._scan.python.syntax import Function, Variable, last_name
from relay_compat._scan.usage.api import Answer, all_of, any_of, exists, is_on_every_release, one_of
from relay_compat._scan.usage.program import Program
from relay_compat._scan.usage.references import is_annotation
from relay_compat._scan.usage.rules import Use

# Works out a comparison of Relay's version with a literal, such as `RELAY_VERSION < (0, 9)`.


_OPERATORS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def compare(test: ast.AST, release: Release, versions: Container[ast.AST], names: Names) -> Answer:
    """UNKNOWN for a test of any other form."""
    answers = set()
    match test:
        case ast.Compare(left, [relation], [right]) if type(relation) in _OPERATORS:
            holds = _OPERATORS[type(relation)]
            if left in versions:
                answers = {holds(own, bound) for own, bound in _pairs(right, release, names)}
            else:
                answers = {holds(bound, own) for own, bound in _pairs(left, release, names)}
        case ast.Call(ast.Attribute(attr="startswith"), [ast.Constant(str(start))]):
            answers = {release.version.startswith(start)}
        case ast.Call(function) if names.dotted(function).endswith("metadata.version"):  # only that there is one
            answers = {True}
    return Answer.of(answers.pop()) if len(answers) == 1 else Answer.UNKNOWN


def _pairs(bound: ast.expr, release: Release, names: Names) -> list[tuple[Any, Any]]:
    """Each value that the version may have, beside the bound. It may have been cut after the line, or not."""
    try:
        match names.meanings(bound):
            case [ast.Constant(str(text))] if "." in text:  # compared as text, so "0.11" is less than "0.9"
                return [(release.version, text), (release.line.name, text)]
            case [ast.Call(args=[ast.Constant(str(text))])]:
                return [(Version(release.version), Version(text))]
            case [ast.Tuple(items)] if all(isinstance(getattr(item, "value", None), int) for item in items):
                numbers, wanted = Version(release.version).release, tuple(map(ast.literal_eval, items))
                return [(numbers, wanted), (numbers[:2], wanted)]
    except InvalidVersion:
        pass
    return []


# Works out, for one release, a condition that asks what Relay offers.


class Setting(NamedTuple):
    """The release that is installed, and the one whose API the code sees. `written_for` makes them differ."""

    installed: Release
    seen: Release


class Conditions:
    def __init__(self, setting: Setting, program: Program, runs: Callable[[ast.AST], Answer]) -> None:
        self._setting, self._runs = setting, runs
        self._named, self._flow, self._probes = program.references.named, program.flow, program.probes
        self._answers: dict[ast.AST, Answer] = {}

    def holds(self, test: ast.AST) -> Answer:
        if test not in self._answers:
            self._answers[test] = Answer.EITHER  # for one that depends on itself
            self._answers[test] = self._work_out(test)
        return self._answers[test]

    def _work_out(self, test: ast.AST) -> Answer:
        match test:
            case ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
                return Answer.NO
            case ast.UnaryOp(ast.Not(), inner) | ast.Compare(inner, [ast.Is()], [ast.Constant(None)]):
                return self.holds(inner).negated()
            case ast.Compare(inner, [ast.IsNot()], [ast.Constant(None)]):
                return self.holds(inner)
            case ast.Call(ast.Name("callable" | "bool"), [inner]):
                return self.holds(inner)
            case ast.BoolOp(joint, values):
                return (all_of if isinstance(joint, ast.And) else any_of)(map(self.holds, values))
            case _ if test not in self._probes.dependent:
                return Answer.EITHER
            case ast.Call(ast.Name("hasattr"), [owner, name]) | ast.Compare(
                name, [ast.In()], [ast.Call(ast.Name("dir"), [owner])]
            ) if owner in self._named:
                return one_of(self._has_member(owner, each) for each in self._flow.names.meanings(name))
            case ast.Call(args=[ast.Constant(str(name))]) if last_name(test) == "find_spec":
                return self._has(name)
            case ast.Call(ast.Name("getattr"), [_, _, _]) | ast.alias() if test in self._named:
                return self._has(self._named[test])
        if sources := [step.node for step in earlier(Step(test), self._flow)]:
            return self._of_flag(sources)
        if test in self._probes.versions:
            return compare(test, self._setting.installed, self._probes.versions, self._flow.names)
        return Answer.UNKNOWN

    def _has_member(self, owner: ast.AST, name: ast.AST) -> Answer:
        return self._has(f"{self._named[owner]}.{name.value!s}") if isinstance(name, ast.Constant) else Answer.UNKNOWN

    def _has(self, name: str) -> Answer:
        return Answer.EITHER if is_on_every_release(name) else Answer.of(exists(name, self._setting.seen))

    def _of_flag(self, sources: list[ast.AST]) -> Answer:
        """A constant counts only if the release chose it among others; `DEBUG = False` guards nothing."""
        runs = {source: self._runs(source) for source in sources} if len(sources) > 1 else {}
        live = [source for source in sources if runs.get(source) is not Answer.NO]
        if Answer.UNKNOWN in runs.values():
            return Answer.UNKNOWN
        if len(live) == len(sources):
            usual = [source for source in live if not self._is_for_a_mishap(source)]
            return one_of(map(self.holds, usual or live))
        return one_of(map(self._of_chosen, live))

    def _is_for_a_mishap(self, source: ast.AST) -> bool:
        """As in `except PackageNotFoundError: return None`, which has no bearing on a Relay that is there."""
        is_handling = any(isinstance(parent, ast.ExceptHandler) for parent, _ in self._flow.code.above(source))
        return is_handling and source not in self._probes.dependent

    def _of_chosen(self, source: ast.AST) -> Answer:
        match self._flow.names.meanings(source):
            case [ast.Constant(value)]:
                return Answer.of(value)
        return self.holds(source)


_SWALLOWERS = ("suppress", "raises")
_MOST_CALLERS = 3


class Guards:
    def __init__(self, setting: Setting, program: Program) -> None:
        self._flow, self._code, self._seen = program.flow, program.code, setting.seen
        self._guarded_modules = program.probes.modules
        self._depth = 0
        self.conditions = Conditions(setting, program, self.runs)
        self._answers: dict[ast.AST, Answer] = {}
        self._attempts: dict[ast.AST, list[Use]] = defaultdict(list)  # by `try`, and by each statement of its body
        for use in program.uses:
            if caught := self.catcher(use):
                for node in caught:
                    self._attempts[node].append(use)

    def runs(self, node: ast.AST) -> Answer:
        """NO also for an import that fails, since it binds nothing."""
        if isinstance(node, ast.alias) and self._fails(self._code.parents[node]) is Answer.YES:
            return Answer.NO
        return self.reaches(node)

    def reaches(self, node: ast.AST) -> Answer:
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
        return any_of(Answer.UNKNOWN if use.sign.doubt else Answer.YES for use in broken)

    def _is_fallback(self, handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
        """Whether it is there only for a release that lacks what is tried."""
        caught = _names_in(handler.type)
        if caught & {"Exception", "BaseException"}:
            return not any(isinstance(node, ast.Call) for statement in attempt.body for node in ast.walk(statement))
        return any(caught.intersection(use.raises) for use in self._attempts.get(attempt, ()))

    def _is_called(self, function: Function) -> Answer:
        """A function runs unless a guard is around each of its uses."""
        if decorators(function) or self._depth >= _MOST_CALLERS or not self._is_named_near_a_guard(function):
            return Answer.EITHER
        self._depth += 1
        references = self._flow.references(function)
        answers = {Answer.EITHER if each.node is function else self.reaches(each.node) for each in references}
        self._depth -= 1
        return max(answers, key=lambda answer: answer.value, default=Answer.EITHER)

    def _is_named_near_a_guard(self, function: Function) -> bool:
        """Finding all of its uses may take many files, so that is worth it only then."""
        name = getattr(function, "name", "")
        modules = map(self._code.module_of, self._code.attributes.get(name, ()))
        is_read = any(Variable(module, name) in self._code.reads for module in self._guarded_modules)
        return is_read or not self._guarded_modules.isdisjoint(modules)

    def catcher(self, use: Use) -> tuple[ast.AST, ast.AST] | None:
        """The `try` or `suppress` that takes the use's failure and goes on, and its statement that has the use."""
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
