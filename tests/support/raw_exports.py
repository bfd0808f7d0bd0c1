"""Sends one span with Relay alone for each case in a JSON file: its variables, and its endpoint's settings."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import nemo_relay

for case in json.loads(Path(sys.argv[1]).read_text()):
    with patch.dict(os.environ, case["variables"]):
        config = nemo_relay.OpenTelemetryConfig("full", case["endpoint"])
        config.transport = case["transport"]
        if case["certificate"]:
            config.tls = nemo_relay.OpenTelemetryTlsConfig(case["certificate"])
        exporter = nemo_relay.OpenTelemetrySubscriber(config)
        exporter.register("raw")
        with nemo_relay.scope.scope("span", nemo_relay.ScopeType.Agent):
            pass
        nemo_relay.subscribers.flush()
        exporter.deregister("raw")
        with suppress(RuntimeError):
            exporter.shutdown()
