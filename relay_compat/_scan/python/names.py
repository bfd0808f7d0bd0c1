"""Resolves names: what a name or an attribute stands for, and where a binding is read."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._scan.python.codebase import Codebase, Function, Variable, last_name, module_parts, positional

_MOST_PARTS = 6  # of a dotted name
_IMPORT_LISTS = ((r"\(", "[^)]"), ("", r"(?:\\\r?\n|.)"))  # how each begins, and one of its characters


class Names:
    """Resolves names and attributes by assignments, imports and classes alone."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._meanings: dict[ast.AST, list[ast.AST]] = {}
        self._lineages: dict[ast.ClassDef, list[ast.ClassDef]] = {}
        self._stores: dict[Variable, dict[ast.AST, list[ast.AST]]] = {}  # by module and name, then by class

    def meanings(self, node: ast.AST) -> list[ast.AST]:
        """Lists the definitions, values, parameters and outside imports that `node` may stand for."""
        if node not in self._meanings:
            self._meanings[node] = []  # `a = b; b = a` leads nowhere
            sources = self.sources(node)
            found = [meaning for source in sources for meaning in self.meanings(source)] if sources else [node]
            self.code.spend(node, len(found))
            self._meanings[node] = list(dict.fromkeys(found))
        return self._meanings[node]

    def sources(self, node: ast.AST) -> list[ast.AST]:
        """Takes one step back: from a read to its bindings, and from a binding to what was assigned or imported."""
        found = self._sources(node)
        self.code.spend(node, len(found))
        return found

    def _sources(self, node: ast.AST) -> list[ast.AST]:
        match node, self.code.parents.get(node):
            case ast.Name(), _ if node in self.code.assignment_read_by:
                return [self.code.assignment_read_by[node]]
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
        given: set[object] = set()
        for binding in bindings:
            self.code.spend(binding, 1)
            value = getattr(self.code.parents.get(binding), "value", binding)
            if not (isinstance(value, ast.Constant) and value.value is None):
                given.add(self.bound_by(value) if isinstance(value, ast.alias) else value)
            if len(given) > 1:
                return True
        return False

    def _bindings(self, variable: Variable) -> list[ast.AST]:
        if variable in self.code.bindings:
            return self.code.bindings[variable]
        starred = self.code.bindings.get(Variable(variable.scope, "*"), [])
        self.code.spend(variable.scope, len(starred))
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
        if self.is_rebound(found) or not (alias := next((each for each in found if isinstance(each, ast.alias)), None)):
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
        self.code.spend(node, len(found))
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
                self.code.spend(each, len(found))
        self.code.spend(start, len(self._lineages[start]))
        return self._lineages[start]

    def members(self, owner: ast.ClassDef, name: str) -> list[ast.AST]:
        """The bindings of an attribute: in the body of the nearest class that has any, and by `self.name = ...`."""
        for each in self.lineage(owner):
            assigned = self._stores_by_class(Variable(self.code.module_of(each), name)).get(each, ())
            if found := [*self.code.bindings.get(Variable(each, name), ()), *assigned]:
                return found
        return []

    def _stores_by_class(self, in_module: Variable) -> dict[ast.AST, list[ast.AST]]:
        if in_module not in self._stores:
            self._stores[in_module] = defaultdict(list)
            for store in self.code.stores.get(in_module, ()):
                for owner in self.classes(store.value):
                    self._stores[in_module][owner].append(store)
        return self._stores[in_module]

    def callees(self, call: ast.Call) -> Iterator[Function | None]:
        """Yields the project's functions that a call may run; None stands for any other."""
        self.code.spend(call, len(self.meanings(call.func)))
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


class _AttributeReads(NamedTuple):
    """The reads of one attribute's name, sorted by what is known of their objects."""

    of_class: dict[ast.AST, list[ast.AST]]
    of_subclass: dict[ast.AST, list[ast.AST]]
    unresolved: list[ast.AST]  # no binding is known for them
    resolved: list[ast.AST]
    are_all: bool


class Readers:
    """Finds where a binding is read, and what overrides it. A name's reads are sorted once for all its bindings."""

    def __init__(self, names: Names) -> None:
        self._names, self._code = names, names.code
        self._from_other_files: dict[ast.AST, list[ast.AST]] = defaultdict(list)  # by binding
        self._attributes: dict[str, _AttributeReads] = {}
        self._overrides: dict[str, dict[ast.AST, list[ast.AST]]] = {}  # by name, then by base class

    def of(self, binding: ast.AST) -> Reads:
        code = self._code
        if isinstance(binding, ast.Attribute):
            return self._of_attribute(binding.attr, self._names.classes(binding.value))
        variable = code.variables[binding]
        if isinstance(variable.scope, ast.ClassDef):
            return self._of_attribute(variable.name, [variable.scope])
        own: list[ast.AST] = [*code.reads_of.get(binding, ())]
        shared: list[ast.AST] = [*code.reads_of.get(variable, ())]
        are_all = True
        if variable.scope in code.paths:
            are_all = self._read_importers(variable)
            shared += self._from_other_files[binding]
        if self._names.is_rebound(code.bindings[variable]):
            return Reads(own, shared, are_all)
        return Reads(own + shared, [], are_all)

    def _read_importers(self, variable: Variable) -> bool:
        """Finds `module.name`, `from module import name`, and the bare name after `from module import *`."""
        code, path = self._code, self._code.paths[variable.scope]
        stem, name = "".join(module_parts(path)[-1:]), re.escape(variable.name)
        # A list of imported names is searched only so far. A longer one counts as having the name.
        lists = (rf"{start}(?:{part}{{0,2000}}?\b{name}\b|{part}{{2000}})" for start, part in _IMPORT_LISTS)
        takes_it = rf"\s++import\s++(?:\*|{'|'.join(lists)})"
        uses_it = rf"{stem}(?:\.{name}\b|{takes_it})", _has_both(rf"{stem}\s++as\s", rf"\.{name}\b")
        are_all = not stem.isidentifier() or code.read_mentions(stem, *uses_it)
        if path.endswith("__init__.py"):
            are_all &= code.read_mentions("from .", rf"from \.+{takes_it}")
        unsorted = code.foreign_reads[variable.name]
        while unsorted:
            read = unsorted.popleft()
            for binding in self._names.sources(read):
                self._from_other_files[binding].append(read)
        return are_all

    def _of_attribute(self, name: str, owners: list[ast.ClassDef]) -> Reads:
        names, reads = self._names, self._reads_of_attribute(name)
        related = dict.fromkeys(
            read
            for owner in owners
            for group in (reads.of_subclass[owner], *(reads.of_class[base] for base in names.lineage(owner)))
            for read in group
        )
        found = Reads([], [], reads.are_all)
        for read in related:
            (found.possible if names.is_rebound(names.sources(read)) else found.certain).append(read)
        found.possible.extend(read for read in reads.unresolved if read not in related)
        found.possible.extend([] if owners else reads.resolved)
        return found

    def _reads_of_attribute(self, name: str) -> _AttributeReads:
        if name not in self._attributes:
            names, code, word = self._names, self._code, re.escape(name)
            are_all = code.read_mentions(name, rf"\.{word}\b", _has_both(r"getattr\(", f"[\"']{word}[\"']"))
            self._attributes[name] = found = _AttributeReads(defaultdict(list), defaultdict(list), [], [], are_all)
            for read in list(code.attributes.get(name, ())):
                for kind in names.classes(read.value):
                    found.of_class[kind].append(read)
                    for base in names.lineage(kind)[1:]:
                        found.of_subclass[base].append(read)
                if not names.dotted(read.value):
                    (found.resolved if names.sources(read) else found.unresolved).append(read)
            calls = map(code.call_given, code.constants.get(name, ()))
            found.unresolved.extend(call for call in calls if call and last_name(call) == "getattr")
        return self._attributes[name]

    def overrides_of(self, method: Function) -> list[ast.AST]:
        """Lists what the project's subclasses have in a method's place."""
        code, owner, name = self._code, self._code.scopes[method], getattr(method, "name", "")
        if not (name and isinstance(owner, ast.ClassDef)):
            return []
        if name not in self._overrides:
            code.read_mentions(name, _has_both(rf"def {name}\(", r"class \w++\("))
            self._overrides[name] = defaultdict(list)
            for member in list(code.members[name]):
                assert isinstance(member.scope, ast.ClassDef)
                for base in self._names.lineage(member.scope)[1:]:
                    self._overrides[name][base] += code.bindings[member]
        code.spend(method, len(self._overrides[name][owner]))
        return self._overrides[name][owner]


def _has_both(one: str, other: str) -> str:
    """Makes the pattern of a text that has both patterns, anywhere."""
    return rf"\A(?=(?s:.*){one})(?=(?s:.*){other})"
