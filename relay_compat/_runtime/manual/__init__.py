"""`open_exporter`: one of Relay's manual exporters, started and closed as an activation is."""

import os
from collections.abc import Mapping
from uuid import uuid4

from relay_compat._document.hub import SpanFile
from relay_compat._errors import RelayCompatError
from relay_compat._prepare.options import DEFAULT_OPTIONS, Options
from relay_compat._runtime.calls import Callback, calls
from relay_compat._runtime.manual.exporter import Exporter
from relay_compat._runtime.manual.native import AtofSession, SpanSession
from relay_compat._runtime.manual.reading import Described, check_sort, prepare_alone
from relay_compat._runtime.manual.session import RoutedSession
from relay_compat._runtime.manual.trajectory import AtifSession

_SESSIONS: dict[str, Callback] = {"atof": AtofSession, "atif": AtifSession}


def open_exporter(destination: Described, *, name: str | None = None) -> Exporter:
    """Exports every event from now until it is closed to one destination, beside any activation."""
    check_sort(destination)
    return open_with(destination, DEFAULT_OPTIONS, os.environ, name)


def open_with(
    destination: Described | SpanFile, options: Options, environ: Mapping[str, str], name: str | None = None
) -> Exporter:
    calls()  # refuses in a forked child
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise RelayCompatError("an exporter's name is text that isn't blank")
    prepared = prepare_alone(destination, options, environ)
    session = RoutedSession if prepared.outputs.routes else _SESSIONS.get(prepared.destinations[0].kind, SpanSession)
    return Exporter(session(prepared, name or f"relay_compat.exporter.{uuid4().hex}"))
