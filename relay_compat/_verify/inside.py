"""The part of verify that runs in each of the program's interpreters once it has imported Relay.

It stands in for the native calls by which Relay learns of a destination: its plugin start and its manual exporters.
Each asks verify for the redirected settings, and hands those to the real call. The program's environment may have none
of our dependencies, so this needs only the standard library.
"""

import atexit
import ctypes
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from importlib.metadata import distributions
from importlib.util import find_spec
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from relay_compat._diversion import ask
from relay_compat._findings import Finding

_STARTS = ("initialize", "initialize_plugins", "initialize_with_dynamic_plugins")
_EXPORTERS = {
    "AtofExporter": "atof",
    "OpenTelemetrySubscriber": "full",
    "OpenInferenceSubscriber": "openinference",
    "OpenTelemetryLogSubscriber": "logs",
    "OpenTelemetryMetricSubscriber": "metrics",
}
_EXPLICIT_FILE = "additional_plugins_toml"
_MOST_WARNINGS = 20
_kept: list[object] = []  # Relay stops an exporter that Python collects


def on_import(has_options: bool) -> bool:
    """Puts the stand-ins in place. Gives whether the options of `run` are to be applied here."""
    relay = sys.modules["nemo_relay"]
    native = dict(vars(relay._native))
    _replace(native)
    told = ask("import", origin=relay.__file__)
    _record_events(relay, native["AtofExporter"], told["events_folder"])
    _pass_on_warnings()
    if not has_options:
        return False
    is_installed, own_path = any(distributions(name="relay-compat")), sys.path.copy()
    if told["python"] == sys.implementation.cache_tag:
        sys.path += [folder for folder in told["lent_path"] if folder not in sys.path]
    elif not find_spec("pydantic"):
        ask("other_python", python=sys.executable)
    if told["may_be_baseline"] and _is_on_its_own_line(own_path):
        sys.path[:] = own_path
        return False
    ask("options", python=sys.executable, is_installed=is_installed)
    return True


def _is_on_its_own_line(path: list[str]) -> bool:
    """Whether `auto` would give this release's line to the program, and to each package that needs Relay."""
    from relay_compat._detect.own_line import OwnLines, release_for
    from relay_compat._registry import installed

    own = OwnLines(installed(), map(Path, path), next(iter(sys.argv), None))
    needed = (release_for(each.needs, installed()) for each in own.packages if not each.is_optional)
    return all(release.line == installed().line for release in (own.release_of(None), *needed) if release)


def _record_events(relay: Any, exporter_class: Any, folder: str) -> None:
    """The events stand in for a program that has no destination, and tell what a projection doesn't show."""
    config = relay.AtofExporterConfig()
    config.output_directory = folder
    _kept.append(exporter := exporter_class(config))
    exporter.register("relay_compat.verify")
    flush = relay.subscribers.flush

    def flush_unless_it_exports() -> None:
        """For a program that has destinations, a flush would hide what it loses by exiting too soon."""
        with suppress(OSError):  # a process that has outlived the run
            if not ask("exit"):
                flush()

    atexit.register(flush_unless_it_exports)


def _pass_on_warnings() -> None:
    """Tells verify of our own warnings. A handler wouldn't do, since the program may disable the logger."""
    logger = logging.getLogger("relay_compat")
    is_enabled_for, handle = logger.isEnabledFor, logger.handle
    told: set[str] = set()

    def tell_and_handle(record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING and message not in told and len(told) < _MOST_WARNINGS:
            told.add(message)
            findings = [each.to_dict() for each in record.args or () if isinstance(each, Finding)]
            with suppress(OSError):
                ask("warning", message=message, findings=findings)
        if is_enabled_for(record.levelno):
            handle(record)

    vars(logger).update(
        isEnabledFor=lambda level: level >= logging.WARNING or is_enabled_for(level), handle=tell_and_handle
    )


# The stand-ins


def _replace(native: Mapping[str, Any]) -> None:
    """Puts the stand-ins in each of Relay's modules, under whatever name it has the real ones."""
    stand_ins = {id(native[name]): partial(_start, native[name]) for name in native.keys() & _STARTS}
    for name in native.keys() & _EXPORTERS:
        stand_ins[id(native[name])] = _class_like(native[name], partial(_open, native[name], _EXPORTERS[name]))
    for module in [module for name, module in sys.modules.items() if name.partition(".")[0] == "nemo_relay"]:
        names = vars(module)
        names.update({name: stand_ins[id(value)] for name, value in names.items() if id(value) in stand_ins})


def _class_like(real: type, make: Callable[..., Any]) -> Any:
    """Makes a class that passes for one of Relay's, which can't be subclassed."""

    class Like(type):
        def __call__(cls, config: Any) -> Any:
            return make(config)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    return Like(real.__name__, (), {"__module__": real.__module__})


def _start(real: Callable[..., Any], config: Any, *more: Any, **keywords: Any) -> Any:
    if real.__name__ == "initialize" and more:
        keywords[_EXPLICIT_FILE], more = more[0], ()
    plan = ask("start", document=config, folder=Path.cwd(), environ=_environ(), file=keywords.get(_EXPLICIT_FILE))
    if plan["file"]:
        keywords[_EXPLICIT_FILE] = plan["file"]
    with ExitStack() as held, _telling_of_refusal():
        held.enter_context(_SURROUNDINGS.changed(plan["variables"], plan["folder"]))
        starting = real(plan["document"], *more, **keywords)
        # Relay reads its files and variables on a thread of its own, at any time until the future is done.
        starting.add_done_callback(partial(_end_start, held.pop_all()))
    return starting


def _end_start(held: ExitStack, starting: Any) -> None:
    held.close()
    if not starting.cancelled() and starting.exception():
        ask("refusal", said=str(starting.exception()))


def _open(real: type, kind: str, config: Any) -> Any:
    # Under `written_for`, the class also lists attributes that only code of another line can read.
    names = (name for name in dir(config) if not name.startswith("_") and hasattr(config, name))
    settings = {name: getattr(config, name) for name in names if not callable(getattr(config, name))}
    plan = ask("exporter", kind=kind, settings=settings, environ=_environ())
    with ExitStack() as held, _telling_of_refusal():
        held.enter_context(_SURROUNDINGS.changed(plan["variables"], None))
        for name in plan["changes"].keys() & settings.keys():  # the object is the program's, so only for the call
            held.callback(setattr, config, name, settings[name])
            setattr(config, name, plan["changes"][name])
        return real(config)


@contextmanager
def _telling_of_refusal() -> Iterator[None]:
    """Tells verify of Relay's refusal. Programs often swallow it, and it is then the cause of their silence."""
    try:
        yield
    except Exception as problem:
        ask("refusal", said=str(problem))
        raise


# The variables and the working directory, as Relay's native code sees them


def _environ() -> dict[str, str]:
    """Reads the native environment. `os.environ` misses what `os.putenv` has changed, as `activate` does."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    pairs = (os.fsdecode(entry).partition("=") for entry in takewhile(bool, (entries[index] for index in count())))
    return {name: value for name, _, value in pairs}


class _Surroundings:
    def __init__(self) -> None:
        self._lock, self._undo, self._holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def changed(self, variables: Mapping[str, str | None], folder: str | None) -> Iterator[None]:
        """Changes them for the block. Of two that overlap, the later to end undoes both, so neither meets the real."""
        with self._lock:
            before = _environ()
            for name, value in variables.items():
                self._undo.callback(_set_variable, name, before.get(name))
                _set_variable(name, value)
            if folder:
                self._undo.enter_context(chdir(folder))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.unsetenv(name)
    else:
        os.putenv(name, value)


_SURROUNDINGS = _Surroundings()
