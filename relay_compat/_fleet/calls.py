"""What can be said for certain about one call. Every answer errs towards "no"."""

import ast
from typing import NamedTuple

from relay_compat._fleet.syntax import Function, Syntax

_LITERALS = (ast.Constant, ast.Dict, ast.DictComp, ast.List, ast.ListComp, ast.JoinedStr)
_RUNNERS = ("run", "run_until_complete")


class Call(NamedTuple):
    node: ast.Call
    syntax: Syntax

    @property
    def is_in_async_code(self) -> bool:
        return isinstance(self.syntax.function_around(self.node), ast.AsyncFunctionDef)

    @property
    def is_awaited(self) -> bool:
        return isinstance(self.syntax.parents[self.node], ast.Await)

    @property
    def is_statement(self) -> bool:
        return isinstance(self.syntax.parents[self.node], ast.Expr)

    @property
    def has_arguments(self) -> bool:
        return bool(self.node.args or self.node.keywords)

    @property
    def names_a_type(self) -> bool:
        return self.argument(0, "otel_type") is not None

    @property
    def outcome(self) -> ast.AST | None:
        """The expression that runs this coroutine, and so has what it returns."""
        running = self.syntax.parents[self.node]
        is_run = isinstance(running, ast.Call) and getattr(running.func, "attr", None) in _RUNNERS
        return running if is_run or self.is_awaited else None

    @property
    def outcome_is_discarded(self) -> bool:
        match self.outcome and self.syntax.parents[self.outcome]:
            case ast.Expr() | ast.Assign([ast.Name("_")]):
                return True
        return False

    @property
    def outcome_is_only_read_as_a_dict(self) -> bool:
        readers = self.syntax.readers[self.outcome] if self.outcome else []
        return bool(readers) and all(
            isinstance(reader, ast.Subscript) or getattr(reader, "attr", None) == "get" for reader in readers
        )

    def argument(self, position: int, *keywords: str) -> ast.expr | None:
        named = [keyword.value for keyword in self.node.keywords if keyword.arg in keywords]
        if named or any(isinstance(argument, ast.Starred) for argument in self.node.args):
            return next(iter(named), None)
        return next(iter(self.node.args[position:]), None)

    @property
    def callback(self) -> Function | None:
        """The function that is the call's last argument, if this file defines it and nothing wraps it."""
        found = self.syntax.value(self.argument(-1, "guardrail", "fn", "func"))
        return found if isinstance(found, Function) and not getattr(found, "decorator_list", None) else None

    def callback_takes_only(self, count: int) -> bool:
        if not (callback := self.callback) or callback.args.vararg or callback.args.defaults:
            return False
        return len(callback.args.posonlyargs + callback.args.args) == count

    def callback_returns_a_literal(self) -> bool:
        return self.callback is not None and any(map(self.is_literal, self.syntax.returned[self.callback]))

    def is_literal(self, node: ast.expr | None) -> bool:
        return isinstance(self.syntax.value(node), _LITERALS)
