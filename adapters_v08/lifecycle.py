"""Starts and stops 0.8, which adds manual exporters for logs and metrics. All of them tell of their failures."""

from relay_compat._registry import bind
from relay_compat._runtime.manual_exporters import ALL_SIGNALS, Manual
from relay_compat._runtime.session import GlobalSession


class Session(GlobalSession):
    relay = bind(__package__)
    reports_failures = frozenset({"atof file", "atif", "otlp"})


MANUAL = Manual(ALL_SIGNALS, diagnoses=frozenset({"otlp"}))
