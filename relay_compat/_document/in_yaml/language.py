"""The syntax of settings that are written as YAML."""

from collections.abc import Mapping
from typing import Any

from relay_compat._document.in_yaml.parsing import parse
from relay_compat._document.in_yaml.printing import render
from relay_compat._document.in_yaml.values import Composer, Fault, Value
from relay_compat._document.syntax.languages import Syntax
from relay_compat._document.syntax.tree import SpellingError


def yaml_syntax(anchors: Mapping[str, Value]) -> Syntax:
    """`anchors` are those that the text refers to, which may lie outside it."""

    def load(text: str, name: str = "") -> Any:
        try:
            return Composer().roots(text, anchors)[0].data()
        except Fault:
            raise SpellingError from None

    def decode(spelled: str) -> Any:
        return load(f"value: {spelled}\n")["value"]

    return Syntax(load, lambda text: parse(text, decode), render, decode)
