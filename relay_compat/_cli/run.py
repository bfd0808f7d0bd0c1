"""`relay-compat run`: an unchanged program, inside an activation."""

import argparse
import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from relay_compat._cli.options import add_allow_loss
from relay_compat._cli.output import UsageError
from relay_compat._runtime.activation import activate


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
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else Path(name).resolve().parent)
    package = name.partition(".")[0]
    if not (package and find_spec(package) if is_module else os.access(name, os.R_OK)):
        raise UsageError(f"there is no {'module' if is_module else 'readable script'} named {name}")
    activate(arguments.config, allow_loss=arguments.allow_loss, handle_sigterm=True)
    sys.argv[:] = words
    if is_module:
        return partial(runpy.run_module, name, run_name="__main__", alter_sys=True)
    return partial(runpy.run_path, name, run_name="__main__")
