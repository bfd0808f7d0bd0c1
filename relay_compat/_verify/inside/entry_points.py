"""Stands in for the native calls by which Relay learns of a destination: its plugin start and its manual exporters.

Each asks verify for the redirected settings, and hands those to the real call.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from relay_compat._diversion import ask
from relay_compat._verify.inside import surroundings

_STARTS = ("initialize", "initialize_plugins", "initialize_with_dynamic_plugins")
_EXPORTERS = {
    "AtofExporter": "atof",
    "OpenTelemetrySubscriber": "full",
    "OpenInferenceSubscriber": "openinference",
    "OpenTelemetryLogSubscriber": "logs",
    "OpenTelemetryMetricSubscriber": "metrics",
}
_EXPLICIT_FILE = "additional_plugins_toml"


def replace(native: Mapping[str, Any], before: Callable[[bool], None]) -> None:
    """In each of Relay's modules, under whatever name it has them. `before` is told whether a call is a start."""
    stand_ins = {id(native[name]): partial(_start, before, native[name]) for name in native.keys() & _STARTS}
    for name in native.keys() & _EXPORTERS:
        stand_ins[id(native[name])] = _class_like(native[name], partial(_open, before, native[name], _EXPORTERS[name]))
    for module in [module for name, module in sys.modules.items() if name.partition(".")[0] == "nemo_relay"]:
        names = vars(module)
        names.update({name: stand_ins[id(value)] for name, value in names.items() if id(value) in stand_ins})


def _class_like(real: type, make: Callable[..., Any]) -> Any:
    """Relay's classes can't be subclassed."""

    class Like(type):
        def __call__(cls, config: Any) -> Any:
            return make(config)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    return Like(real.__name__, (), {"__module__": real.__module__})


def _start(before: Callable[[bool], None], real: Callable[..., Any], config: Any, *more: Any, **keywords: Any) -> Any:
    before(True)
    if real.__name__ == "initialize" and more:
        keywords[_EXPLICIT_FILE], more = more[0], ()
    plan = ask(
        "start",
        document=config,
        folder=Path.cwd(),
        environ=surroundings.native_environ(),
        file=keywords.get(_EXPLICIT_FILE),
    )
    if plan["file"]:
        keywords[_EXPLICIT_FILE] = plan["file"]
    with ExitStack() as held, _telling_of_refusal():
        held.enter_context(surroundings.changed(plan["variables"], plan["folder"]))
        starting = real(plan["document"], *more, **keywords)
        # Relay reads its files and variables on a thread of its own, at any time until the future is done.
        starting.add_done_callback(partial(_end_start, held.pop_all()))
    return starting


def _end_start(held: ExitStack, starting: Any) -> None:
    held.close()
    if not starting.cancelled() and starting.exception():
        _tell_of_refusal(starting.exception())


def _open(before: Callable[[bool], None], real: type, kind: str, config: Any) -> Any:
    settings = {name: getattr(config, name) for name in dir(config) if not name.startswith("_")}
    settings = {name: value for name, value in settings.items() if not callable(value)}
    plan = ask("exporter", kind=kind, settings=settings, environ=surroundings.native_environ())
    if plan["changes"]:
        before(False)
    with ExitStack() as held, _telling_of_refusal():
        held.enter_context(surroundings.changed(plan["variables"], None))
        for name in plan["changes"].keys() & settings.keys():  # the object is the program's, so only for the call
            held.callback(setattr, config, name, settings[name])
            setattr(config, name, plan["changes"][name])
        return real(config)


@contextmanager
def _telling_of_refusal() -> Iterator[None]:
    try:
        yield
    except Exception as problem:
        _tell_of_refusal(problem)
        raise


def _tell_of_refusal(problem: BaseException) -> None:
    """Programs often swallow it, and it is then the cause of their silence."""
    ask("refusal", said=str(problem))
