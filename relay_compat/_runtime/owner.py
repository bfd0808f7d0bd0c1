"""`activate`: one document, on whichever release is installed, with one owner at a time."""

import os
import threading
from pathlib import Path

from relay_compat import _registry
from relay_compat._deadline import checked_timeout
from relay_compat._document.models import Config
from relay_compat._document.reading import Source
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._findings import warning
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import Prepared, prepare
from relay_compat._runtime import calls, forks, status
from relay_compat._runtime.activation import Activation, Running
from relay_compat._runtime.signals import SigtermHandler

SOURCE_VARIABLE = "RELAY_COMPAT_CONFIG"
_starting = threading.Lock()
_latest: Running | None = None  # also keeps Relay's handle alive when the caller drops ours


class Layers(tuple[Config, ...]):
    """Several sources that have been read, weakest first."""


def activate(
    source: Source | Layers | None = None,
    *,
    allow_loss: bool = False,
    required: bool = True,
    close_timeout: float = 10,
    handle_sigterm: bool = False,
    env_exporters: bool = False,
    strip_credentials: bool = True,
    expand_variables: bool = False,
    reliable: bool = False,
    spans_as: str | None = None,
) -> Activation:
    """Starts the installed Relay with a document of any config version, or raises before anything has started.

    `source` is a path, a mapping or a config object; by default, the file that RELAY_COMPAT_CONFIG names. It is merged
    with the files that Relay discovers. Use the result in `with` or `async with`, or leave it to close at exit.

    allow_loss: leave out a destination that the release can't serve, rather than raise.
    required: false makes a missing or unsupported Relay a logged no-op.
    close_timeout: the seconds that closing may take.
    handle_sigterm: deliver what is queued on SIGTERM.
    env_exporters: let Relay 0.10 and later add exporters from OTEL_EXPORTER_OTLP_ENDPOINT.
    strip_credentials: on Relay 0.6, keep credential headers out of events, as later lines do.
    expand_variables: fill in ${NAME} and ${NAME:-default} in the document's strings.
    reliable: retry through outages, and count what arrives.
    spans_as: "0.11" makes spans as that line does, on any release.

    Raises `ConfigError` for a bad document or a refused loss, `DetectionError` if no supported Relay is installed, and
    `RelayCompatError` if Relay is running already.
    """
    global _latest
    forks.refuse_in_child()
    close_timeout = checked_timeout(close_timeout)
    if handle_sigterm:
        SigtermHandler.check_thread()
    try:
        _registry.installed()
    except DetectionError as problem:
        if required:
            raise
        finding = warning("relay-unavailable", f"{problem}; nothing is exported")
        status.log.warning("%s", finding)
        return Activation((finding,))
    options = Options(allow_loss, env_exporters, expand_variables, reliable, spans_as)
    with _starting:
        if _latest:
            _latest._make_way()
        prepared = prepare_here(_layers(source, options), options)
        session = _registry.installed_adapter().session()(prepared, strip_credentials=strip_credentials)
        _latest = Running(session, close_timeout, handle_sigterm)
        calls.ids_in_metadata = spans_as is not None
        return _latest


def prepare_here(layers: Layers, options: Options, *, with_files: bool = True) -> Prepared:
    """For the installed release, in this process's environment and working directory."""
    try:
        folder = Path.cwd() if with_files else None
    except OSError:
        raise RelayCompatError("the working directory is gone, and Relay's paths start from it") from None
    surroundings = Surroundings(dict(os.environ), folder, missing="error", is_host=True)
    return prepare(layers, _registry.installed(), surroundings, options)


def _layers(source: Source | Layers | None, options: Options) -> Layers:
    if source is None:
        source = os.environ.get(SOURCE_VARIABLE) or Layers()
    return source if isinstance(source, Layers) else Layers([load_source(source, options, os.environ)])
