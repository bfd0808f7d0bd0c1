"""The step between 0.7 and 0.8."""

from enum import Enum

from adapters_v08.api import tool_results
from relay_compat._surface.config_classes import with_defaults
from relay_compat._surface.steps import Steps

LogSeverity = Enum("LogSeverity", ["Trace", "Debug", "Info", "Warn", "Error"])

STEPS = Steps(
    up={
        "tool_result": tool_results.plain,
        "config_version_4": lambda below, name: with_defaults(below[name], version=3),
    },
    down={
        "result_class": lambda _below, _name: tool_results.ToolExecutionResult,
        "tool_result": tool_results.wrapped,
        "tool_call_id": tool_results.taking_call_id,
        "severities": lambda _below, _name: LogSeverity,
        "config_version_4": lambda below, name: with_defaults(below[name], version=4),
    },
)
