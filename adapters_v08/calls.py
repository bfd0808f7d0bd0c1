"""How Relay 0.8 takes calls and callbacks."""

from relay_compat._registry import bind
from relay_compat._runtime.calls import Calls

CALLS = Calls(bind(__package__), wraps_tool_results=True, takes_tool_call_id=True, uses_callers_loop=True)
