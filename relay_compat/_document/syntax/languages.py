"""What the rest of the package needs of a syntax, so that it can treat all alike."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from relay_compat._document.files import parse_json, parse_toml
from relay_compat._document.syntax.parsing import decode, parse
from relay_compat._document.syntax.printing import render
from relay_compat._document.syntax.tree import Node


class Syntax(NamedTuple):
    load: Callable[[str, str], Any]  # a text, and its file's name, to data
    parse: Callable[[str], Node]
    render: Callable[[Node, str], str]  # a tree, and the text that it came from, to text
    decode: Callable[[str], Any]  # one value as it is spelled, to data


def _syntax(is_json: bool) -> Syntax:
    load = parse_json if is_json else parse_toml
    return Syntax(
        load, partial(parse, is_json=is_json), partial(render, is_json=is_json), partial(decode, is_json=is_json)
    )


TOML, JSON = _syntax(is_json=False), _syntax(is_json=True)
