"""The public functions that need no Relay."""

import os

from relay_compat._config.checking import check_converted
from relay_compat._config.conversion import Conversion, plan
from relay_compat._config.reading import Source, load
from relay_compat._errors import ConfigError
from relay_compat._findings import Report, has_errors
from relay_compat._releases import resolve

__all__ = ["convert", "load", "validate"]


def convert(source: Source, to: str, *, allow_loss: bool = False) -> Conversion:
    """The document as release `to` ("0.7", "0.7.3") takes it. Raises `ConfigError` for a fault or a refused loss."""
    conversion = plan(load(source), resolve(to), allow_loss)
    if has_errors(conversion.findings):
        raise ConfigError(conversion.findings)
    return conversion


def validate(source: Source, relay: str | None = None) -> Report:
    """Whether `activate` would take the document on that release, by default the detected one."""
    if relay is None:
        from relay_compat._detect import detected_release

        release = detected_release(None)
    else:
        release = resolve(relay)
    try:
        return Report(tuple(check_converted(load(source), release, os.environ)))
    except ConfigError as problem:
        return Report(problem.findings)
