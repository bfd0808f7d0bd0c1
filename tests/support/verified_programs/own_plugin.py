"""For 0.11: its only telemetry is a plugin of its own, and it has switched all logging off."""

import asyncio
import contextlib
import logging
import sys

import nemo_relay as relay

logging.disable()


class Meter:
    def validate(self, config):
        return []

    def register(self, config, context):
        context.register_subscriber("meter", lambda event: None)


async def main():
    if "fail" in sys.argv:
        with contextlib.suppress(Exception):
            await relay.plugin.initialize({"components": [{"kind": "observability", "config": {"version": 99}}]})
    async with relay.plugin.activate({"version": 1, "components": [{"kind": "meter", "config": {}}]}):
        with relay.scope.scope("agent", relay.ScopeType.Agent):
            pass


relay.plugin.register("meter", Meter())
asyncio.run(main())
