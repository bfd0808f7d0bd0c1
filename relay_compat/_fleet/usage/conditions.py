"""Works out, for one release, a condition that asks what Relay offers."""

import ast
from collections.abc import Callable
from typing import NamedTuple

from relay_compat._fleet.python.flow import Step
from relay_compat._fleet.python.origins import earlier
from relay_compat._fleet.python.syntax import last_name
from relay_compat._fleet.usage import version_tests
from relay_compat._fleet.usage.answers import Answer, all_of, any_of, one_of
from relay_compat._fleet.usage.api import exists, is_on_every_release
from relay_compat._fleet.usage.program import Program
from relay_compat._releases import Release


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
            return version_tests.compare(test, self._setting.installed, self._probes.versions, self._flow.names)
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
