"""`relay-compat run` and RELAY_COMPAT_RUN: an unchanged program, with a document or on another Relay."""

import argparse
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

from relay_compat import _release_cache
from relay_compat._cli import output
from relay_compat._cli.options import add_flags, keywords_of, line_argument
from relay_compat._cli.output import UsageError
from relay_compat._errors import RelayCompatError
from relay_compat._findings import error
from relay_compat._plan.options import Options
from relay_compat._releases import Release
from relay_compat._runtime.owner import SOURCE_VARIABLE
from relay_compat._written_for.callers import AUTO
from relay_compat._written_for.declaring import checked_lines
from relay_compat._written_for.launch import Launch, first_on_path, on_release
from relay_compat._written_for.startup import hook

_EXAMPLES = """\
examples:
  relay-compat run --config plugins.toml agent.py
  relay-compat run --relay 0.11 --written-for auto hermes chat
  relay-compat run --written-for 0.11 --written-for old_lib=0.7 -m service

RELAY_COMPAT_RUN holds the same options, for an entrypoint that can't be changed."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE | COMMAND) [ARGS ...]"
    parser.epilog = _EXAMPLES
    _add_relay(parser)
    add_options(parser)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM ARGS", help="what to run")


def run(arguments: argparse.Namespace) -> Callable[[], object]:
    """Returns the program, so that its exceptions and its exit are the process's own. Exit closes the activation."""
    words = arguments.program[arguments.program[:1] == ["--"] :]
    if not words:
        raise UsageError("name a SCRIPT, a COMMAND, or -m MODULE")
    inherited, release = options_in_environment()
    launch = launch_of(arguments, Path.cwd(), inherited)
    command = None if arguments.is_module else _command(words[0])
    environ = {name: value for name, value in os.environ.items() if name != hook.OPTIONS_VARIABLE}
    if release := arguments.relay or release:
        environ = on_release(environ, _release_cache.ensure(release.version, output.status))
    environ = launch.environment(environ, first=os.getpid())
    if command:
        check_document(launch)
        return partial(_become, command, words, _keeping_instrumentation(environ))
    program = _in_this_interpreter(words[0], arguments.is_module)
    hook.drop_options()
    if folder := environ.get(hook.RELEASE_VARIABLE):
        hook.pin(lambda: folder)
    sys.argv[:] = words  # before beginning, since `auto` looks for the script's project
    launch.begin(is_first=True)
    os.environ.pop(hook.OPTIONS_VARIABLE, None)
    os.environ.update(environ)
    return program


# The options, which `verify` and the variable share.


def add_options(parser: argparse.ArgumentParser) -> None:
    """Adds every option but `--relay`, which `verify` takes several times."""
    default = (
        "default: RELAY_COMPAT_CONFIG; else Relay's discovered files, or with --written-for the program's own start"
    )
    parser.add_argument("--config", metavar="FILE", help=default)
    explanation = "the Relay line whose Python API the program, or one package, uses, or `auto`; may be repeated"
    parser.add_argument("--written-for", action="append", type=_assignment, metavar="[PACKAGE=]LINE", help=explanation)
    add_flags(parser)


def launch_of(arguments: argparse.Namespace, folder: Path, inherited: Launch | None = None) -> Launch:
    """Reads the options, which count for more than the inherited ones. Relative paths start from `folder`."""
    lines: dict[str, str] = {}
    for package, line in arguments.written_for or ():
        if lines.setdefault(package, line) != line:
            raise UsageError(f"--written-for gives {package or 'the program'} both {lines[package]} and {line}")
    keywords = keywords_of(arguments)
    if isinstance(keywords.get("spool"), str):
        keywords["spool"] = str(folder / keywords["spool"])
    base = inherited or Launch(os.environ.get(SOURCE_VARIABLE) or None, None, {}, {}, "")
    config = arguments.config or base.config
    line = lines.pop("", base.line)
    return Launch(config and str(folder / config), line, base.packages | lines, base.keywords | keywords, str(folder))


def check_document(launch: Launch) -> None:
    """Reads the document. Only the program's own interpreter knows its Relay, and so can check the rest."""
    from relay_compat._plan.placeholders import load_source

    if launch.config:
        load_source(launch.config, Options(**launch.keywords), os.environ)


def _add_relay(parser: argparse.ArgumentParser) -> None:
    explanation = "run on this release, such as 0.11 or 0.11.2, without changing the program's environment"
    parser.add_argument("--relay", type=output.release_argument, metavar="V", help=explanation)


def _assignment(text: str) -> tuple[str, str]:
    package, equals, line = (part.strip() for part in text.rpartition("="))
    try:
        checked_lines(line, {package: line} if equals else None)
    except RelayCompatError as problem:
        raise argparse.ArgumentTypeError(str(problem)) from None
    return package, line if line == AUTO else line_argument(line)


# RELAY_COMPAT_RUN. The start-up hook calls the first two functions.


def begin_from_variable(options: str, first: int, folder: str) -> None:
    """Applies the variable while Relay is being imported. A bad value ends the program, which may guard its import."""
    try:
        launch, release = _read_variable(options, folder)
        if release:
            _release_cache.ensure(release.version)  # says why, if `release_in_variable` has found none
    except RelayCompatError as problem:
        output.status(f"relay-compat: {problem}")
        raise SystemExit(2) from None
    launch.begin_on_import(first)


@cache
def release_in_variable(options: str) -> str | None:
    """The folder of the variable's `--relay`. A program that only looks Relay up doesn't stop for a bad value."""
    try:
        release = _read_variable(options, os.curdir)[1]
        return str(_release_cache.ensure(release.version, output.status)) if release else None
    except RelayCompatError as problem:
        if not PathFinder.find_spec("nemo_relay"):  # so the import will fail before `begin_from_variable` can say why
            output.status(f"relay-compat: {problem}")
        return None


def options_in_environment() -> tuple[Launch | None, Release | None]:
    """The variable's options and its release, as far as it is set."""
    options = os.environ.get(hook.OPTIONS_VARIABLE, "").strip()
    return _read_variable(options, hook.origin(options)[1]) if options else (None, None)


class _VariableParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _read_variable(options: str, folder: str) -> tuple[Launch, Release | None]:
    parser = _VariableParser(prog=hook.OPTIONS_VARIABLE, add_help=False, allow_abbrev=False)
    _add_relay(parser)
    add_options(parser)
    try:
        words = shlex.split(options)
        if len(words) == 1 and options[0] in "'\"":  # an env file's quotes, which Docker keeps in the value
            words = shlex.split(words[0])
        arguments = parser.parse_args(words)
        return launch_of(arguments, Path(folder)), arguments.relay
    except (UsageError, ValueError) as problem:
        remedy = 'it holds options of `relay-compat run`, such as "--written-for auto"'
        raise UsageError(f"{hook.OPTIONS_VARIABLE} can't be used: {problem}; {remedy}") from None


# Starting the program.


def command_of(words: list[str], *, is_module: bool) -> list[str]:
    """The words that start, as a process of its own, the program that `run` would."""
    if is_module:
        return [sys.executable, "-m", *words]
    command = _command(words[0])
    return [command, *words[1:]] if command else [sys.executable, *words]


def _script(name: str) -> Path:
    return Path(name, "__main__.py") if os.path.isdir(name) else Path(name)  # noqa: PTH112 - never raises


def _command(name: str) -> str | None:
    """The executable that `name` means, or None for a script. An executable path keeps its own interpreter."""
    is_script = os.access(_script(name), os.R_OK)
    if is_script and (name.endswith(".py") or not os.path.dirname(name)):  # noqa: PTH120
        return None
    command = shutil.which(name)
    if not (command or is_script):
        raise UsageError(f"there is no readable script named {name}, and no such command on PATH")
    return command


def _become(command: str, words: list[str], environ: dict[str, str]) -> None:
    """The command takes this process over, so signals and the exit code need no passing on."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a command would inherit that
    try:
        os.execve(command, [command, *words[1:]], environ)
    except OSError as problem:
        output.print_findings([error("bad-usage", f"{command} can't be run: {problem.strerror}")], sys.stderr)
        raise SystemExit(2) from None


def _keeping_instrumentation(environ: dict[str, str]) -> dict[str, str]:
    """Passes on an `opentelemetry-instrument` around us, whose older releases take themselves off PYTHONPATH."""
    folder = Path(getattr(sys.modules.get("sitecustomize"), "__file__", None) or "").parent
    if folder.parts[-3:] != ("opentelemetry", "instrumentation", "auto_instrumentation"):
        return environ
    ours = environ["PYTHONPATH"].partition(os.pathsep)[0]
    return first_on_path(first_on_path(environ, str(folder)), ours)


def _in_this_interpreter(name: str, is_module: bool) -> Callable[[], object]:
    script = _script(name)
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else script.resolve().parent)
    if not is_module:
        return partial(_run_script, str(script.absolute()))
    # Before anything starts, but without importing the program's packages, which may emit.
    package = name.partition(".")[0]
    if not (package and find_spec(package)):
        raise UsageError(f"there is no module named {name}")
    return partial(_run_module, name)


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
