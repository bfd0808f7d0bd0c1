"""Starts and stops 0.8."""

from relay_compat._registry import bind
from relay_compat._runtime.global_session import GlobalSession


class Session(GlobalSession):
    relay = bind(__package__)
    reports_failures = frozenset({"atof file", "atif", "otlp"})
