"""What a call of Relay shows by its own arguments, and by the code around it."""

import ast
from collections.abc import Collection, Iterator

from relay_compat._document.urls import plaintext_host
from relay_compat._fleet.python.flow import Step
from relay_compat._fleet.python.origins import origins
from relay_compat._fleet.python.syntax import argument, is_spread, last_name
from relay_compat._fleet.usage.calls import Call, Sign

_SPREAD = "its arguments are spread from a variable"


def has(position: int | None, keywords: Collection[str], call: Call) -> Iterator[Sign]:
    if argument(call.node, position, *keywords):
        yield Sign()
    elif is_spread(call.node):
        yield Sign(_SPREAD)


def lacks(position: int | None, keywords: Collection[str], call: Call) -> Iterator[Sign]:
    if not argument(call.node, position, *keywords):
        yield Sign(_SPREAD if is_spread(call.node) else None)


def expects_wrapped_errors(call: Call) -> Iterator[Sign]:
    code = call.flow.code
    tries = [parent for parent, child in code.above(call.node) if isinstance(parent, ast.Try) and child in parent.body]
    caught = [node for each in tries for handler in each.handlers if handler.type for node in ast.walk(handler.type)]
    matches_text = any("internal error" in text for text, _ in code.texts[code.module_of(call.node)])
    if matches_text or "RuntimeError" in map(last_name, caught):
        yield Sign()


def sends_plain_http(call: Call) -> Iterator[Sign]:
    """To another host, by an argument or by an attribute that is set afterwards."""
    parents = call.flow.code.parents
    given = {keyword.arg: keyword.value for keyword in call.node.keywords}
    for user, _ in call.uses_of_result():
        if isinstance(user, ast.Attribute) and isinstance(assignment := parents[user], ast.Assign):
            given[user.attr] = assignment.value
    for value in [*call.node.args, *given.values()] if "allow_insecure" not in given else ():
        for origin in origins(Step(value), call.flow):
            if isinstance(origin.node, ast.Constant) and plaintext_host(str(origin.node.value)):
                yield Sign.at(origin)
