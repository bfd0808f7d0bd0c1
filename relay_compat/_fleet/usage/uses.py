"""Puts references and rules together: each use of Relay that some release treats differently."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._fleet.python.flow import Flow
from relay_compat._fleet.usage.calls import Call, Sign
from relay_compat._fleet.usage.loops import blocks_a_loop, is_run_off_the_loop
from relay_compat._fleet.usage.references import References
from relay_compat._fleet.usage.rules import RULES, Rule

_SEES_TOOL_RESULTS = re.compile(r"\.register_tool_(execution|sanitize_response)")


class Use(NamedTuple):
    name: str  # in full
    rule: Rule
    node: ast.AST
    sign: Sign

    @property
    def raises(self) -> tuple[str, ...]:
        """What catches its failure. A broad handler around a call hides a fault, and cures none."""
        if self.rule.form.signs:
            return (self.rule.form.raises,) if self.rule.form.raises else ()
        if isinstance(self.node, ast.Attribute):
            return ("AttributeError",)
        if isinstance(self.node, ast.Call):  # of getattr or import_module
            return ("AttributeError", "ImportError", "ModuleNotFoundError")
        return ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")


def find_uses(references: References, flow: Flow) -> list[Use]:
    return [*_of_names(references, flow), *_of_calls(references, flow), *_handed_on(references, flow)]


def _of_names(references: References, flow: Flow) -> Iterator[Use]:
    has_tool_middleware = any(_SEES_TOOL_RESULTS.search(name) for name, _ in references.lookups)
    for name, step in references.lookups:
        # `from a.b import c` needs `a.b` too, whereas `a.b.c` looks each part up.
        owners = [] if isinstance(step.node, ast.Attribute) else _owners(name)
        for each in (*owners, name):
            for rule in RULES.get(each, ()):
                if not rule.form.signs and (has_tool_middleware or rule.change.key != "tool_envelope"):
                    yield Use(each, rule, step.node, Sign.at(step))
    defaulted = {step.node for _, step in references.optional}
    for name, step in references.calls:
        has_other = any(isinstance(node, ast.BoolOp | ast.IfExp) for node in step.trail)
        if not defaulted.isdisjoint(step.way) and not has_other:
            sign = Sign.at(step, "getattr's default is called in its place")
            yield from (Use(name, rule, step.node, sign) for rule in RULES.get(name, ()) if not rule.form.signs)


def _owners(name: str) -> list[str]:
    return [name[: dot.start()] for dot in re.finditer(r"\.", name)]


def _of_calls(references: References, flow: Flow) -> Iterator[Use]:
    for reference in references.calls:
        call, reached = Call.of(reference, flow, references), Sign.at(reference.step)
        for rule in RULES.get(reference.name, ()):
            for doubt, needs in rule.form.signs(call) if rule.form.signs else ():
                yield Use(reference.name, rule, call.node, Sign(doubt or reached.doubt, (*needs, *reached.needs)))


def _handed_on(references: References, flow: Flow) -> Iterator[Use]:
    for name, step in references.handed_on:
        sign = Sign.at(step, "it is handed on, so the scan can't see how it is called")
        for rule in RULES.get(name, ()):
            if rule.form.signs and not (rule.form.signs is blocks_a_loop and is_run_off_the_loop(step.node, flow)):
                yield Use(name, rule, step.node, sign)
