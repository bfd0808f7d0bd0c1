"""`activate`, the way in for a program that knows of relay-compat."""

import os

from relay_compat import _registry
from relay_compat._deadline import checked_timeout
from relay_compat._document.reading import Source
from relay_compat._errors import DetectionError
from relay_compat._findings import warning
from relay_compat._plan.options import Options
from relay_compat._runtime import forks, status
from relay_compat._runtime.activation import Activation
from relay_compat._runtime.owner import OWNER, SOURCE_VARIABLE


def activate(
    source: Source | None = None,
    *,
    allow_loss: bool = False,
    required: bool = True,
    close_timeout: float = 10,
    handle_sigterm: bool = True,
    env_exporters: bool | None = None,
    strip_credentials: bool = True,
    expand_variables: bool = False,
    reliable: bool = True,
    spool: bool | str | os.PathLike[str] = True,
    spans_as: str | None = None,
    join_traces: bool = False,
) -> Activation:
    """Starts the installed Relay with a document of any config version, or raises before anything has started.

    `source` is a path, a mapping or a config object; by default, the file that RELAY_COMPAT_CONFIG names. It is merged
    with the files that Relay discovers. Use the result in `with` or `async with`, or leave it to close at exit.

    allow_loss: leave out a destination that the release can't serve, rather than raise.
    required: false makes a missing or unsupported Relay a logged no-op.
    close_timeout: the seconds that closing may take.
    handle_sigterm: deliver or spool what is finished, when SIGTERM, `os._exit` or `os.exec*` ends the program.
    env_exporters: add exporters from OTEL_EXPORTER_OTLP_*, as Relay does from 0.10.
    strip_credentials: on Relay 0.6, keep credential headers out of events, as later lines do.
    expand_variables: fill in ${NAME} and ${NAME:-default} in the document's strings.
    reliable: retry through outages, and count what arrives; false leaves delivery to Relay where it can do as asked.
    spool: what can't be delivered waits on disk; false keeps it in memory, and a path names the folder.
    spans_as: None gives spans and ATIF the newest line's form; "0.11" adds its content; "installed" keeps Relay's own.
    join_traces: make one trace of Relay's spans and those of the OpenTelemetry SDK.

    Raises `ConfigError` for a bad document or a refused loss, `DetectionError` if no supported Relay is installed, and
    `RelayCompatError` if Relay is running already.
    """
    options = Options(
        allow_loss=allow_loss,
        required=required,
        close_timeout=checked_timeout(close_timeout),
        handle_sigterm=handle_sigterm,
        env_exporters=env_exporters,
        strip_credentials=strip_credentials,
        expand_variables=expand_variables,
        reliable=reliable,
        spool=spool,
        spans_as=spans_as,
        join_traces=join_traces,
    )
    forks.refuse_in_child()
    try:
        _registry.installed()
    except DetectionError as problem:
        if required:
            raise
        finding = warning("relay-unavailable", f"{problem}; nothing is exported")
        status.log.warning("%s", finding)
        return Activation((finding,))
    if source is None:
        source = os.environ.get(SOURCE_VARIABLE) or None
    return OWNER.activate(source, options)
