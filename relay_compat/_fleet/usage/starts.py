"""The documents that code gives to Relay or to relay-compat: written in place, named by a path, or out of sight."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from relay_compat._fleet.python.flow import Step, decorators
from relay_compat._fleet.python.syntax import Function, argument, is_spread, last_name
from relay_compat._fleet.usage.api import STARTERS
from relay_compat._fleet.usage.calls import Call, Sign
from relay_compat._fleet.usage.literals import Literal, NotLiteralError, is_changed

ANY_DOCUMENT = ""  # every path ends with it
LOADERS = ("activate", "load", "convert")  # of relay-compat
_SUFFIXES = (".toml", ".json", ".yaml", ".yml")
_PARSERS = ("load", "loads", "safe_load")


class Given(NamedTuple):
    call: Call
    sign: Sign  # its doubt says why there is no data
    data: dict[str, Any] | None = None
    left_out: frozenset[str] = frozenset()
    is_from_a_file: bool = False

    @property
    def goes_to_relay(self) -> bool:
        return self.call.name in STARTERS


def documents_given(call: Call) -> Iterator[Given]:
    if argument(call.node, 0, "config", "source") or is_spread(call.node):
        for origin in call.origins(0, "config", "source"):
            if not _needs_no_check(origin, call):
                yield _given(origin, call)


def _given(origin: Step, call: Call) -> Given:
    literal = Literal(call)
    if literal.is_table(origin.node):
        try:
            return Given(
                call, Sign(None, (*origin.trail, origin.node)), literal.value(origin), frozenset(literal.left_out)
            )
        except NotLiteralError as problem:
            return Given(call, Sign.at(origin, str(problem)))
    if isinstance(origin.node, ast.Call) and last_name(origin.node) in _PARSERS and not is_changed(origin.node, call):
        doubt = "its document is read from a file that isn't in the project"
        return Given(call, Sign.at(origin, doubt), is_from_a_file=True)
    return Given(call, Sign.at(origin, "its document is computed"))


def _needs_no_check(origin: Step, call: Call) -> bool:
    """None; what relay-compat has converted; or the parameter of a function that only other projects call."""
    node, code = origin.node, call.flow.code
    if isinstance(node, ast.arg) and isinstance(function := code.variables[node].scope, Function):
        return not decorators(function) and not call.flow.references(function)
    is_converted = call.relay_name(node) == "convert" or call.relay_name(getattr(node, "value", node)) == "convert"
    return is_converted or isinstance(node, ast.Constant)


def path_endings(loader: Call) -> Iterator[str]:
    """The last part of a path such as `HERE / "relay/plugins.toml"`; nothing for config that is written in place."""
    for origin in loader.origins(0, "source"):
        match origin.node:
            case ast.Dict():
                pass
            case (
                ast.Constant(str(text))
                | ast.BinOp(_, ast.Div(), ast.Constant(str(text)))
                | ast.Call(ast.Name("Path") | ast.Attribute(attr="Path" | "join"), [*_, ast.Constant(str(text))])
            ) if text.endswith(_SUFFIXES):
                yield text
            case _:
                yield ANY_DOCUMENT
