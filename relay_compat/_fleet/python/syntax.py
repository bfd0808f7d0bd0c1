"""An index of parsed files: what lies around each node, and where each variable is bound and read."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)


class Variable(NamedTuple):
    scope: ast.AST
    name: str


class Syntax:
    def __init__(self) -> None:
        self.paths: dict[ast.AST, str] = {}  # by module
        self.parents: dict[ast.AST, ast.AST] = {}
        self.scopes: dict[ast.AST, ast.AST] = {}
        self.bindings: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.variables: dict[ast.AST, Variable] = {}  # by binding
        self.reads: dict[Variable, list[ast.Name]] = defaultdict(list)  # by module and name, whatever their scope
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)  # reads of `x.name`, by name
        self.stores: dict[Variable, list[ast.Attribute]] = defaultdict(list)  # `x.name = ...`, by module and name
        self.imports: dict[ast.AST, list[ast.alias]] = defaultdict(list)  # by module
        self.texts: dict[ast.AST, list[tuple[str, ast.Constant]]] = defaultdict(list)  # by module
        self.constants: dict[str, list[ast.Constant]] = defaultdict(list)  # the same, by text
        self.results: dict[ast.AST, list[ast.AST]] = defaultdict(list)  # by function: what it returns
        self._declared: dict[Variable, ast.AST] = {}  # the scope that a `global` or a `nonlocal` leads to

    def add(self, module: ast.Module, path: str) -> None:
        self.paths[module] = path
        pending: list[ast.AST] = [module]
        while pending:
            node = pending.pop()
            scope = self.scopes.get(node, module)
            self._note(node, scope, module)
            # Nodes with no fields, such as `Load` and `Add`, are shared by the whole tree.
            children = [child for child in ast.iter_child_nodes(node) if child._fields]
            is_a_scope = isinstance(node, _SCOPES)
            for child in reversed(children):
                self.parents[child] = node
                self.scopes[child] = node if is_a_scope and _is_inside(child, node) else scope
                pending.append(child)

    def _note(self, node: ast.AST, scope: ast.AST, module: ast.Module) -> None:
        match node:
            case ast.Name(name, ast.Load()):
                self.reads[Variable(module, name)].append(node)
            case ast.Attribute(_, name, ast.Store()):
                self.stores[Variable(module, name)].append(node)
            case ast.Attribute(attr=name):
                self.attributes[name].append(node)
            case ast.Constant(str(text)):
                self.texts[module].append((text, node))
                self.constants[text].append(node)
            case ast.Name(name, ast.Store()):
                if getattr(self.parents[node], "value", True):  # `name: int` binds nothing
                    self._bind(node, scope, name)
            case ast.arg(name):
                self._bind(node, self.parents[self.parents[node]], name)
            case ast.Return(value):
                self.results[scope].append(value or node)
            case ast.Lambda(body=body):
                self.results[node].append(body)
            case ast.alias(name, alias):
                self.imports[module].append(node)
                self._bind(node, scope, alias or name.partition(".")[0])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self._bind(node, scope, name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self._bind(node, scope, name)
            case ast.Global(names):
                self._declared |= {Variable(scope, name): module for name in names}
            case ast.Nonlocal(names):
                self._declared |= {Variable(scope, name): self.scopes.get(scope, module) for name in names}

    def _bind(self, node: ast.AST, scope: ast.AST, name: str) -> None:
        self.variables[node] = variable = Variable(self._declared.get(Variable(scope, name), scope), name)
        self.bindings[variable].append(node)

    def variable_read_by(self, name: ast.Name) -> Variable:
        """A name that nothing binds counts as its module's."""
        scope = innermost = self.scopes[name]
        while scope in self.scopes:
            is_visible = scope is innermost or not isinstance(scope, ast.ClassDef)
            if is_visible and Variable(scope, name.id) in self.bindings:
                break
            scope = self.scopes[scope]
        return Variable(scope, name.id)

    def reads_of(self, variable: Variable) -> list[ast.Name]:
        """Those in the variable's own file."""
        named = self.reads.get(Variable(self.module_of(variable.scope), variable.name), [])
        return [name for name in named if self.variable_read_by(name) == variable]

    def above(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node around `node`, from the inside out, with its child that leads there."""
        while parent := self.parents.get(node):
            yield parent, node
            node = parent

    def module_of(self, node: ast.AST) -> ast.AST:
        while node in self.scopes:
            node = self.scopes[node]
        return node

    def function_around(self, node: ast.AST) -> Function | None:
        while node in self.scopes:
            node = self.scopes[node]
            if isinstance(node, Function):
                return node
        return None

    def place(self, node: ast.AST) -> tuple[str, int | None]:
        return self.paths[self.module_of(node)], getattr(node, "lineno", None)

    def call_of(self, node: ast.AST) -> ast.Call | None:
        """The call that calls `node`."""
        parent = self.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def call_given(self, node: ast.AST) -> ast.Call | None:
        """The call that has `node` as an argument."""
        parent = self.parents.get(node)
        call = self.parents[parent] if isinstance(parent, ast.keyword) else parent
        return call if isinstance(call, ast.Call) and call.func is not node else None


def _is_inside(child: ast.AST, parent: ast.AST) -> bool:
    """Whether `parent` is the child's scope. Defaults, decorators and annotations are evaluated outside it."""
    if isinstance(parent, ast.Lambda):
        return child is parent.body
    return isinstance(child, ast.stmt) or isinstance(parent, _COMPREHENSIONS)


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, for `c` and for `c(...)`."""
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "id", "") or getattr(named, "attr", "")


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    """None if it isn't given, or may be hidden in `*arguments` or `**keywords`."""
    for keyword in call.keywords:
        if keyword.arg in keywords:
            return keyword.value
    if position is None or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    return next(iter(call.args[position:]), None)


def is_spread(call: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in call.args) or any(not each.arg for each in call.keywords)


def positional(function: Function) -> list[ast.arg]:
    return function.args.posonlyargs + function.args.args


def defaults(signature: ast.arguments) -> dict[ast.arg, ast.expr | None]:
    by_position = zip(reversed(signature.posonlyargs + signature.args), reversed(signature.defaults), strict=False)
    return dict(by_position) | dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))
