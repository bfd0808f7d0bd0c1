"""What the installed line's manual exporters can do. Each adapter declares its own."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from relay_compat._registry import installed_adapter

Settings = dict[str, Any]  # in the document's own words


class Manual(NamedTuple):
    # By signal: builds one of Relay's OTLP subscribers, given `nemo_relay`.
    subscribers: Mapping[str, Callable[[Any, Settings], Any]]
    # The sorts of destination whose exporters have `runtime_diagnostics`.
    diagnoses: frozenset[str] = frozenset()
    takes_allow_insecure: bool = False
    sends_spans: bool = True  # to a real collector, without holding up every other output
    without_plain_scopes: frozenset[str] = frozenset()  # the projections that make no span of one
    # Where a subscriber can't be freed just anywhere: takes a new one, and gives the way to let go of it.
    hold: Callable[[Any, Any], Callable[[], None]] = lambda relay, subscriber: lambda: None


def manual() -> Manual:
    return installed_adapter().manual_exporters()


class OtlpSubscriber:
    """One of Relay's, whose diagnostics outlive it."""

    def __init__(self, relay: Any, signal: str, settings: Settings) -> None:
        self._native = manual().subscribers[signal](relay, settings)
        self._let_go = manual().hold(relay, self._native)
        self._last_words: list[dict[str, Any]] = []
        self.is_diagnosed = "otlp" in manual().diagnoses

    def register(self, name: str) -> None:
        self._native.register(name)

    def force_flush(self) -> None:
        self._native.force_flush()

    def shutdown(self) -> None:
        if self._native is None:
            return
        try:
            self._native.shutdown()
        finally:
            self._last_words, self._native = self.diagnostics(), None
            self._let_go()

    def diagnostics(self) -> list[dict[str, Any]]:
        native = self._native
        return diagnostics_of(native) if native and self.is_diagnosed else self._last_words


def configured(config: Any, settings: Settings) -> Any:
    """Relay's config objects have an attribute for each setting that their release knows."""
    for key, value in settings.items():
        setattr(config, key, value)
    return config


def diagnostics_of(exporter: Any) -> list[dict[str, Any]]:
    entries = exporter.runtime_diagnostics().entries
    return [{"code": each.code, "message": each.message, "count": each.count} for each in entries]


def span_subscriber(relay: Any, settings: Settings) -> Any:
    """Builds Relay's subscriber for spans, whose config names the projection from 0.7."""
    config = relay.OpenTelemetryConfig(settings.pop("type"), settings.pop("endpoint"))
    return relay.OpenTelemetrySubscriber(configured(config, settings))


def _log_subscriber(relay: Any, settings: Settings) -> Any:
    config = relay.OpenTelemetryLogConfig(settings.pop("endpoint"))
    severity = settings.pop("minimum_severity").lower().replace("warning", "warn")
    config.minimum_severity = getattr(relay.LogSeverity, severity.title())
    return relay.OpenTelemetryLogSubscriber(configured(config, settings))


def _metric_subscriber(relay: Any, settings: Settings) -> Any:
    config = relay.OpenTelemetryMetricConfig(settings.pop("endpoint"))
    temporality = settings.pop("temporality").lower().replace("lowmemory", "low_memory")
    config.temporality = getattr(relay.MetricTemporality, temporality.title().replace("_", ""))
    return relay.OpenTelemetryMetricSubscriber(configured(config, settings))


ALL_SIGNALS = {"traces": span_subscriber, "logs": _log_subscriber, "metrics": _metric_subscriber}
