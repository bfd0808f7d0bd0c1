"""How Relay 0.7 takes calls and callbacks."""

from relay_compat._calls.line import Calls
from relay_compat._registry import bind

CALLS = Calls(bind(__package__), wraps_tool_results=False, takes_tool_call_id=False, uses_callers_loop=True)
