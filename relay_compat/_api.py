"""The public functions that need no Relay."""

import os
from collections.abc import Iterable

from relay_compat import _registry
from relay_compat._convert.conversion import Conversion, plan
from relay_compat._document import envelope
from relay_compat._document.reading import Source, load
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, Report, error, has_errors
from relay_compat._prepare.checking import surroundings_of
from relay_compat._prepare.preparing import Prepared, prepare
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
    from relay_compat._detect import detected_release

    release = detected_release(None if relay is None else resolve(relay))
    try:
        config = load(source)
        prepared = prepare([config], release, surroundings_of(config, os.environ))
    except ConfigError as problem:
        return Report(problem.findings)
    if has_errors(prepared.findings) or not _registry.is_installed(release):
        return Report(tuple(prepared.findings))
    return Report((*prepared.findings, *_of_other_components(prepared)))


def _of_other_components(prepared: Prepared) -> Iterable[Finding]:
    """Only Relay knows their rules."""
    from relay_compat._runtime import forks, reporting

    others = [part for part in prepared.document["components"] if part["kind"] != envelope.KIND]
    if not others or forks.in_child():
        return ()
    try:
        said = _registry.bound("lifecycle").Session.validate(prepared.document | {"components": others})
    except (RuntimeError, TypeError, ValueError) as problem:
        return [error("relay-refused", reporting.scrub(problem, prepared), path=prepared.config.origin.path)]
    # Relay only warns of a kind that it doesn't know, and then refuses to start it.
    enabled = {part["kind"] for part in others if part.get("enabled", True)}
    is_fatal = (each["code"] == "plugin.unknown_component" and each.get("component") in enabled for each in said)
    levelled = [{**each, "level": "error"} if fatal else each for each, fatal in zip(said, is_fatal, strict=True)]
    return reporting.from_diagnostics(levelled, prepared)
