# /// script
# dependencies = ["nemo-relay==0.6.*"]
# ///
"""Its sanitizer raises, so Relay 0.6 alone exports the arguments. Its argument is a module to import first."""

import sys

__import__(sys.argv[1])
relay = __import__("nemo_relay")
relay.guardrails.register_tool_sanitize_request("broken", 1, lambda name, arguments: arguments["absent"])
relay.tools.call_end(relay.tools.call("login", {"password": "PAYLOAD"}), None)
assert ("relay_compat._runtime.forks" in sys.modules) == ("relay_compat" in sys.modules)
