"""How Relay 0.8 takes calls and callbacks."""

from relay_compat._calls.line import Calls
from relay_compat._registry import bind

CALLS = Calls(bind(__package__), wraps_tool_results=True, takes_tool_call_id=True, uses_callers_loop=True)
