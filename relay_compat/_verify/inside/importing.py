"""What verify does in an interpreter that has just imported Relay."""

import atexit
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import relay_compat
from relay_compat._diversion import ask
from relay_compat._verify.inside import entry_points

_WITNESS = "relay_compat.verify"
_witness = ExitStack()  # watches a program for as long as it has no destination
_given_document = ExitStack()  # FILE's activation, for as long as the program doesn't start Relay itself


def on_import(lent_path: list[str]) -> None:
    """`lent_path` has relay-compat's dependencies, if it is to run here. The program's own packages come first."""
    relay = sys.modules["nemo_relay"]
    native = dict(vars(relay._native))
    entry_points.replace(native, _step_aside)
    told = ask("import", origin=relay.__file__)
    if told["python"] == sys.implementation.cache_tag:
        sys.path += [folder for folder in lent_path if folder not in sys.path]
    elif lent_path and not find_spec("pydantic"):
        ask("stranger", python=sys.executable)
    _open_witness(relay, native["AtofExporter"], told["witness"])


def start_document(source: str, **keywords: Any) -> None:
    """Relay has one owner at a time, so the program's own start, raw or by `activate`, ends this one."""
    activate: Callable[..., Any] = relay_compat.activate

    def activate_instead(*arguments: Any, **given: Any) -> Any:
        _given_document.close()
        return activate(*arguments, **given)

    activation = activate(source, **keywords)
    _given_document.callback(ask, "replacement")
    _given_document.callback(activation.close)
    for home in (relay_compat, import_module(activate.__module__)):
        vars(home)["activate"] = activate_instead


def _open_witness(relay: Any, exporter_class: Any, folder: str) -> None:
    config = relay.AtofExporterConfig()
    config.output_directory = folder
    exporter = exporter_class(config)
    exporter.register(_WITNESS)
    _witness.callback(exporter.deregister, _WITNESS)

    def flush() -> None:
        relay.subscribers.flush()
        exporter.force_flush()

    # Not for a program that has destinations: that would hide what it loses by exiting too soon.
    atexit.register(flush)
    _witness.callback(atexit.unregister, flush)


def _step_aside(is_start: bool) -> None:
    _witness.close()
    if is_start:
        _given_document.close()
