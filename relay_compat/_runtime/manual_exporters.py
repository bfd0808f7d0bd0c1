"""What the installed line's manual exporters can do. Each adapter's `manual` module declares its own."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from relay_compat._registry import bound

Settings = dict[str, Any]  # in the document's own words


class Manual(NamedTuple):
    # By signal: builds one of Relay's OTLP subscribers, given `nemo_relay`.
    subscribers: Mapping[str, Callable[[Any, Settings], Any]]
    # The sorts of destination whose exporters have `runtime_diagnostics`.
    diagnoses: frozenset[str] = frozenset()
    takes_allow_insecure: bool = False
    sends_spans: bool = True  # to a real collector, without holding up every other output


def manual() -> Manual:
    found: Manual = bound("manual").MANUAL
    return found


def configured(config: Any, settings: Settings) -> Any:
    """Relay's config objects have an attribute for each setting that their release knows."""
    for key, value in settings.items():
        setattr(config, key, value)
    return config


def diagnostics_of(exporter: Any) -> list[dict[str, Any]]:
    entries = exporter.runtime_diagnostics().entries
    return [{"code": each.code, "message": each.message, "count": each.count} for each in entries]
