"""Runs a script or a module in this interpreter, as `python` itself would."""

import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

from relay_compat._cli import output
from relay_compat._findings import error


def run_script(path: str) -> None:
    loader = SourceFileLoader("__main__", path)
    _as_main(loader.source_to_code(loader.get_data(path), path), __file__=path, __loader__=loader)


def run_module(name: str) -> None:
    spec = find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        spec = find_spec(f"{name}.__main__")
    loader: Any = spec and spec.loader
    if not (spec and (code := loader.get_code(spec.name))):
        output.print_findings([error("bad-usage", f"there is no module named {name} that can be run")], sys.stderr)
        raise SystemExit(2)
    sys.argv[0] = str(spec.origin)
    _as_main(code, __file__=spec.origin, __loader__=loader, __spec__=spec, __package__=spec.parent)


def _as_main(code: CodeType, **attributes: object) -> None:
    """Unlike runpy, leaves the program as `__main__` for its threads and exit handlers, so that they can pickle."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(attributes)
    exec(code, vars(module))
