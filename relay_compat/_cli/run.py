"""`relay-compat run`: an unchanged program, inside an activation."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from relay_compat._cli import output
from relay_compat._cli.options import add_allow_loss
from relay_compat._cli.output import UsageError
from relay_compat._findings import error
from relay_compat._runtime.activation import activate
from relay_compat._runtime.handle import Running


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--config FILE] [--allow-loss] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("--config", metavar="FILE", help="default: RELAY_COMPAT_CONFIG, else Relay's discovered files")
    add_allow_loss(parser)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS", help="what to run")


def run(arguments: argparse.Namespace) -> Callable[[], object]:
    """Returns the program, so that its exceptions and its exit are the process's own. Exit closes the activation."""
    words = arguments.program[arguments.program[:1] == ["--"] :]
    if not words:
        raise UsageError("name a SCRIPT, or -m MODULE")
    name, is_module = words[0], arguments.is_module
    script = Path(name, "__main__.py") if os.path.isdir(name) else Path(name)  # noqa: PTH112 - never raises
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else script.resolve().parent)
    # Before anything starts, but without importing the program's packages, which may emit.
    package = name.partition(".")[0]
    if not (package and find_spec(package) if is_module else os.access(script, os.R_OK)):
        raise UsageError(f"there is no {'module' if is_module else 'readable script'} named {name}")
    activation = activate(arguments.config, allow_loss=arguments.allow_loss, handle_sigterm=True)
    if isinstance(activation, Running):
        activation._keep_sigterm()
    sys.argv[:] = words
    return partial(_run_module, name) if is_module else partial(_run_script, str(script.absolute()))


def _run_script(path: str) -> None:
    loader = SourceFileLoader("__main__", path)
    _as_main(loader.source_to_code(loader.get_data(path), path), __file__=path, __loader__=loader)


def _run_module(name: str) -> None:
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
