"""What the names in a Python file stand for. A name that may stand for several things stands for nothing."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Scope = Function | ast.ClassDef | ast.Module | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Binding = str | ast.AST  # an imported dotted name, or the node that gives the value
_MOST_STEPS = 20  # `a = b; b = a` leads nowhere


class Syntax:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes: list[ast.AST] = [tree]
        self.parents: dict[ast.AST, ast.AST] = {}
        self.returned: dict[ast.AST, list[ast.expr | None]] = defaultdict(list)  # by function
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._bindings: dict[tuple[ast.AST, str], set[_Binding]] = defaultdict(set)
        self._starred: list[str] = []
        for parent in self.nodes:
            scope = parent if isinstance(parent, _Scope) else self._scopes[parent]
            for node in ast.iter_child_nodes(parent):
                if node._fields:  # the others, such as `Load` and `Add`, are shared by the whole tree
                    self._add(node, parent, scope)

    def _add(self, node: ast.AST, parent: ast.AST, scope: ast.AST) -> None:
        self.nodes.append(node)
        self.parents[node], self._scopes[node] = parent, scope
        if isinstance(node, ast.Return):
            self.returned[scope].append(node.value)
        elif isinstance(node, ast.Lambda):
            self.returned[node].append(node.body)
        for name, binding in self._bound_by(node):
            if name == "*":
                self._starred.append(str(binding).removesuffix(".*"))
            self._bindings[scope, name].add(binding)

    def above(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node around `node`, from the inside out, with its child that leads there."""
        while parent := self.parents.get(node):
            yield parent, node
            node = parent

    @cached_property
    def readers(self) -> dict[_Binding | None, list[ast.AST]]:
        """For each value that is bound to a name, the nodes around the uses of that name."""
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Name):
                found[self.value(node)].append(self.parents[node])
        return found

    def function_around(self, node: ast.AST) -> Function | None:
        return next((parent for parent, _ in self.above(node) if isinstance(parent, Function)), None)

    def value(self, node: ast.AST | None) -> _Binding | None:
        """`node`, or what it was bound to if it is a name."""
        found: _Binding | None = node
        for _ in range(_MOST_STEPS):
            if not (isinstance(found, ast.Name) and isinstance(found.ctx, ast.Load)):
                return found
            found = self._look_up(found)
        return None

    def dotted(self, node: ast.AST | None) -> str:
        """The full name of the imported thing that `node` stands for, or ""."""
        attributes: list[str] = []
        for _ in range(_MOST_STEPS):
            match self.value(node):
                case str(name):
                    return ".".join([name, *attributes])
                case ast.Attribute(value=node, attr=attribute):
                    attributes.insert(0, attribute)
                case ast.Call(ast.Attribute(attr="import_module") | ast.Name("import_module"), [ast.Constant(name)]):
                    return ".".join([str(name), *attributes])
                case _:
                    break
        return ""

    def _look_up(self, name: ast.Name) -> _Binding | None:
        scope = innermost = self._scopes.get(name)
        while scope:
            is_visible = scope is innermost or not isinstance(scope, ast.ClassDef)
            if is_visible and (bindings := self._bindings.get((scope, name.id))):
                return next(iter(bindings)) if len(bindings) == 1 else None
            scope = self._scopes.get(scope)
        return f"{self._starred[0]}.{name.id}" if len(self._starred) == 1 else None

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, _Binding]]:
        match node, self.parents[node]:
            case ast.alias(name, alias), ast.Import():
                top = name.partition(".")[0]
                yield alias or top, name if alias else top
            case ast.alias(name, alias), ast.ImportFrom(module, _, level):
                yield alias or name, f"{'.' * level}{module}.{name}"
            case ast.Name(name, ast.Store()), ast.Assign(value=value) | ast.AnnAssign(value=value):
                # `nemo_relay = None` is how an optional import ends.
                if value and not (isinstance(value, ast.Constant) and value.value is None):
                    yield name, value
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)), _:
                yield name, node
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name), _:
                yield name, node
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)), _:
                yield name, node
