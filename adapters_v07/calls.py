"""How Relay 0.7 takes calls and callbacks."""

from relay_compat._registry import bind
from relay_compat._runtime.calls import Calls

CALLS = Calls(bind(__package__), uses_callers_loop=True)
