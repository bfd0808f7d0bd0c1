"""The public functions that need no Relay."""

import os
from dataclasses import replace

from relay_compat._document.reading import Source, load
from relay_compat._errors import ConfigError
from relay_compat._findings import Report, has_errors
from relay_compat._plan.checking import surroundings_of
from relay_compat._plan.components import Reach
from relay_compat._plan.conversion import Conversion, plan_whole
from relay_compat._plan.options import Options
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import prepare
from relay_compat._releases import resolve

__all__ = ["convert", "load", "validate"]


def convert(source: Source, to: str, *, allow_loss: bool = False, allow_new_content: bool = False) -> Conversion:
    """The document as one Relay release takes it by itself. Neither Relay nor the environment plays a part.

    `source` is anything that `load` takes, and `to` a line or a release, such as "0.7" or "0.7.3". With `allow_loss`, a
    destination that the release can't serve is left out with a warning; weaker redaction is refused all the same.
    A release that would send a destination a new kind of content is refused, unless `allow_new_content` accepts that.
    Raises `ConfigError` for a fault or a refused loss, and `DetectionError` for a release that isn't supported.
    """
    conversion = plan_whole(
        load(source), resolve(to), allow_loss, allow_new_content=allow_new_content, reach=Reach.NOTHING
    )
    if has_errors(conversion.findings):
        raise ConfigError(conversion.findings)
    return conversion


def validate(source: Source, relay: str | None = None, *, expand_variables: bool = False) -> Report:
    """Whether `activate` would take the document: the report's `ok`, with the reasons in its `findings`.

    `source` is anything that `load` takes, and `relay` a line or a release, by default the detected one.
    `expand_variables` is as for `activate`. A bad document is reported, not raised; only a release that is unknown or
    unsupported raises, with `DetectionError`.
    """
    from relay_compat._detect import detected_release
    from relay_compat._runtime import forks

    release = detected_release(None if relay is None else resolve(relay))
    options = Options(expand_variables=expand_variables)
    try:
        config = load_source(source, options, os.environ)
        surroundings = replace(surroundings_of(config, os.environ), is_host=not forks.in_child())
        return Report(tuple(prepare([config], release, surroundings, options).findings))
    except ConfigError as problem:
        return Report(problem.findings)
