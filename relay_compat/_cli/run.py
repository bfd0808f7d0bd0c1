"""`relay-compat run`: an unchanged program, inside an activation, or on a Relay that it wasn't written for."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from relay_compat._cli import output
from relay_compat._cli.options import add_flags, keywords_of, line_argument, options_of
from relay_compat._cli.output import UsageError
from relay_compat._errors import RelayCompatError
from relay_compat._findings import error
from relay_compat._plan.placeholders import load_source
from relay_compat._runtime.owner import SOURCE_VARIABLE
from relay_compat._written_for import launch
from relay_compat._written_for.callers import AUTO
from relay_compat._written_for.declaring import checked_lines

# Runs a script or a module in this interpreter, as `python` itself would.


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


_EXAMPLES = """\
examples:
  relay-compat run --config plugins.toml agent.py
  relay-compat run --written-for auto hermes chat
  relay-compat run --written-for 0.11 --written-for old_lib=0.7 -m service"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE | COMMAND) [ARGS ...]"
    parser.epilog = _EXAMPLES
    default = (
        "default: RELAY_COMPAT_CONFIG; else Relay's discovered files, or with --written-for the program's own start"
    )
    parser.add_argument("--config", metavar="FILE", help=default)
    add_written_for(parser)
    add_flags(parser)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM ARGS", help="what to run")


def add_written_for(parser: argparse.ArgumentParser) -> None:
    explanation = "the Relay line whose Python API the program, or one package, uses, or `auto`; may be repeated"
    parser.add_argument("--written-for", action="append", type=_assignment, metavar="[PACKAGE=]LINE", help=explanation)


def lines_of(arguments: argparse.Namespace) -> tuple[str | None, dict[str, str]]:
    """`written_for`'s line and packages."""
    lines: dict[str, str] = {}
    for package, line in arguments.written_for or ():
        if lines.setdefault(package, line) != line:
            raise UsageError(f"--written-for gives {package or 'the program'} both {lines[package]} and {line}")
    return lines.pop("", None), lines


def command_of(words: list[str], is_module: bool) -> list[str]:
    """The words that start PROGRAM as a process of its own."""
    if not is_module and (command := _command(words[0], prefers_script=False)):
        return [command, *words[1:]]
    return [sys.executable, "-m", *words] if is_module else [sys.executable, *words]


def run(arguments: argparse.Namespace) -> Callable[[], object]:
    """Returns the program, so that its exceptions and its exit are the process's own. Exit closes the activation."""
    words = arguments.program[arguments.program[:1] == ["--"] :]
    if not words:
        raise UsageError("name a SCRIPT, a COMMAND, or -m MODULE")
    line, packages = lines_of(arguments)
    keywords = keywords_of(arguments) | {"handle_sigterm": True}
    config = arguments.config or os.environ.get(SOURCE_VARIABLE) or None
    request: dict[str, Any] = {"line": line, "packages": packages, "config": config, **keywords}
    command = None if arguments.is_module else _command(words[0], prefers_script=not arguments.written_for)
    if command:
        if config:
            # Only the command's own interpreter knows its Relay, and so can check the rest.
            load_source(config, options_of(arguments), os.environ)
        return partial(_become, command, words, os.environ | launch.variables(os.environ, **request))
    program = _in_this_interpreter(words[0], arguments.is_module)
    sys.argv[:] = words  # first, since `auto` looks for the script's project
    launch.begin(is_first=True, **request)
    os.environ.update(launch.variables(os.environ, **request))
    return program


def _assignment(text: str) -> tuple[str, str]:
    package, equals, line = (part.strip() for part in text.rpartition("="))
    try:
        checked_lines(line, {package: line} if equals else None)
    except RelayCompatError as problem:
        raise argparse.ArgumentTypeError(str(problem)) from None
    return package, line if line == AUTO else line_argument(line)


def _script(name: str) -> Path:
    return Path(name, "__main__.py") if os.path.isdir(name) else Path(name)  # noqa: PTH112 - never raises


def _command(name: str, *, prefers_script: bool) -> str | None:
    """The executable that `name` means, or None for a script. One such as venv/bin/hermes could be either."""
    is_script = os.access(_script(name), os.R_OK)
    if is_script and (prefers_script or name.endswith(".py") or not os.path.dirname(name)):  # noqa: PTH120
        return None
    command = shutil.which(name)
    if not (command or is_script):
        raise UsageError(f"there is no readable script named {name}, and no such command on PATH")
    return command


def _in_this_interpreter(name: str, is_module: bool) -> Callable[[], object]:
    script = _script(name)
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else script.resolve().parent)
    if not is_module:
        return partial(run_script, str(script.absolute()))
    # Before anything starts, but without importing the program's packages, which may emit.
    package = name.partition(".")[0]
    if not (package and find_spec(package)):
        raise UsageError(f"there is no module named {name}")
    return partial(run_module, name)


def _become(command: str, words: list[str], environ: dict[str, str]) -> None:
    """The command takes this process over, so signals and the exit code need no passing on."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a command would inherit that
    try:
        os.execve(command, [command, *words[1:]], environ)
    except OSError as problem:
        output.print_findings([error("bad-usage", f"{command} can't be run: {problem.strerror}")], sys.stderr)
        raise SystemExit(2) from None
