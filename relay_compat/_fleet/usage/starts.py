"""The documents that code gives to Relay or to relay-compat: written in place, named by a path, or out of sight."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from relay_compat._document.files import parse_json, parse_toml
from relay_compat._errors import UnreadableError
from relay_compat._fleet.python.flow import Step, decorators
from relay_compat._fleet.python.origins import origins
from relay_compat._fleet.python.syntax import Function, argument, is_spread, last_name
from relay_compat._fleet.usage.api import STARTERS
from relay_compat._fleet.usage.calls import Call, Sign
from relay_compat._fleet.usage.literals import Literal, is_changed

ANY_DOCUMENT = ""  # every path ends with it
LOADERS = ("activate", "load", "convert")  # of relay-compat
_SUFFIXES = (".toml", ".json", ".yaml", ".yml")
_PARSERS = ("load", "loads", "safe_load")
_TEXT_IN_CODE = (ast.Constant, ast.JoinedStr, ast.BinOp)
_TEXT_MAKERS = ("format", "substitute", "dedent", "replace", "render", "dumps")


class Given(NamedTuple):
    call: Call
    sign: Sign  # its doubt says why the data isn't the whole document
    data: dict[str, Any]
    left_out: Collection[str] = ()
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
    node, literal = origin.node, Literal(call)
    if literal.is_table(node):
        data = literal.value(origin)
        return Given(call, Sign(literal.doubt, origin.way), data if isinstance(data, dict) else {}, literal.left_out)
    if isinstance(node, ast.Call) and last_name(node) in _PARSERS and node.args and not is_changed(node, call):
        sources = [each.node for each in origins(node.args[0], call.flow)]
        if text := call.flow.names.text(node.args[0]):
            with suppress(UnreadableError):
                data = (parse_json if text.lstrip().startswith("{") else parse_toml)(text, "")
                return Given(call, Sign(None, origin.way), data)
        elif not any(isinstance(each, _TEXT_IN_CODE) or last_name(each) in _TEXT_MAKERS for each in sources):
            doubt = "its document is read from a file that isn't in the project"
            return Given(call, Sign.at(origin, doubt), {}, is_from_a_file=True)
    return Given(call, Sign.at(origin, "its document is computed"), {})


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
