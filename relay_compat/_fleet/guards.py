"""Tells the uses of Relay's API that a file makes only where they work."""

import ast
import re
from functools import cached_property

from relay_compat._fleet.api_rules import Rule
from relay_compat._fleet.syntax import Syntax

_VERSION_TEST = re.compile(r"TYPE_CHECKING|(?i:(?<!con)version(?!_info)|legacy)")
_PROBES = ("hasattr", "getattr", "dir")
_ASKS_THE_RELEASE = (
    "relay_compat.detect",
    "importlib.metadata.version",
    "importlib_metadata.version",
    "inspect.signature",
)
# What a use of each form raises on the wrong release. A broad handler around a call hides a fault and cures none.
_RAISES = {
    ast.alias: {"ImportError", "Exception", "BaseException"},
    ast.Attribute: {"AttributeError"},
    ast.Call: {"AttributeError", "TypeError"},
}


class Guards:
    def __init__(self, syntax: Syntax, uses: list[tuple[ast.AST, Rule]]) -> None:
        self._syntax, self._uses = syntax, uses

    def cover(self, use: ast.AST, rule: Rule) -> bool:
        steps = self._syntax.above(use)
        return self._is_caught(use, rule) or any(self._chooses(*step) or self._never_runs(*step) for step in steps)

    def _is_caught(self, use: ast.AST, rule: Rule) -> bool:
        raised = {*_RAISES[type(use)], rule.raises}
        for parent, child in self._syntax.above(use):
            caught: list[ast.expr] = []
            if isinstance(parent, ast.Try) and child in parent.body:
                caught = [handler.type or ast.Name("BaseException") for handler in parent.handlers]
            elif isinstance(parent, ast.With):
                caught = [item.context_expr for item in parent.items]  # contextlib.suppress
            if any(raised.intersection(_identifiers(node)) for node in caught):
                return True
        return False

    def _chooses(self, parent: ast.AST, child: ast.AST) -> bool:
        """Whether `parent` may run `child` on some releases only."""
        if isinstance(parent, ast.If | ast.IfExp) and any(map(_VERSION_TEST.search, _identifiers(parent.test))):
            return True
        if not self._file_adapts:
            return False
        if isinstance(parent, ast.Try):
            return child not in parent.body and child not in parent.finalbody
        body = getattr(parent, "body", None)
        earlier = body[: body.index(child)] if isinstance(body, list) and child in body else []
        return isinstance(parent, ast.If | ast.IfExp | ast.BoolOp | ast.Match) or any(map(_may_leave, earlier))

    def _never_runs(self, parent: ast.AST, child: ast.AST) -> bool:
        is_annotation = child in (getattr(parent, "annotation", None), getattr(parent, "returns", None))
        return is_annotation and self._defers_annotations

    @cached_property
    def _defers_annotations(self) -> bool:
        return any(getattr(node, "module", None) == "__future__" for node in self._syntax.nodes)

    @cached_property
    def _file_adapts(self) -> bool:
        """Whether the file finds out what its Relay offers; any of its branches may then depend on that."""
        calls = (node for node in self._syntax.nodes if isinstance(node, ast.Call))
        return any(self._is_caught(*use) for use in self._uses) or any(map(self._is_probe, calls))

    def _is_probe(self, call: ast.Call) -> bool:
        looks_inside = getattr(call.func, "id", None) in _PROBES and call.args
        if looks_inside:
            return self._syntax.dotted(call.args[0]).startswith("nemo_relay")
        return self._syntax.dotted(call.func) in _ASKS_THE_RELEASE


def _identifiers(tree: ast.AST) -> list[str]:
    return [getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(tree)]


def _may_leave(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If | ast.Try) and isinstance(statement.body[-1], ast.Return | ast.Raise)
