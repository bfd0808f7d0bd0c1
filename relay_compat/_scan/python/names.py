"""Resolves names: what a name or an attribute stands for, and where a binding is read."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._scan.python.codebase import Codebase, Function, Variable, last_name, module_parts, positional

_MOST_PARTS = 6  # of a dotted name


class Names:
    """Resolves names and attributes by assignments, imports and classes alone."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._meanings: dict[ast.AST, list[ast.AST]] = {}
        self._lineages: dict[ast.ClassDef, list[ast.ClassDef]] = {}

    def meanings(self, node: ast.AST) -> list[ast.AST]:
        """Lists the definitions, values, parameters and outside imports that `node` may stand for."""
        if node not in self._meanings:
            self._meanings[node] = []  # `a = b; b = a` leads nowhere
            sources = self.sources(node)
            found = [meaning for source in sources for meaning in self.meanings(source)] if sources else [node]
            self._meanings[node] = list(dict.fromkeys(found))
        return self._meanings[node]

    def sources(self, node: ast.AST) -> list[ast.AST]:
        """Takes one step back: from a read to its bindings, and from a binding to what was assigned or imported."""
        match node, self.code.parents.get(node):
            case ast.Name(ctx=ast.Load()) as name, _:
                return self._bindings(self.code.variable_read_by(name))
            case ast.Attribute(owner, attribute, ast.Load()), _:
                if imported := self._import_behind(node):
                    return self._imported_member(*imported)
                return [member for found in self.classes(owner) for member in self.members(found, attribute)]
            case ast.Name() | ast.Attribute(), ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return [value]
            case ast.Name(), ast.NamedExpr(value=value):
                return [value]
            case ast.alias() as alias, _:
                return self._imported_member(self.bound_by(alias), alias)
        return []

    def is_rebound(self, bindings: list[ast.AST]) -> bool:
        """Whether they may give different values. `name = None` is how an optional value begins, or an import ends."""
        values = [getattr(self.code.parents.get(binding), "value", binding) for binding in bindings]
        given = [value for value in values if not (isinstance(value, ast.Constant) and value.value is None)]
        return len({self.bound_by(value) if isinstance(value, ast.alias) else value for value in given}) > 1

    def _bindings(self, variable: Variable) -> list[ast.AST]:
        if variable in self.code.bindings:
            return self.code.bindings[variable]
        starred = self.code.bindings.get(Variable(variable.scope, "*"), [])
        modules = [self.code.module_named(self.bound_by(star).removesuffix(".*"), star) for star in starred]
        theirs = [Variable(module, variable.name) for module in modules if module]
        return [binding for each in theirs for binding in self.code.bindings.get(each, [])]

    def bound_by(self, alias: ast.AST) -> str:
        """Gives the full name of what an import binds. A relative one keeps its dots."""
        match alias, self.code.parents[alias]:
            case ast.alias(name), ast.ImportFrom(module, _, level):
                return "." * level + ".".join(filter(None, (module, name)))
            case ast.alias(name, other), _:
                return name if other else name.partition(".")[0]
        return ""

    def dotted(self, node: ast.AST) -> str:
        """Gives the full name of the thing from outside the project that `node` stands for, or ""."""
        match self.meanings(node):
            case [ast.Name(builtin, ast.Load())]:
                return builtin
            case [meaning] if imported := self._import_behind(meaning):
                return imported[0]
        return ""

    def text(self, node: ast.AST | None) -> str | None:
        """Gives the one string that `node` stands for."""
        match node and self.meanings(node):
            case [ast.Constant(str(text))]:
                return text
        return None

    def _import_behind(self, node: ast.AST) -> tuple[str, ast.AST] | None:
        """Gives the full name of an attribute of a module, and the node in whose file that name holds."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute) and len(attributes) < _MOST_PARTS:
            attributes.insert(0, node.attr)
            node = node.value
        found = self.code.bindings.get(self.code.variable_read_by(node), []) if isinstance(node, ast.Name) else [node]
        alias = next((each for each in found if isinstance(each, ast.alias)), None)
        if alias is None or self.is_rebound(found):
            return None
        if attributes and any(each not in self.code.paths for each in self.sources(alias)):
            return None  # an attribute of a class or an object
        return ".".join([self.bound_by(alias), *attributes]), alias

    def _imported_member(self, name: str, importer: ast.AST) -> list[ast.AST]:
        if module := self.code.module_named(name, importer):
            return [module]
        member = name.rpartition(".")[2]
        package = name.removesuffix(member)
        module = self.code.module_named(package.removesuffix(".") if package.strip(".") else package, importer)
        return self._bindings(Variable(module, member)) if module else []

    def classes(self, node: ast.AST) -> list[ast.ClassDef]:
        """Lists the project's classes that `node` is, or is an instance of."""
        found: list[ast.AST] = []
        for meaning in self.meanings(node):
            if isinstance(meaning, ast.arg):
                found += self.meanings(meaning.annotation) if meaning.annotation else self._class_of_self(meaning)
            elif isinstance(meaning, ast.Call) and last_name(meaning) == "super":
                found += (parent for parent, _ in self.code.above(meaning) if isinstance(parent, ast.ClassDef))
            else:
                found += self.meanings(meaning.func) if isinstance(meaning, ast.Call) else [meaning]
        return [each for each in found if isinstance(each, ast.ClassDef)]

    def _class_of_self(self, parameter: ast.arg) -> list[ast.AST]:
        function = self.code.variables[parameter].scope
        is_self = isinstance(function, Function) and self.takes_self(function) and positional(function)[0] is parameter
        return [self.code.scopes[function]] if is_self else []

    def takes_self(self, function: Function) -> bool:
        is_static = "staticmethod" in map(last_name, getattr(function, "decorator_list", ()))
        return isinstance(self.code.scopes[function], ast.ClassDef) and bool(positional(function)) and not is_static

    def lineage(self, start: ast.ClassDef) -> list[ast.ClassDef]:
        """Lists a class, and the project's classes that it inherits from."""
        if start not in self._lineages:
            self._lineages[start] = found = [start]
            for each in found:
                bases = (meaning for base in each.bases for meaning in self.meanings(base))
                found += [base for base in bases if isinstance(base, ast.ClassDef) and base not in found]
        return self._lineages[start]

    def members(self, owner: ast.ClassDef, name: str) -> list[ast.AST]:
        """The bindings of an attribute: in the body of the nearest class that has any, and by `self.name = ...`."""
        for each in self.lineage(owner):
            stores = self.code.stores.get(Variable(self.code.module_of(each), name), ())
            assigned = [store for store in stores if each in self.classes(store.value)]
            if found := [*self.code.bindings.get(Variable(each, name), ()), *assigned]:
                return found
        return []

    def callees(self, call: ast.Call) -> Iterator[Function | None]:
        """Yields the project's functions that a call may run; None stands for any other."""
        for meaning in self.meanings(call.func) or [call]:
            for found in (
                self.members(meaning, "__init__") or [call] if isinstance(meaning, ast.ClassDef) else [meaning]
            ):
                yield found if isinstance(found, Function) else None


class Reads(NamedTuple):
    """The places where a binding is read."""

    certain: list[ast.AST]
    possible: list[ast.AST]  # an attribute of that name on an object of unknown class, or a name that is bound again
    are_all: bool  # false if a file that may hold more wasn't read


def find_reads(binding: ast.AST, names: Names) -> Reads:
    code = names.code
    if isinstance(binding, ast.Attribute):
        return _of_attribute(binding.attr, names.classes(binding.value), names)
    variable = code.variables[binding]
    if isinstance(variable.scope, ast.ClassDef):
        return _of_attribute(variable.name, [variable.scope], names)
    found: list[ast.AST] = [*code.reads_of(variable)]
    are_all = True
    if variable.scope in code.paths:
        are_all = _read_importers(variable, names)
        found += (node for node in _named_elsewhere(variable, names) if binding in names.sources(node))
    return Reads([], found, are_all) if names.is_rebound(code.bindings[variable]) else Reads(found, [], are_all)


def _read_importers(variable: Variable, names: Names) -> bool:
    path = names.code.paths[variable.scope]
    stem, name = "".join(module_parts(path)[-1:]), re.escape(variable.name)
    takes_it = rf"\s+import\s+(\*|\([^)]*\b{name}\b|(.|\\\r?\n)*\b{name}\b)"
    are_all = names.code.read_mentions(stem, rf"{re.escape(stem)}(\.{name}\b|\s+as\s(?s:.*)\.{name}\b|{takes_it})")
    if path.endswith("__init__.py"):
        return names.code.read_mentions("from .", rf"from \.+{takes_it}") and are_all
    return are_all


def _named_elsewhere(variable: Variable, names: Names) -> Iterator[ast.AST]:
    """`module.name`, `from module import name`, and the bare name after `from module import *`."""
    code = names.code
    yield from list(code.attributes.get(variable.name, ()))
    for module in [module for module in code.paths if module is not variable.scope]:
        yield from (alias for alias in code.imports[module] if alias.name == variable.name)
        if Variable(module, "*") in code.bindings:
            yield from code.reads.get(Variable(module, variable.name), ())


def _of_attribute(name: str, owners: list[ast.ClassDef], names: Names) -> Reads:
    code = names.code
    found = Reads([], [], code.read_mentions(name, rf"""\.{re.escape(name)}\b|getattr\(.*["']{re.escape(name)}["']"""))
    for read in list(code.attributes.get(name, ())):
        classes = names.classes(read.value)
        if any(_are_related(one, other, names) for one in owners for other in classes):
            (found.possible if names.is_rebound(names.sources(read)) else found.certain).append(read)
        elif not (owners and names.sources(read)) and not names.dotted(read.value):
            found.possible.append(read)
    calls = map(code.call_given, code.constants.get(name, ()))
    found.possible.extend([call for call in calls if call and last_name(call) == "getattr"])
    return found


def _are_related(one: ast.ClassDef, other: ast.ClassDef, names: Names) -> bool:
    return one in names.lineage(other) or other in names.lineage(one)


def overrides_of(method: Function, names: Names) -> list[ast.AST]:
    """What the project's subclasses have in its place."""
    code, owner, name = names.code, names.code.scopes[method], getattr(method, "name", "")
    if not isinstance(owner, ast.ClassDef):
        return []
    code.read_mentions(f"def {name}(", r"(?m)^\s*class \w+\(")
    others = [each for each in code.bindings if each.name == name and each.scope is not owner]
    overrides = [each for each in others if isinstance(each.scope, ast.ClassDef) and owner in names.lineage(each.scope)]
    return [binding for each in overrides for binding in code.bindings[each]]
