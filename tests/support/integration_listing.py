"""Lists the public names and signatures of Relay's integrations from their source, since each needs a framework."""

import ast
from pathlib import Path


def integration_listing(folder):
    """In the form of `api_listing.listing`, for the release that is unpacked in `folder`."""
    found = {}
    for package in sorted(Path(folder, "nemo_relay", "integrations").glob("*/__init__.py")):
        prefix = f"integrations.{package.parent.name}"
        found[prefix] = None
        definitions = {node.name: node for file in package.parent.glob("*.py") for node in _definitions(_parsed(file))}
        for name in _exported(_parsed(package)):
            _add(definitions.get(name), f"{prefix}.{name}", found)
    return found


def _parsed(file):
    return ast.parse(file.read_text(encoding="utf-8"))


def _definitions(parent):
    return [node for node in parent.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)]


def _exported(module):
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assignments if ast.unparse(node.targets[0]) == "__all__")


def _add(definition, name, found):
    if isinstance(definition, ast.ClassDef):
        # Its other methods are the framework's hooks, which no program calls.
        definition = next((node for node in _definitions(definition) if node.name == "__init__"), None)
    found[name] = definition and _parameters(definition.args)


def _parameters(arguments):
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    pairs = zip([*positional, *arguments.kwonlyargs], defaults, strict=True)
    return [
        [each.arg, ast.unparse(default) if default else "required"] for each, default in pairs if each.arg != "self"
    ]
