"""Activates a document, says which clients that has loaded, and leaves its one scope to the exit."""

import json
import sys

import nemo_relay

import relay_compat

CLIENTS = ("google.protobuf", "grpc", "opentelemetry.sdk", "urllib3", "websockets")

relay_compat.activate(sys.argv[1])
print("ANSWER", json.dumps([name for name in CLIENTS if name in sys.modules]))
with nemo_relay.scope.scope("last", nemo_relay.ScopeType.Agent):
    pass
