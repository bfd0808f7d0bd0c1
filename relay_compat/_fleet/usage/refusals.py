"""Finds where a program tests Relay and gives up, as in `if not hasattr(plugin, "clear"): raise ...`."""

import ast
from collections.abc import Iterator

from relay_compat._findings import Finding, error
from relay_compat._fleet.doubts import doubt
from relay_compat._fleet.usage.answers import Answer, any_of
from relay_compat._fleet.usage.guards import gives_up
from relay_compat._fleet.usage.judging import Judge


def refusals(judge: Judge) -> Iterator[Finding]:
    program = judge.program
    for test in program.probes.dependent:
        statement = program.code.parents[test]
        if getattr(statement, "test", None) is not test or program.is_test(test) or judge.runs(test) is Answer.NO:
            continue
        path, line = program.code.place(test)
        holds = judge.guards_of(test).conditions.holds(test)
        ends = _ends_the_run(statement, holds)
        if ends is Answer.YES:
            message = "tests Relay, and gives up on the target"
            yield error("code-excludes-target", message, path=path, line=line, hint="add a branch for that release")
        elif (holds is Answer.UNKNOWN or ends is not Answer.NO) and test in program.probes.versions:
            yield doubt("goes by Relay's version, in a way that the scan can't work out", path, line)


def _ends_the_run(statement: ast.AST, holds: Answer) -> Answer:
    if isinstance(statement, ast.If):
        branches = ((statement.body, holds), (statement.orelse, holds.negated()))
        return any_of(is_taken for branch, is_taken in branches if gives_up(branch))
    return holds.negated() if isinstance(statement, ast.Assert) else Answer.NO
