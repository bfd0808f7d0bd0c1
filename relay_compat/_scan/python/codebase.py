"""An index of a project's Python files, each of which is parsed only when a name leads to it."""

import ast
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from relay_compat._detect.parsing import LOCK_LIMIT, parse_python
from relay_compat._errors import UnreadableError
from relay_compat._files import MIB, read_bytes

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)
_MOST_BYTES = MIB
# A name such as `close` stands in most files of a large project, and parsing takes a second for each MiB.
_MOST_FOR_ONE_NAME = MIB // 2
_MOST_FOLLOWED = 3 * MIB  # to the scan, files beyond this are outside the project


class Variable(NamedTuple):
    """A name in the scope that binds it."""

    scope: ast.AST
    name: str


class Syntax:
    """Knows what lies around each node of the parsed files, and where each variable is bound and read."""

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
        """Finds the variable that a name refers to. A name that nothing binds counts as its module's."""
        scope = innermost = self.scopes[name]
        while scope in self.scopes:
            is_visible = scope is innermost or not isinstance(scope, ast.ClassDef)
            if is_visible and Variable(scope, name.id) in self.bindings:
                break
            scope = self.scopes[scope]
        return Variable(scope, name.id)

    def reads_of(self, variable: Variable) -> list[ast.Name]:
        """Lists the reads of a variable in its own file."""
        named = self.reads.get(Variable(self.module_of(variable.scope), variable.name), [])
        return [name for name in named if self.variable_read_by(name) == variable]

    def above(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yields each node around `node`, from the inside out, with its child that leads there."""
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
        """Gives the call that calls `node`."""
        parent = self.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def call_given(self, node: ast.AST) -> ast.Call | None:
        """Gives the call that has `node` as an argument."""
        parent = self.parents.get(node)
        call = self.parents[parent] if isinstance(parent, ast.keyword) else parent
        return call if isinstance(call, ast.Call) and call.func is not node else None


def _is_inside(child: ast.AST, parent: ast.AST) -> bool:
    """Whether `parent` is the child's scope. Defaults, decorators and annotations are evaluated outside it."""
    if isinstance(parent, ast.Lambda):
        return child is parent.body
    return isinstance(child, ast.stmt) or isinstance(parent, _COMPREHENSIONS)


def last_name(node: ast.AST | None) -> str:
    """Gives `c` for `a.b.c`, for `c` and for `c(...)`."""
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "id", "") or getattr(named, "attr", "")


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    """Gives a call's argument, or None if it isn't given or may be hidden in `*arguments` or `**keywords`."""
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


class Codebase(Syntax):
    """A project's files, which are parsed and indexed on demand."""

    def __init__(self, files: Sequence[str], folder: str, external: Sequence[str]) -> None:
        """`external` are packages that no file of the project stands for, even one of that name."""
        super().__init__()
        self._files, self._folder, self._external = files, PurePath(folder), external
        self._modules: dict[str, ast.Module | None] = {}
        self._followed = 0
        self._mentions: dict[str, list[str]] = {}

    def read(self, path: str) -> ast.Module:
        module = self._modules.get(path) or parse_python(read_bytes(path, _MOST_BYTES), path)
        if module not in self.paths:
            self._modules[path] = module
            self.add(module, path)
        return module

    def _read_if_possible(self, path: str) -> ast.Module | None:
        if path not in self._modules and path in self._contents and self._followed < _MOST_FOLLOWED:
            self._modules[path] = None
            with suppress(UnreadableError):
                self.read(path)
                self._followed += len(self._contents[path])
        return self._modules.get(path)

    def read_mentions(self, word: str, pattern: str) -> bool:
        """Parses the files that have `word`, and `pattern` too. False if they are too much, or one can't be read."""
        if word not in self._mentions:
            encoded = word.encode()
            self._mentions[word] = [path for path, data in self._contents.items() if encoded in data]
        unread = [path for path in self._mentions[word] if not self._modules.get(path)]
        found = [path for path in unread if re.search(pattern.encode(), self._contents[path])]
        if sum(len(self._contents[path]) for path in found) > _MOST_FOR_ONE_NAME:
            return False
        return None not in [self._read_if_possible(path) for path in found]

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        contents = {}
        for path in self._files:
            if path not in self._modules or self._modules[path] is None:
                with suppress(UnreadableError):  # the walk has reported it
                    contents[path] = read_bytes(path, LOCK_LIMIT)
        return contents

    def module_named(self, name: str, importer: ast.AST) -> ast.Module | None:
        """Finds the file that `name`, such as `a.b` or `..a`, stands for in the file of the node `importer`."""
        parts = tuple(filter(None, name.split(".")))
        level = len(name) - len(name.lstrip("."))
        if not level and (not parts or parts[0] in sys.stdlib_module_names or parts[0] in self._external):
            return None
        here = PurePath(self.paths[self.module_of(importer)]).parts
        if level:
            path = self._by_parts.get((*here[:-level], *parts))
        else:
            found = [each for each in self._by_stem.get(parts[-1], ()) if self._is_importable(each, parts)]
            nearest = max(found, key=lambda each: len(set(enumerate(each)) & set(enumerate(here))), default=None)
            path = None if nearest is None else self._by_parts[nearest]
        return self._read_if_possible(path) if path else None

    def _is_importable(self, module: tuple[str, ...], name: tuple[str, ...]) -> bool:
        """Whether `name` can import that file. No entry of `sys.path` lies inside a package."""
        entry = module[: -len(name)]
        return module[-len(name) :] == name and (entry not in self._by_parts or entry == self._folder.parts)

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], str]:
        return {module_parts(path): path for path in self._files}

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, ...]]]:
        found = defaultdict(list)
        for parts in filter(None, self._by_parts):
            found[parts[-1]].append(parts)
        return found


def module_parts(path: str) -> tuple[str, ...]:
    """Gives ("src", "a") for src/a.py and for src/a/__init__.py."""
    parts = tuple(path.removeprefix(f".{os.sep}").removesuffix(".py").split(os.sep))  # noqa: PTH206 - for speed
    parts = (os.sep, *parts[1:]) if parts[0] == "" else parts
    return parts[:-1] if parts[-1] == "__init__" else parts
