"""Where, in any file of the project, a binding is read."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from relay_compat._fleet.python.codebase import module_parts
from relay_compat._fleet.python.names import Names
from relay_compat._fleet.python.syntax import Function, Variable, last_name


class Readers(NamedTuple):
    certain: list[ast.AST]
    possible: list[ast.AST]  # an attribute of that name on an object of unknown class, or a name that is bound again
    are_all: bool  # false if a file that may hold more wasn't read


def readers_of(binding: ast.AST, names: Names) -> Readers:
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
    return Readers([], found, are_all) if names.is_rebound(code.bindings[variable]) else Readers(found, [], are_all)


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


def _of_attribute(name: str, owners: list[ast.ClassDef], names: Names) -> Readers:
    code = names.code
    found = Readers(
        [], [], code.read_mentions(name, rf"""\.{re.escape(name)}\b|getattr\(.*["']{re.escape(name)}["']""")
    )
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
    heirs = [each for each in others if isinstance(each.scope, ast.ClassDef) and owner in names.lineage(each.scope)]
    return [binding for each in heirs for binding in code.bindings[each]]
