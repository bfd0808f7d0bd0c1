# /// script
# dependencies = ["nemo-relay==0.7.*"]
# ///
"""Its one scope has an attribute only where `written_for` has been loaded."""

import sys

import nemo_relay as relay

metadata = {"adapted": True} if "relay_compat._written_for.declaring" in sys.modules else None
with relay.scope.scope("agent", relay.ScopeType.Agent, metadata=metadata):
    pass
