"""An index of a project's Python files, each of which is parsed only when a name leads to it.

Whatever follows names through it calls `spend` for work that can multiply, such as each of many assignments reaching
each of many reads. The budget grows with the code, so the time that a scan takes grows no faster.
"""

import ast
import os
import re
import string
import sys
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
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
_STEPS_FOR_ANY_CODE = 30_000
_STEPS_FOR_A_NODE = 10
_SEARCHES_WORTH_AN_INDEX = 100  # it costs about as much as that many
_SEPARATORS = (string.punctuation.replace("_", "") + string.whitespace).encode()
_WORDS_ONLY = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


class EntangledError(Exception):
    """Following the code has used up its budget. The arguments are the path and the line that had been reached."""


class Variable(NamedTuple):
    """A name in the scope that binds it."""

    scope: ast.AST
    name: str


class Syntax:
    """Knows what lies around each node of the parsed files, and where each variable is bound and read."""

    def __init__(self) -> None:
        self.paths: dict[ast.AST, str] = {}  # by module
        self.parents: dict[ast.AST, ast.AST] = {}
        self.slots: dict[ast.AST, tuple[str, int]] = {}  # the field of its parent that holds it, and where in that
        self.scopes: dict[ast.AST, ast.AST] = {}
        self.bindings: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.variables: dict[ast.AST, Variable] = {}  # by binding
        self.reads: dict[ast.AST, list[ast.Name]] = defaultdict(list)  # by module
        self.assignment_read_by: dict[ast.AST, ast.AST] = {}  # for a read that only one of several bindings reaches
        self.reads_of: dict[ast.AST | Variable, list[ast.Name]] = defaultdict(list)  # by that binding, else by variable
        self.foreign_reads: dict[str, deque[ast.AST]] = defaultdict(deque)  # that may be of another file's variable
        self.members: dict[str, list[Variable]] = defaultdict(list)  # what the bodies of classes bind, by name
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)  # reads of `x.name`, by name
        self.stores: dict[Variable, list[ast.Attribute]] = defaultdict(list)  # `x.name = ...`, by module and name
        self.imports: dict[ast.AST, list[ast.alias]] = defaultdict(list)  # by module
        self.calls: dict[ast.AST, list[ast.Call]] = defaultdict(list)  # by module
        self.texts: dict[ast.AST, list[tuple[str, ast.Constant]]] = defaultdict(list)  # by module
        self.constants: dict[str, list[ast.Constant]] = defaultdict(list)  # the same, by text
        self.results: dict[ast.AST, list[ast.AST]] = defaultdict(list)  # by function: what it returns
        self._declared: dict[Variable, ast.AST] = {}  # the scope that a `global` or a `nonlocal` leads to
        self._budget = _STEPS_FOR_ANY_CODE

    def spend(self, node: ast.AST, steps: int) -> None:
        """Counts work that is done for `node`, and raises `EntangledError` once there has been too much."""
        self._budget -= steps
        if self._budget < 0:
            raise EntangledError(*self.place(node))

    def nodes_in(self, node: ast.AST) -> list[ast.AST]:
        nodes = list(ast.walk(node))
        self.spend(node, len(nodes))
        return nodes

    def add(self, module: ast.Module, path: str) -> None:
        self.paths[module] = path
        pending: list[ast.AST] = [module]
        while pending:
            node = pending.pop()
            scope = self.scopes.get(node, module)
            self._note(node, scope, module)
            self._budget += _STEPS_FOR_A_NODE
            is_a_scope = isinstance(node, _SCOPES)
            for child, slot in reversed(_children(node)):
                self.parents[child], self.slots[child] = node, slot
                self.scopes[child] = node if is_a_scope and _is_inside(child, node) else scope
                pending.append(child)
        self._resolve_reads(module)

    def _note(self, node: ast.AST, scope: ast.AST, module: ast.Module) -> None:
        match node:
            case ast.Name(ctx=ast.Load()):
                self.reads[module].append(node)
            case ast.Attribute(_, name, ast.Store()):
                self.stores[Variable(module, name)].append(node)
            case ast.Attribute(attr=name):
                self.attributes[name].append(node)
                self.foreign_reads[name].append(node)
            case ast.Call():
                self.calls[module].append(node)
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
                self.foreign_reads[name].append(node)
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
        if isinstance(scope, ast.ClassDef) and variable not in self.bindings:
            self.members[name].append(variable)
        self.bindings[variable].append(node)

    def _resolve_reads(self, module: ast.Module) -> None:
        by_variable = defaultdict(list)
        for name in self.reads[module]:
            by_variable[self.variable_read_by(name)].append(name)
        for variable, reads in by_variable.items():
            bindings = sorted(self.bindings.get(variable, ()), key=self._bound_at)
            if not bindings and Variable(module, "*") in self.bindings:
                self.foreign_reads[variable.name] += reads
            is_local = all(isinstance(each, ast.arg) or self.scopes[each] is variable.scope for each in bindings)
            is_reassigned = is_local and len(bindings) > 1
            for read in reads:
                count = is_reassigned and bisect_right(bindings, _start(read), key=self._bound_at)
                if count and self._always_precedes(bindings[count - 1], read):
                    self.assignment_read_by[read] = bindings[count - 1]
                self.reads_of[self.assignment_read_by.get(read, variable)].append(read)

    def _bound_at(self, binding: ast.AST) -> tuple[int, int]:
        """An assignment takes effect at its end, so that `a = wrap(a)` reads the earlier `a`."""
        statement = self.parents[binding]
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            return statement.end_lineno or 0, statement.end_col_offset or 0
        return _start(binding)

    def _always_precedes(self, binding: ast.AST, read: ast.Name) -> bool:
        """Whether it is an assignment in a block around the read, with no loop between them."""
        statement = self.parents[binding]
        if isinstance(statement, ast.Assign | ast.AnnAssign) and self.scopes[read] is self.scopes[binding]:
            for parent, child in self.above(read):
                if parent is self.parents[statement]:
                    return self.slots[child][0] == self.slots[statement][0]
                if isinstance(parent, ast.For | ast.AsyncFor | ast.While):
                    break
        return False

    def variable_read_by(self, name: ast.Name) -> Variable:
        """Finds the variable that a name refers to. A name that nothing binds counts as its module's."""
        scope = innermost = self.scopes[name]
        while scope in self.scopes:
            is_visible = scope is innermost or not isinstance(scope, ast.ClassDef)
            if is_visible and Variable(scope, name.id) in self.bindings:
                break
            scope = self.scopes[scope]
        return Variable(scope, name.id)

    def is_in(self, field: str, child: ast.AST) -> bool:
        """Whether a node is in that field of its parent, such as "body"."""
        return self.slots[child][0] == field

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


def _children(node: ast.AST) -> list[tuple[ast.AST, tuple[str, int]]]:
    """Lists them with their slots. Nodes with no fields, such as `Load` and `Add`, are shared by the whole tree."""
    return [
        (child, (field, index))
        for field, value in ast.iter_fields(node)
        for index, child in enumerate(value if isinstance(value, list) else [value])
        if isinstance(child, ast.AST) and child._fields
    ]


def _start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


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
        self._searches: dict[tuple[str, tuple[str, ...]], bool] = {}
        self._having: dict[str, list[str]] = {}  # files, by a word
        self._tests: dict[Callable[[bytes], bool], bool] = {}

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

    def read_mentions(self, word: str, *patterns: str) -> bool:
        """Parses the files that have `word`, and one of `patterns`. False if they are too much, or one can't be read.

        Each pattern is searched by itself, which is many times faster for one that begins with plain text.
        """
        if (word, patterns) not in self._searches:
            searches = [re.compile(pattern.encode()).search for pattern in patterns]
            unread = (path for path in self._files_with(word) if not self._modules.get(path))
            found = [path for path in unread if any(search(self._contents[path]) for search in searches)]
            is_little = sum(len(self._contents[path]) for path in found) <= _MOST_FOR_ONE_NAME
            self._searches[word, patterns] = is_little and None not in [self._read_if_possible(path) for path in found]
        return self._searches[word, patterns]

    def any_file(self, test: Callable[[bytes], bool]) -> bool:
        """Whether the text of any file passes a test. Nothing is parsed for it."""
        if test not in self._tests:
            self._tests[test] = any(map(test, self._texts()))
        return self._tests[test]

    def _texts(self) -> Iterator[bytes]:
        for path in self._files:
            with suppress(UnreadableError):  # the walk has reported it
                yield self._contents[path] if path in self._contents else read_bytes(path, LOCK_LIMIT)

    def _files_with(self, word: str) -> list[str]:
        encoded = word.encode()
        if word.isidentifier() and len(self._searches) > _SEARCHES_WORTH_AN_INDEX:
            return self._by_word.get(encoded, [])
        if word not in self._having:
            self._having[word] = [path for path, data in self._contents.items() if encoded in data]
        return self._having[word]

    @cached_property
    def _by_word(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path, data in self._contents.items():
            for word in set(data.translate(_WORDS_ONLY).split()):
                found[word].append(path)
        return found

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
        beside = (*here[: -level or -1], *parts)
        if level or (beside in self._by_parts and self._is_importable(beside, parts)):
            path = self._by_parts.get(beside)
        else:
            self.spend(importer, len(self._by_stem.get(parts[-1], ())))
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
