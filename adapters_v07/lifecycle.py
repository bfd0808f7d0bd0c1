"""Starts and stops 0.7, whose manual exporters have one class for spans, with the projection in its config."""

from relay_compat._registry import bind, installed
from relay_compat._runtime.manual_exporters import Manual, span_subscriber
from relay_compat._runtime.session import GlobalSession


class Session(GlobalSession):
    relay = bind(__package__)
    reports_failures = frozenset({"atof file", "atif"})


MANUAL = Manual({"traces": span_subscriber})
if not installed().since("0.7.1"):
    MANUAL = MANUAL._replace(without_plain_scopes=frozenset({"gen_ai"}))
