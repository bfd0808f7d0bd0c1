"""One call of Relay, and the signs by which it shows which side of a change it was written for."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._fleet.python.flow import Flow, Step
from relay_compat._fleet.python.origins import origins
from relay_compat._fleet.python.syntax import argument
from relay_compat._fleet.usage.imports import Reference
from relay_compat._fleet.usage.references import References


class Sign(NamedTuple):
    """With a `doubt` it only may be so, and that says what the scan couldn't tell."""

    doubt: str | None = None
    needs: tuple[ast.AST, ...] = ()  # it holds only on a release that runs all of these

    @classmethod
    def at(cls, step: Step, doubt: str | None = None) -> "Sign":
        if not step.is_certain:
            doubt = doubt or "it depends on a name that may stand for several things"
        return cls(doubt, step.way)


class Call(NamedTuple):
    name: str  # below the package, such as plugin.clear
    node: ast.Call
    flow: Flow
    references: References

    @classmethod
    def of(cls, called: Reference, flow: Flow, references: References) -> "Call":
        node = flow.code.call_of(called.step.node)
        assert node
        return cls(called.name.partition(".")[2], node, flow, references)

    def origins(self, position: int | None, *keywords: str) -> list[Step]:
        """Of an argument. If none is to be seen, the call itself stands in, which no test takes for a known value."""
        given = argument(self.node, position, *keywords)
        return origins(given, self.flow) if given else [Step(self.node)]

    def uses_of_result(self) -> Iterator[tuple[ast.AST, Step]]:
        """Each node that does something with the result, and the step that brought it there."""
        for end in self.flow.ends(Step(self.node)):
            yield self.flow.code.parents[end.node], end

    def relay_name(self, node: ast.AST) -> str:
        """What `node` calls, below the package; or "" if it isn't a call of Relay."""
        return self.references.named.get(node.func, "").partition(".")[2] if isinstance(node, ast.Call) else ""
