"""The OTEL_* variables that tune OTLP outputs, read as the OpenTelemetry specification says, whatever Relay does."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from relay_compat._convert.dialect import follows_environment
from relay_compat._document.destinations import SIGNALS, Destination, enabled_destinations
from relay_compat._document.hub import Config, Otlp, Resource, Spans
from relay_compat._findings import Finding, warning
from relay_compat._releases import Release

OTLP_PREFIX = "OTEL_EXPORTER_OTLP_"
DISABLED, SAMPLER, SAMPLER_ARGUMENT = "OTEL_SDK_DISABLED", "OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"
_PARENT_BASED, _BY_RATIO = "parentbased_", "traceidratio"
_FIXED_RATIOS = {"always_on": 1.0, "always_off": 0.0}
_COMPRESSIONS = ("gzip", "none")


class Sampling(NamedTuple):
    ratio: float = 1.0
    follows_parent: bool = True

    @property
    def is_partial(self) -> bool:
        return 0 < self.ratio < 1

    def for_relay(self, *, is_left_to_us: bool) -> str:
        """The value of OTEL_TRACES_SAMPLER that makes Relay do its share."""
        sampler = "always_on" if is_left_to_us or self.ratio == 1 else _BY_RATIO if self.ratio else "always_off"
        return _PARENT_BASED + sampler if self.follows_parent else sampler


def is_disabled(environ: Mapping[str, str]) -> bool:
    return _word(environ, DISABLED) == "true"


def sampling(environ: Mapping[str, str]) -> Sampling:
    """A value that isn't understood counts as unset."""
    sampler = _word(environ, SAMPLER)
    kind = sampler.removeprefix(_PARENT_BASED)
    if kind == _BY_RATIO:
        ratio = _ratio(environ)
        return Sampling(1.0 if ratio is None else ratio, kind != sampler)
    return Sampling(_FIXED_RATIOS[kind], kind != sampler) if kind in _FIXED_RATIOS else Sampling()


def compression_variable(destination: Destination, environ: Mapping[str, str]) -> str | None:
    """The one that counts for it. As with the service's name, only config version 4 asks the environment."""
    table = destination.table
    if not (isinstance(table, Otlp) and table.origin.meaning.names_service_from_environment):
        return None
    signal = destination.kind.upper() if destination.kind in SIGNALS else "TRACES"
    names = (f"{OTLP_PREFIX}{signal}_COMPRESSION", f"{OTLP_PREFIX}COMPRESSION")
    return next((name for name in names if _word(environ, name) in _COMPRESSIONS), None)


def is_compressed(destination: Destination, environ: Mapping[str, str]) -> bool:
    return _word(environ, compression_variable(destination, environ) or "") == "gzip"


def header_variables(environ: Mapping[str, str]) -> list[str]:
    return [name for name in environ if name.startswith(OTLP_PREFIX) and name.endswith("_HEADERS") and environ[name]]


def faults(environ: Mapping[str, str]) -> Iterator[Finding]:
    kind = _word(environ, SAMPLER).removeprefix(_PARENT_BASED)
    if kind not in ("", _BY_RATIO, *_FIXED_RATIOS):
        yield warning("environment-ignored", f"{SAMPLER} names a sampler that Relay doesn't have; every trace is kept")
    if kind == _BY_RATIO and _word(environ, SAMPLER_ARGUMENT) and _ratio(environ) is None:
        yield warning("environment-ignored", f"{SAMPLER_ARGUMENT} is not a number from 0 to 1; every trace is kept")
    if _word(environ, DISABLED) not in ("", "true", "false"):
        yield warning("environment-ignored", f"{DISABLED} is neither true nor false, and so counts as false")


def raw_faults(config: Config, release: Release, environ: Mapping[str, str]) -> list[Finding]:
    """Where Relay by itself wouldn't do as the variables say."""
    tables, hint = [each.table for each in enabled_destinations(config)], "relay_compat.activate does as it says"
    findings = []
    if any(isinstance(table, Spans) for table in tables) and sampling(environ).is_partial:
        message = f"by {SAMPLER_ARGUMENT}, Relay keeps no trace below a ratio of 0.5, and every one above 0.75"
        findings.append(warning("environment-ignored", message, hint=hint))
    if (
        any(isinstance(table, Resource) for table in tables)
        and is_disabled(environ)
        and not follows_environment(release)
    ):
        findings.append(warning("environment-ignored", f"Relay {release} ignores {DISABLED}, and exports", hint=hint))
    return findings


def _ratio(environ: Mapping[str, str]) -> float | None:
    try:
        ratio = float(_word(environ, SAMPLER_ARGUMENT))
    except ValueError:
        return None
    return ratio if 0 <= ratio <= 1 else None


def _word(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, "").strip().lower()
