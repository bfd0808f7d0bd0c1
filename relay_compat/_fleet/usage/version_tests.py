"""Works out a comparison of Relay's version with a literal, such as `RELAY_VERSION < (0, 9)`."""

import ast
import operator
from collections.abc import Callable, Container
from typing import Any

from packaging.version import InvalidVersion, Version

from relay_compat._fleet.python.names import Names
from relay_compat._fleet.usage.answers import Answer
from relay_compat._releases import Release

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
