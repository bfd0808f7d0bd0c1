"""Works out a comparison of Relay's version with a literal, such as `RELAY_VERSION < (0, 9)`."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from packaging.version import InvalidVersion, Version

from relay_compat._detect.evidence import canonical
from relay_compat._fleet.python.flow import Flow, Step
from relay_compat._fleet.python.origins import earlier
from relay_compat._fleet.python.syntax import last_name
from relay_compat._fleet.usage.answers import Answer, one_of
from relay_compat._releases import DISTRIBUTION, Release

_NAMED_SO = re.compile(r"(?i)relay_?(version|release|line)")
_LOOKUPS = ("version", "distribution", "get_distribution", "metadata")
_OPERATORS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_MOST_NODES = 300


def ingredients(node: ast.AST, flow: Flow) -> Iterator[ast.AST]:
    """Every node that goes into the value, through variables and the project's functions."""
    found = [node]
    for each in found:
        yield each
        if len(found) < _MOST_NODES:
            parts = ast.iter_child_nodes(each) if isinstance(each, ast.expr | ast.comprehension) else ()
            sources = (step.node for step in earlier(Step(each), flow))
            found += [part for part in (*parts, *sources) if part._fields and part not in found]


def is_version(node: ast.AST, flow: Flow) -> bool:
    """Whether the value is made from Relay's version."""
    return any(_gives_version(each, flow) for each in ingredients(node, flow))


def _gives_version(node: ast.AST, flow: Flow) -> bool:
    match node:
        case ast.Call(args=[name]) if last_name(node) in _LOOKUPS or "metadata" in flow.names.dotted(node.func):
            return DISTRIBUTION in (canonical(getattr(each, "value", "")) for each in flow.names.meanings(name))
        case ast.Call(function):
            return flow.names.dotted(function) == "relay_compat.detect"
        case ast.Name(name) | ast.Attribute(attr=name):
            return bool(_NAMED_SO.search(name))
    return False


def compare(test: ast.AST, release: Release, flow: Flow) -> Answer:
    """UNKNOWN for any test of another form."""
    match test:
        case ast.Compare(left, [relation], [right]) if type(relation) in _OPERATORS:
            holds = _OPERATORS[type(relation)]
            answers = [holds(own, bound) for own, bound in _pairs(left, right, release, flow)]
            answers += [holds(bound, own) for own, bound in _pairs(right, left, release, flow)]
            return one_of(map(Answer.of, answers)) if len(set(answers)) == 1 else Answer.UNKNOWN
        case ast.Call(ast.Attribute(attr="startswith"), [ast.Constant(str(start))]):
            return Answer.of(release.version.startswith(start))
    return Answer.UNKNOWN


def _pairs(version: ast.expr, bound: ast.expr, release: Release, flow: Flow) -> list[tuple[Any, Any]]:
    """Each value that `version` may have, beside the bound. A tuple may have been cut after the line, or not."""
    if not is_version(version, flow):
        return []
    try:
        match flow.names.meanings(bound):
            case [ast.Constant(str(text))]:  # compared as text, so "0.11" is less than "0.9"
                return [(release.version, text), (release.line.name, text)]
            case [ast.Call(args=[ast.Constant(str(text))])]:
                return [(Version(release.version), Version(text))]
            case [ast.Tuple(items)] if all(isinstance(getattr(item, "value", None), int) for item in items):
                numbers, wanted = Version(release.version).release, tuple(map(ast.literal_eval, items))
                return [(numbers, wanted), (numbers[:2], wanted)]
    except InvalidVersion:
        pass
    return []
