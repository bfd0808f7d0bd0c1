"""0.7's manual exporters: one class for spans, whose config names the projection."""

from typing import Any

from relay_compat._runtime.manual_exporters import Manual, Settings, configured


def _spans(relay: Any, settings: Settings) -> Any:
    config = relay.OpenTelemetryConfig(settings.pop("type"), settings.pop("endpoint"))
    return relay.OpenTelemetrySubscriber(configured(config, settings))


MANUAL = Manual({"traces": _spans})
