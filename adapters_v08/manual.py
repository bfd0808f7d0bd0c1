"""0.8's manual exporters: logs and metrics join the spans, and all three tell of their failures."""

from typing import Any

from adapters_v07 import manual as v07
from relay_compat._runtime.manual_exporters import Manual, Settings, configured


def _logs(relay: Any, settings: Settings) -> Any:
    config = relay.OpenTelemetryLogConfig(settings.pop("endpoint"))
    severity = settings.pop("minimum_severity").lower().replace("warning", "warn")
    config.minimum_severity = getattr(relay.LogSeverity, severity.title())
    return relay.OpenTelemetryLogSubscriber(configured(config, settings))


def _metrics(relay: Any, settings: Settings) -> Any:
    config = relay.OpenTelemetryMetricConfig(settings.pop("endpoint"))
    temporality = settings.pop("temporality").lower().replace("lowmemory", "low_memory")
    config.temporality = getattr(relay.MetricTemporality, temporality.title().replace("_", ""))
    return relay.OpenTelemetryMetricSubscriber(configured(config, settings))


MANUAL = Manual({**v07.MANUAL.subscribers, "logs": _logs, "metrics": _metrics}, diagnoses=frozenset({"otlp"}))
